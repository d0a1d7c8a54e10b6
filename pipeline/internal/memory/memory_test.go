package memory

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestTheLowestLimitOfTheControlGroupsHolds(t *testing.T) {
	for name, test := range map[string]struct {
		groups string
		files  map[string]string
		want   int64
	}{
		"a Slurm job in version 2": {"0::/slurm/job_7/step\n", map[string]string{"slurm/job_7/step/memory.max": "max", "slurm/job_7/memory.max": "4000", "slurm/memory.max": "9000"}, 4000},
		"a container in version 2": {"0::/\n", map[string]string{"memory.max": "5000"}, 5000},
		"version 1":                {"5:cpu:/other\n4:memory:/a:b\n0::/\n", map[string]string{"memory/a:b/memory.limit_in_bytes": "6000", "memory/other/memory.limit_in_bytes": "1"}, 6000},
		"a container in version 1": {"4:memory:/docker/abc\n", map[string]string{"memory/memory.limit_in_bytes": "7000"}, 7000},
		"no limit":                 {"0::/user\n", map[string]string{"user/memory.max": "max"}, math.MaxInt64},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(test.groups)}}
		for path, text := range test.files {
			root["sys/fs/cgroup/"+path] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		if got := groupLimit(root); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

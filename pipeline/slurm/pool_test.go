package slurm

import (
	"strconv"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
)

func TestJobsFollowTheWork(t *testing.T) {
	for _, c := range []struct {
		name         string
		tasks, slots int
		done         tally
		age          time.Duration // of the task that the one job is running
		least, most  int
	}{
		{"one task", 1, 1, tally{}, 0, 1, 1},
		{"many of unknown length", 2000, 1, tally{}, 0, 8, 24},
		{"many of a millisecond", 2000, 1, tally{100, 0.1}, 0, 1, 4},
		{"many of a tenth of a second", 2000, 1, tally{100, 10}, 0, 16, 48},
		{"short ones in a stall", 2000, 1, tally{100, 0.1}, time.Second, 1, 36},
		{"none has finished in a minute", 200, 1, tally{}, time.Minute, 200, 200},
		{"long ones after many short ones", 8, 1, tally{1000, 1}, 3 * time.Second, 8, 8},
		{"long ones on wide jobs", 100, 16, tally{1, 3600}, 0, 7, 7},
	} {
		p := newPool("", request{Slots: c.slots})
		p.jobs["1_0"] = &job{started: true, age: c.age}
		for i := range c.tasks {
			p.tickets[strconv.Itoa(i)] = &ticket{task: &pipeline.Task{Stage: "fit"}}
		}
		if got := p.wanted(map[string]tally{"fit": c.done}); got < c.least || got > c.most {
			t.Errorf("%s: %d jobs, not %d to %d", c.name, got, c.least, c.most)
		}
	}
}

func TestOnlyLastingReasonsAreHopeless(t *testing.T) {
	for reason, want := range map[string]bool{
		"PartitionTimeLimit": true, "QOSMaxWallDurationPerJobLimit": true, "AssocMaxMemPerNode": true, "QOSMinGRES": true, "InvalidAccount": true,
		"Priority": false, "Resources": false, "QOSMaxJobsPerUserLimit": false, "QOSMaxNodePerUserLimit": false, "AssocMaxJobsLimit": false,
		"AssocGrpCpuLimit": false, "PartitionDown": false, "PartitionNodeLimit": false, "JobHeldUser": false, "ReqNodeNotAvail, Reserved for maintenance": false,
	} {
		if got := (status{state: "PENDING", partition: "short", reason: reason}).hopeless(time.Hour); got != want {
			t.Errorf("%s: hopeless is %v", reason, got)
		}
		if (status{state: "PENDING", partition: "short,long", reason: reason}).hopeless(time.Hour) {
			t.Errorf("%s: another partition may yet take the job", reason)
		}
	}
}

// Package memory finds how much memory this process may use.
package memory

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Limit is the most bytes that the process can have: the least of the machine's memory, its control
// groups' limits and its ulimit. Only Linux is asked, and elsewhere it is the largest int64.
var Limit = sync.OnceValue(systemLimit)

// groupLimit is the lowest limit of the process's control groups and those above them, in version 1 or 2.
// A container sees its own group at the top, whatever its path is said to be.
func groupLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for dir := path.Join(mount, path.Clean("/"+group)); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			text, _ := fs.ReadFile(root, path.Join(dir, file))
			if bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil { // else it is "max", or absent
				limit = min(limit, bytes)
			}
		}
	}
	return limit
}

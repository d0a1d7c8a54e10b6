package memory

import (
	"os"
	"syscall"
)

const (
	// goAddresses is the address space that Go sets aside besides its heap: an idle ngpipe has 1.2 GiB.
	goAddresses = 5 << 28
	// leastHeap is the one arena that Go must already have got in order to start.
	leastHeap = 64 << 20
)

func systemLimit() int64 {
	limit := uint64(groupLimit(os.DirFS("/")))
	var machine syscall.Sysinfo_t
	if syscall.Sysinfo(&machine) == nil {
		limit = min(limit, (uint64(machine.Totalram)+uint64(machine.Totalswap))*uint64(machine.Unit))
	}
	var ulimit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &ulimit) == nil {
		limit = min(limit, max(ulimit.Cur, goAddresses+leastHeap)-goAddresses)
	}
	if syscall.Getrlimit(syscall.RLIMIT_DATA, &ulimit) == nil {
		limit = min(limit, ulimit.Cur)
	}
	return int64(limit)
}

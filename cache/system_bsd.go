//go:build unix && !linux

package cache

import (
	"os"

	"golang.org/x/sys/unix"
)

const setLock = unix.F_SETLK

// StampOf returns the stamp of the file at path, or the zero Stamp if there is none.
func StampOf(path string) Stamp { return stampByOpening(path) }

// armStamp writes out what has been written through a memory map, which the stamp may not show until then.
func armStamp(file *os.File) bool {
	unix.Fsync(int(file.Fd())) // a read-only file system may refuse, and has no need
	return true
}

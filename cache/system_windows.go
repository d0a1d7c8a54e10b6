package cache

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

func overlappedAt(offset int64) *windows.Overlapped {
	return &windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)}
}

func lockByte(file *os.File, offset int64) (bool, error) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, overlappedAt(offset))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

func unlockByte(file *os.File, offset int64) {
	windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, overlappedAt(offset))
}

// StampOf returns the zero Stamp: a program may set any of a file's times on Windows, so files are always hashed.
func StampOf(string) Stamp { return Stamp{} }

func armStamp(*os.File) bool { return false }

// InodeOf returns 0, since Windows gives a file's number only for an open handle.
func InodeOf(fs.FileInfo) uint64 { return 0 }

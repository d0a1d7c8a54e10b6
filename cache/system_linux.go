package cache

import (
	"os"

	"golang.org/x/sys/unix"
)

// setLock ties a lock to the open file, so that two caches in one process exclude each other too.
const setLock = unix.F_OFD_SETLK

// StampOf returns the stamp of the file at path, or the zero Stamp if there is none.
// It has NFS ask its server, whose answer a plain stat may keep for a minute.
func StampOf(path string) Stamp {
	var stat unix.Statx_t
	switch unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, &stat) {
	case nil:
	case unix.ENOSYS, unix.EPERM: // an old kernel, or an old container's filter
		return stampByOpening(path)
	default:
		return Stamp{}
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	return Stamp{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino, int64(stat.Size), nanoseconds(stat.Mtime), nanoseconds(stat.Ctime)}
}

// armStamp sees to it that the next write to a file changes its stamp, and reports whether it could. Through a memory
// map, only the first write to a page does so, until the page has been written out. On tmpfs it never is.
func armStamp(file *os.File) bool {
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil || uint32(system.Type) == unix.TMPFS_MAGIC {
		return false
	}
	// A lease is refused while anybody can write to the file, and costs far less than a sync.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	} else {
		unix.Fdatasync(int(file.Fd())) // a read-only file system may refuse, and has no need
	}
	return true
}

package cache

import "golang.org/x/sys/unix"

// setLock ties a lock to the open file, so that two caches in one process exclude each other too.
const setLock = unix.F_OFD_SETLK

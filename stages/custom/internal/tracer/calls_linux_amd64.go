package tracer

import (
	"golang.org/x/sys/unix"

	"github.com/ngpipe/ngpipe/pipeline/reads"
)

const architecture = unix.AUDIT_ARCH_X86_64

// olderCalls are those that later architectures have only in their forms with "at".
var olderCalls = map[uint64]call{
	unix.SYS_OPEN:     uses(plain(0, 0)),
	unix.SYS_STAT:     uses(plain(0, reads.Probed)),
	unix.SYS_LSTAT:    uses(plain(0, reads.Probed)),
	unix.SYS_ACCESS:   uses(plain(0, reads.Probed)),
	unix.SYS_READLINK: uses(plain(0, reads.Probed)),
	unix.SYS_CREAT:    uses(plain(0, reads.Written)),
	unix.SYS_MKDIR:    uses(plain(0, reads.Written)),
	unix.SYS_MKNOD:    uses(plain(0, reads.Written)),
	unix.SYS_RMDIR:    uses(plain(0, reads.Written)),
	unix.SYS_UNLINK:   uses(plain(0, reads.Written)),
	unix.SYS_UTIME:    uses(plain(0, reads.Written)),
	unix.SYS_UTIMES:   uses(plain(0, reads.Written)),
	unix.SYS_RENAME:   uses(plain(0, reads.Written), plain(1, reads.Written)),
	unix.SYS_LINK:     uses(plain(0, reads.Opened), plain(1, reads.Written)),
	unix.SYS_SYMLINK:  {paths: []pathArgument{plain(1, reads.Written)}, links: true},
}

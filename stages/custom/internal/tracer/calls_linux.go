//go:build amd64 || arm64

package tracer

import (
	"maps"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// A call describes a system call that stops a traced program.
type call struct {
	paths []pathArgument
	// unless, if it has bits, lets the call pass without a stop if one of them is set. With only, one of them must be.
	unless, only flagsArgument
	// obstacle says what the program is doing, if it cannot do that while it is traced.
	obstacle string
	// It may run a program, make a symbolic link, or change the current folder.
	runs, links, moves bool
}

// A pathArgument is the place of a path among a call's arguments.
type pathArgument struct {
	index int
	// at says that the argument before it is the folder that the path is relative to.
	at bool
	// use is 0 for the calls that open, where the flags in the next argument decide.
	use reads.Use
}

type flagsArgument struct{ index, bits uint32 }

func plain(index int, use reads.Use) pathArgument { return pathArgument{index, false, use} }
func at(index int, use reads.Use) pathArgument    { return pathArgument{index, true, use} }
func uses(paths ...pathArgument) call             { return call{paths: paths} }

// calls are by number. C libraries make fstat a call with an empty path, which need not stop.
var calls = func() map[uint64]call {
	all := map[uint64]call{
		unix.SYS_OPENAT:     uses(at(1, 0)),
		unix.SYS_OPENAT2:    uses(at(1, 0)),
		unix.SYS_EXECVE:     {paths: []pathArgument{plain(0, reads.Opened)}, runs: true},
		unix.SYS_EXECVEAT:   {paths: []pathArgument{at(1, reads.Opened)}, runs: true},
		unix.SYS_NEWFSTATAT: {paths: []pathArgument{at(1, reads.Probed)}, unless: flagsArgument{3, unix.AT_EMPTY_PATH}},
		unix.SYS_STATX:      {paths: []pathArgument{at(1, reads.Probed)}, unless: flagsArgument{2, unix.AT_EMPTY_PATH}},
		unix.SYS_FACCESSAT:  uses(at(1, reads.Probed)),
		unix.SYS_FACCESSAT2: uses(at(1, reads.Probed)),
		unix.SYS_READLINKAT: uses(at(1, reads.Probed)),
		unix.SYS_CHDIR:      {paths: []pathArgument{plain(0, reads.Probed)}, moves: true},
		unix.SYS_FCHDIR:     {moves: true},
		unix.SYS_MKDIRAT:    uses(at(1, reads.Written)),
		unix.SYS_MKNODAT:    uses(at(1, reads.Written)),
		unix.SYS_UNLINKAT:   uses(at(1, reads.Written)),
		unix.SYS_UTIMENSAT:  uses(at(1, reads.Written)),
		unix.SYS_TRUNCATE:   uses(plain(0, reads.Written)),
		unix.SYS_RENAMEAT:   uses(at(1, reads.Written), at(3, reads.Written)),
		unix.SYS_RENAMEAT2:  uses(at(1, reads.Written), at(3, reads.Written)),
		unix.SYS_LINKAT:     uses(at(1, reads.Opened), at(3, reads.Written)),
		unix.SYS_SYMLINKAT:  {paths: []pathArgument{at(2, reads.Written)}, links: true},
		unix.SYS_PTRACE:     {obstacle: "it uses a debugger or tracer of its own"},
		unix.SYS_CLONE:      {obstacle: "it starts a thread that cannot be traced", only: flagsArgument{0, unix.CLONE_UNTRACED}},
	}
	maps.Copy(all, olderCalls)
	return all
}()

func useOfFlags(flags uint64) reads.Use {
	switch {
	case flags&unix.O_PATH != 0 || flags&unix.O_TMPFILE == unix.O_TMPFILE:
		return reads.Probed
	case flags&unix.O_ACCMODE == unix.O_WRONLY || flags&unix.O_TRUNC != 0:
		return reads.Written
	case flags&unix.O_ACCMODE == unix.O_RDWR || flags&unix.O_CREAT != 0: // as SQLite opens what it only reads
		return reads.Opened | reads.Written
	}
	return reads.Opened
}

// The offsets in the kernel's struct seccomp_data.
const (
	numberOffset       = 0
	architectureOffset = 4
	argumentsOffset    = 16
)

// filter stops the calls of the table, and all those of a program for another architecture.
func filter() []unix.SockFilter {
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	stop, pass := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_TRACE}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	choose := func(flags flagsArgument, ifSet, ifClear unix.SockFilter) []unix.SockFilter {
		return []unix.SockFilter{load(argumentsOffset + 8*flags.index), {Code: unix.BPF_JMP | unix.BPF_JSET, K: flags.bits, Jf: 1}, ifSet, ifClear}
	}
	program := []unix.SockFilter{load(architectureOffset), {Code: unix.BPF_JMP | unix.BPF_JEQ, K: architecture, Jt: 1}, stop, load(numberOffset)}
	for number, c := range calls {
		answer := []unix.SockFilter{stop}
		if c.unless.bits != 0 {
			answer = choose(c.unless, pass, stop)
		} else if c.only.bits != 0 {
			answer = choose(c.only, stop, pass)
		}
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: uint32(number), Jf: uint8(len(answer))})
		program = append(program, answer...)
	}
	return append(program, pass)
}

// installFilter puts the filter on the calling thread alone.
func installFilter() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	code := filter()
	program := &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	// Without the flag, kernels before 5.16 take a filter for a sandbox, and slow the program down against Spectre.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return errno
	}
	return nil
}

//go:build unix && !linux

package custom

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}

func newPipe() (ends [2]int, err error) {
	syscall.ForkLock.RLock() // so that no other program inherits it
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(ends[:]); err != nil {
		return ends, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return ends, nil
}

//go:build unix

package custom

import (
	"os/exec"
	"syscall"
)

// confine gives a process a group of its own, so that its children can be stopped with it.
func confine(process *exec.Cmd) (stopChildren func() (found bool)) {
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(process.SysProcAttr)
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGTERM) }
	return func() bool {
		return process.Process != nil && syscall.Kill(-process.Process.Pid, syscall.SIGKILL) == nil
	}
}

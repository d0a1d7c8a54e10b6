package custom

import "os/exec"

// confine leaves it to the console to pass Ctrl-C on to a process's children, so some may always be left.
func confine(*exec.Cmd) (stopChildren func() (found bool)) { return func() bool { return true } }

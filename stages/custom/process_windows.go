package custom

import "os/exec"

// confine leaves it to the console to pass Ctrl-C on to a process's children.
func confine(*exec.Cmd) (stopChildren func()) { return func() {} }

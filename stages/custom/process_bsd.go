//go:build unix && !linux

package custom

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}

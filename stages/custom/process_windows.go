package custom

import (
	"context"
	"errors"
	"io"
	"os/exec"
)

// runProcess leaves it to the console to pass Ctrl-C on to a program's children, so some may always be left.
func runProcess(ctx context.Context, path string, arguments []string, folder string, env []string, output io.Writer) (strays bool, err error) {
	process := exec.CommandContext(ctx, path, arguments...)
	process.Dir, process.Env, process.Stdout, process.Stderr, process.WaitDelay = folder, env, output, output, gracePeriod
	if err := process.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return true, err
	}
	return true, nil
}

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A folder is a temporary one with an awkward name, in which a test runs the command.
type folder struct {
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder {
	f := folder{t, filepath.Join(t.TempDir(), "a b'c")}
	f.check(os.Mkdir(f.dir, 0o777))
	return f
}

func (f folder) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(name, text string) {
	f.t.Helper()
	f.check(os.MkdirAll(filepath.Dir(f.path(name)), 0o777))
	f.check(os.WriteFile(f.path(name), []byte(text), 0o666))
}

func (f folder) read(name string) string {
	f.t.Helper()
	data, err := os.ReadFile(f.path(name))
	f.check(err)
	return string(data)
}

func (f folder) command(words ...string) *exec.Cmd {
	command := exec.CommandContext(f.t.Context(), words[0], words[1:]...)
	command.Dir, command.Env = f.dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return command
}

// run runs a command that must succeed.
func (f folder) run(words ...string) (stdout, stderr string) {
	f.t.Helper()
	var out, errs bytes.Buffer
	command := f.command(words...)
	command.Stdout, command.Stderr = &out, &errs
	if err := command.Run(); err != nil {
		f.t.Fatalf("%s: %v\n%.2000s\n%s", strings.Join(words, " "), err, out.Bytes(), errs.Bytes())
	}
	return out.String(), errs.String()
}

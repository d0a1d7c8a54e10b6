//go:build unix

package main

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func (f folder) link(name, target string) {
	f.t.Helper()
	f.check(os.Symlink(target, f.path("link.tmp")))
	f.check(os.Rename(f.path("link.tmp"), f.path(name)))
}

func TestWatchFollowsFoldersLinksAndUndeclaredFiles(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("r.toml", `
[stages.script]
kind = "js"
js = "import { n } from './n.js'; export const run = () => ({ files: { n } })"
[stages.command]
kind = "command"
files = ["lib"]
run = ["sh", "-c", '''cat lib/*/* "`+f.path("note")+`" > out/x''']`)
	for _, n := range []string{"1", "2"} {
		f.write(n+".js", "export const n = '"+n+"'")
		f.write("v"+n+"/"+n, n)
	}
	f.write("lib/deep/a", "a")
	f.write("note", "!")
	f.link("n.js", "1.js")
	f.link("lib/v", "../v1")
	run := f.command("ngpipe", "run", "r.toml", "--watch")
	await := f.await(run)
	for _, c := range []struct {
		edit       func()
		file, want string
	}{
		{func() { f.write("lib/deep/b", "b") }, "command/x", "ab1!"},
		{func() { f.link("lib/v", "../v2") }, "command/x", "ab2!"},
		{func() { f.write("note", "?") }, "command/x", "ab2?"},
		{func() { f.link("n.js", "2.js") }, "script/n", "2"},
	} {
		await("watching")
		c.edit()
		await("1 ran")
		if got := f.read("out/r/" + c.file); got != c.want {
			t.Errorf("%s is %q, want %q", c.file, got, c.want)
		}
	}
	f.interrupt(run)
}

func TestStatusNamesWhatANestedRunRead(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can trace")
	}
	t.Parallel()
	f := newFolder(t)
	f.write("inner.toml", "[stages.in]\nkind = 'command'\nrun = ['cp', \""+f.path("note")+"\", 'out']")
	f.write("r.toml", "[stages.outer]\nkind = 'command'\nfiles = ['inner.toml']\nenv.GORACE = 'atexit_sleep_ms=0'\nrun = ['ngpipe', 'run', 'inner.toml']")
	for i, note := range []string{"one", "two"} {
		f.write("note", note)
		if said, _ := f.run("ngpipe", "status", "r.toml"); i > 0 && !strings.Contains(said, "stale    outer: file note changed\n") {
			t.Errorf("status said %s", said)
		}
		f.run("ngpipe", "run", "r.toml")
		if got := f.read("out/r/outer/inner/in/note"); got != note {
			t.Errorf("the result is %q, want %q", got, note)
		}
	}
	if shown, _ := f.run("ngpipe", "show", "r.toml", "outer"); strings.Contains(shown, "started again") {
		t.Errorf("it was not traced:\n%s", shown)
	}
}

// BenchmarkNoOpOverNumPy times the whole command on 100 cached nodes, each with all that importing NumPy reads.
func BenchmarkNoOpOverNumPy(b *testing.B) {
	if exec.Command("python3", "-c", "import numpy").Run() != nil {
		b.Skip("this needs a python3 with NumPy")
	}
	dir := b.TempDir()
	recipe := `stages.draw = { kind = "command", replicates = 100, run = ["python3", "-c", """
import numpy, os
numpy.save('out/x', numpy.random.default_rng(int(os.environ['NGPIPE_SEED'])).random(3))"""] }`
	if err := os.WriteFile(dir+"/r.toml", []byte(recipe), 0o666); err != nil {
		b.Fatal(err)
	}
	run := func(want string) {
		said, err := exec.Command("ngpipe", "run", dir+"/r.toml").CombinedOutput()
		if err != nil || !strings.Contains(string(said), want) {
			b.Fatal(err, string(said))
		}
	}
	run("100 ran")
	for b.Loop() {
		run("0 ran, 100 cached")
	}
}

//go:build unix

package custom_test

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/custom/internal/tracer"
)

func needsTracing(t *testing.T) {
	if _, err := tracer.Follow(func() {}); err != nil {
		t.Skip(err)
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reasonOf says why the stage "one" is stale, against the entry under its own key, or is "" if it is cached.
func reasonOf(t *testing.T, p *pipelinetest.Project, recipe string) string {
	t.Helper()
	step := p.Inspect(recipe).Steps[0]
	if step.Status == pipeline.Cached {
		return ""
	}
	return "stale: " + step.Changes()
}

// expectRerun checks that an edit makes a cached stage stale for a reason, and that it then gives some output and is cached again.
func expectRerun(t *testing.T, p *pipelinetest.Project, recipe string, edit func(), reason, output string) {
	t.Helper()
	p.Run(recipe)
	if got := reasonOf(t, p, recipe); got != "" {
		t.Fatalf("before the edit it is %s", got)
	}
	edit()
	if got := reasonOf(t, p, recipe); got == "" || !strings.Contains(got, reason) {
		t.Errorf("after the edit it is %q, want %q", got, reason)
	}
	if got := strings.TrimSpace(fileOf(t, p.Run(recipe).Result("one"), "x")); got != output {
		t.Errorf("the output is %q, want %q", got, output)
	}
	if got := reasonOf(t, p, recipe); got != "" {
		t.Errorf("after the rerun it is %s", got)
	}
}

func TestUndeclaredReadsMakeACommandStale(t *testing.T) {
	write := func(name, text string) func(*testing.T, *pipelinetest.Project) {
		return func(_ *testing.T, p *pipelinetest.Project) { p.Write(name, text) }
	}
	program := func(name, script string) func(*testing.T, *pipelinetest.Project) {
		return func(t *testing.T, p *pipelinetest.Project) { writeProgram(t, p, name, script) }
	}
	relink := func(t *testing.T, p *pipelinetest.Project) {
		succeed(t, os.Remove(p.Dir+"/latest"))
		succeed(t, os.Symlink("other", p.Dir+"/latest"))
	}
	// In a script, @ is the project's folder. The cases that are not plain to see need the tracer.
	for name, c := range map[string]struct {
		script         string
		edit           func(*testing.T, *pipelinetest.Project)
		reason, output string
		plain          bool
	}{
		"a program on the PATH":   {"tool", program("bin/tool", "echo 2"), "file bin/tool changed", "2", true},
		"one that shadows it":     {"tool", program("first/tool", "echo 2"), "file first/tool added", "2", true},
		"an interpreter":          {"@/direct", program("bin/tool", "echo 2"), "file bin/tool changed", "2", true},
		"one that env finds":      {"@/found", program("bin/tool", "echo 2"), "file bin/tool changed", "2", true},
		"a script's neighbour":    {"sh @/lib/main.sh", write("lib/part.sh", "echo 2"), "file lib/part.sh changed", "2", true},
		"an absolute path":        {"cat @/data/a", write("data/a", "2"), "file data/a changed", "2", true},
		"a file sought in vain":   {"cat @/data/b || echo none", write("data/b", "2"), "file data/b added", "2", true},
		"a folder's new file":     {"ls @/data | tail -n 1", write("data/b", ""), "folder data changed", "b", true},
		"a link led elsewhere":    {"cat @/latest/a", relink, "file latest/a changed", "2", true},
		"a link that is resolved": {`cat "$(readlink -f @/latest)"/a`, relink, "folder latest changed", "2", true},
		"a link in out":           {"rm out/x; ln -s @/data/a out/x", write("data/a", "2"), "file data/a changed", "2", true},
		"another PATH": {"tool", func(t *testing.T, p *pipelinetest.Project) {
			t.Setenv("PATH", p.Dir+"/other:"+os.Getenv("PATH"))
		}, "tool is now found at", "other", true},
		"a grandchild's read":   {`cd @; (sh -c 'cat data/a' &) | cat`, write("data/a", "2"), "file data/a changed", "2", false},
		"a path out of its own": {"cat ../../../data/a", write("data/a", "2"), "file data/a changed", "2", false},
		"a link of its own":     {"ln -s ../../../data d; cat d/a", write("data/a", "2"), "file data/a changed", "2", false},
		"a file open both ways": {"cd @; cat <> data/a", write("data/a", "2"), "file data/a changed", "2", false},
		"dots after a link":     {"cd @; cat deep/../a", write("other/a", "3"), "file other/a changed", "3", false},
	} {
		for _, traced := range []string{"1", "0"} {
			if traced == "0" && !c.plain {
				continue
			}
			t.Run(name+"/traced="+traced, func(t *testing.T) {
				if t.Setenv("NGPIPE_TRACE", traced); traced == "1" {
					needsTracing(t)
				}
				p := newProject(t)
				p.Dir = plainFolder(t)
				t.Setenv("PATH", p.Dir+"/first:"+p.Dir+"/bin:"+os.Getenv("PATH"))
				writeProgram(t, p, "bin/tool", "echo 1")
				writeProgram(t, p, "other/tool", "echo other")
				succeed(t, os.WriteFile(p.Dir+"/direct", []byte("#!"+p.Dir+"/bin/tool\n"), 0o777))
				succeed(t, os.WriteFile(p.Dir+"/found", []byte("#!/usr/bin/env tool\n"), 0o777))
				p.Write("lib/main.sh", `. "$(dirname "$0")/part.sh"`)
				p.Write("lib/part.sh", "echo 1")
				p.Write("data/a", "1")
				p.Write("other/a", "2")
				p.Write("other/below/a", "")
				succeed(t, os.Symlink("data", p.Dir+"/latest"))
				succeed(t, os.Symlink("other/below", p.Dir+"/deep"))
				recipe := shellStage("one", "exec > out/x; "+strings.ReplaceAll(c.script, "@", p.Dir)+" ")
				expectRerun(t, p, recipe, func() { c.edit(t, p) }, c.reason, c.output)
			})
		}
	}
}

// plainFolder is a temporary one whose name a shell takes as one word.
func plainFolder(t *testing.T) string {
	dir, err := os.MkdirTemp("", "reads")
	succeed(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestWhatACommandWritesOrDoesNotReadLeavesItCached(t *testing.T) {
	needsTracing(t)
	p := newProject(t)
	p.Write("data/a", "1")
	p.Write("data/unread", "1")
	p.Write("data/pkg-1.0.dist-info/METADATA", "")
	recipe := shellStage("one", `cd `+p.Dir+`; ls . data; cat data/a /proc/uptime; head -c 1 /dev/urandom
		date >> log; cat log; test -e made/$NGPIPE_SEED; mkdir -p made; touch made/$NGPIPE_SEED
		f=$(mktemp); cat $f; rm $f`) + "replicates = 3"
	p.Jobs = 1
	p.Run(recipe)
	p.Write("data/unread", "2")
	p.Write("data/.a.swp", "")
	p.Write("out/recipe/.written/one", "")
	succeed(t, os.Rename(p.Dir+"/data/pkg-1.0.dist-info", p.Dir+"/data/pkg-2.0.dist-info"))
	t.Setenv("PATH", p.Dir+"/empty:"+os.Getenv("PATH"))
	for _, step := range p.Inspect(recipe).Steps {
		if step.Status != pipeline.Cached {
			t.Errorf("%v is %s: %s", step, step.Status, step.Changes())
		}
	}
}

func TestUndoingAnEditBringsTheResultBack(t *testing.T) {
	p := newProject(t)
	recipe := shellStage("one", "cp "+p.Dir+"/a out/x") + shellStage("next", "cp inputs/one/x out") + "inputs.one = 'one'"
	for i, text := range []string{"1", "2", "1", "2"} {
		p.Write("a", text)
		run := p.Run(recipe)
		if got := fileOf(t, run.Result("next"), "x"); got != text || (run.Count(pipeline.Ran) == 0) != (i >= 2) {
			t.Errorf("run %d ran %v and gave %s", i, run.With(pipeline.Ran), got)
		}
	}
}

func TestAnEditWhileACommandRunsLeavesItStale(t *testing.T) {
	needsTracing(t)
	p := newProject(t)
	p.Write("a", "1")
	succeed(t, syscall.Mkfifo(p.Dir+"/pipe", 0o666))
	recipe := shellStage("one", "cp "+p.Dir+"/a out/x; cat "+p.Dir+"/pipe")
	go func() {
		pipe, _ := os.OpenFile(p.Dir+"/pipe", os.O_WRONLY, 0) // which waits for the command
		p.Write("a", "22")
		pipe.Close()
	}()
	p.Run(recipe)
	if got := reasonOf(t, p, recipe); got != "stale: file a changed during the last run" {
		t.Errorf("it is %q", got)
	}
}

func TestACopiedOrMovedProjectStaysCachedAndRight(t *testing.T) {
	p, top, path := newProject(t), plainFolder(t), os.Getenv("PATH")
	enter := func(name string) {
		p.Dir = filepath.Join(top, name, "project")
		t.Setenv("PATH", p.Dir+"/bin:"+path)
	}
	copyTo := func(name string) {
		succeed(t, exec.Command("cp", "-R", filepath.Dir(p.Dir), filepath.Join(top, name)).Run())
		enter(name)
	}
	enter("first")
	writeProgram(t, p, "bin/tool", "echo 1")
	writeProgram(t, p, "../tools/fit.sh", `. "$(dirname "$0")/part.sh" > out/x; "$@" >> out/x`)
	p.Write("../tools/part.sh", "echo a")
	recipe := "[stages.one]\nkind = 'command'\nrun = ['../tools/fit.sh', 'tool']"
	p.Run(recipe)

	succeed(t, os.Rename(top+"/first", top+"/moved"))
	enter("moved")
	if got := reasonOf(t, p, recipe); got != "" {
		t.Errorf("the moved project is %s", got)
	}
	copyTo("copy")
	if got := reasonOf(t, p, recipe); got != "" {
		t.Errorf("the copy is %s", got)
	}
	expectRerun(t, p, recipe, func() { writeProgram(t, p, "bin/tool", "echo 2") }, "file bin/tool changed", "a\n2")
	copyTo("again")
	expectRerun(t, p, recipe, func() { p.Write("../tools/part.sh", "echo b") }, "tools/part.sh changed", "b\n2")

	// A path that is written out still leads to the original.
	original := p.Dir + "/a"
	p.Write("a", "1")
	recipe = shellStage("one", "cp "+original+" out/x")
	p.Run(recipe)
	copyTo("last")
	expectRerun(t, p, recipe, func() { succeed(t, os.WriteFile(original, []byte("2"), 0o666)) }, original+" changed", "2")
}

func TestAProgramWithPrivilegesRunsUntraced(t *testing.T) {
	needsTracing(t)
	p := newProject(t)
	p.Write("a", "1")
	writeProgram(t, p, "privileged", "grep -E 'TracerPid|NoNewPrivs' /proc/self/status > out/status")
	succeed(t, os.Chmod(p.Dir+"/privileged", os.ModeSetuid|0o755))
	recipe := shellStage("one", "cat ../../../a >> out/x; "+p.Dir+"/privileged")
	own, err := exec.Command("grep", "-E", "TracerPid|NoNewPrivs", "/proc/self/status").Output()
	succeed(t, err)
	if got := fileOf(t, p.Run(recipe).Result("one"), "status"); got != string(own) {
		t.Errorf("it ran with\n%s", got)
	}
	expectRerun(t, p, recipe, func() { p.Write("a", "2") }, "file a changed", "2")
}

func TestADaemonGoesOnAfterItsCommand(t *testing.T) {
	needsTracing(t)
	p := newProject(t)
	p.Write("a", "still here")
	for _, name := range []string{"ask", "answer"} {
		succeed(t, syscall.Mkfifo(filepath.Join(p.Dir, name), 0o666))
	}
	p.Run(shellStage("one", "cd "+p.Dir+"; setsid sh -c 'touch up; cat ask a > answer' > /dev/null 2>&1 & until test -e up; do :; done"))
	p.Run(shellStage("other", "true"))
	go os.WriteFile(p.Dir+"/ask", nil, 0)
	if got, err := os.ReadFile(p.Dir + "/answer"); string(got) != "still here" {
		t.Errorf("it answered %q, %v", got, err)
	}
}

func TestASuspendedProgramStaysSoUntilItIsContinued(t *testing.T) {
	newProject(t).Run(shellStage("one", `sh -c 'kill -STOP $$; touch woke' & sleep 0.1; test ! -e woke || exit 7
		until test -e woke; do kill -CONT $! || true; done`))
}

// stormVariable makes the test binary a program that reads the files 0 to 63 of a folder, on as many threads and under a hail of signals.
const stormVariable = "READ_IN_A_STORM"

func init() {
	dir := os.Getenv(stormVariable)
	if dir == "" {
		return
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	go func() {
		for range time.Tick(100 * time.Microsecond) {
			syscall.Kill(os.Getpid(), syscall.SIGUSR1)
		}
	}()
	var readers sync.WaitGroup
	for i := range 64 {
		readers.Go(func() {
			for range 20 {
				if err := syscall.Stat(fmt.Sprint(dir, "/", i), &syscall.Stat_t{}); err != nil {
					panic(err)
				}
			}
		})
	}
	readers.Wait()
	os.WriteFile("out/x", []byte("done"), 0o666)
	syscall.Exit(0)
}

func TestEveryThreadIsFollowedUnderSignals(t *testing.T) {
	needsTracing(t)
	p := newProject(t)
	for i := range 64 {
		p.Write(fmt.Sprint(i), "")
	}
	self, err := os.Executable()
	succeed(t, err)
	recipe := fmt.Sprintf("[stages.one]\nkind = 'command'\nrun = [%q]\nenv.%s = %q", self, stormVariable, p.Dir)
	expectRerun(t, p, recipe, func() {
		for i := range 64 {
			p.Write(fmt.Sprint(i), "edited")
		}
	}, "and 61 more", "done")
}

func TestAFolderOfFilesLeavesOutLitterAndRefusesACycle(t *testing.T) {
	p := newProject(t)
	p.Write("lib/a", "1")
	recipe := shellStage("one", "ls -A lib > out/x") + "files = ['lib']\n" + shellStage("other", "true")
	p.Run(recipe)
	for _, name := range []string{".DS_Store", ".ipynb_checkpoints/a", "a~", ".a.swp", "#a#", "._a"} {
		p.Write("lib/"+name, "")
	}
	if ran := p.Run(recipe).With(pipeline.Ran); ran != nil {
		t.Error("litter reran", ran)
	}
	succeed(t, os.Symlink(".", p.Dir+"/lib/here"))
	succeed(t, os.Symlink(".", p.Dir+"/lib/there"))
	run := p.Try(t.Context(), recipe)
	if got := run.Failures(); !strings.HasPrefix(got, "one: files: lib/here is a link to a folder that holds it") || run.Count(pipeline.Cached) != 1 {
		t.Error(got, run.With(pipeline.Cached))
	}
}

func TestALinkToAFolderInOutIsStored(t *testing.T) {
	run := newProject(t).Run(shellStage("one", "mkdir out/run1; echo 1 > out/run1/w; ln -s run1 out/latest; ln -s .. out/run1/up"))
	if got := strings.Join(run.Result("one").FileNames(), " "); got != "latest/w run1/w" {
		t.Error(got)
	}
}

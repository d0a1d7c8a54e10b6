//go:build unix

package main

import (
	"bufio"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

var kills = flag.Int("kills", 12, "how many times to kill a run")

// fragileRecipe has parts in the index and in blobs, a loop, hooks with state, commands and files for people.
const fragileRecipe = `
[stages.data]
kind = "code"
generator = "ldpc"
bit_error_rate = 0.01
[stages.fit]
kind = "train"
inputs = { data = "data" }
hidden = [10]
optimizer = "ogl"
epochs = 300
replicates = 4
js = "let rate = 0.02; export const learningRate = () => rate *= 0.999"
[stages.copy]
kind = "command"
inputs = { fit = "fit" }
run = ["sh", "-c", "cp inputs/fit/model.json inputs/fit/curve.csv out"]
[loops.shrink]
start = "fit"
next = "halve"
[loops.shrink.stages.halve]
kind = "js"
inputs = { state = "shrink" }
js = "export const run = ({ inputs }) => ({ metrics: { epochs: inputs.state.metrics.epochs >> 3 } })"
[stages.all]
kind = "command"
inputs = { copies = "copy", loops = "shrink" }
gather = ["replicate"]
run = ["sh", "-c", "cat inputs/*/*/*.json > out/all"]
`

// resumedLog is the one trace that a node may keep of having been stopped.
var resumedLog = regexp.MustCompile(`,"log":"resumed after epoch \d+\\n"`)

// results is all that a run of fragileRecipe leaves for people.
func (f folder) results() map[string]string {
	found := map[string]string{}
	shown, _ := f.run("ngpipe", "show", "r.toml", "fit", "--json")
	found["fit"] = resumedLog.ReplaceAllString(shown, "")
	f.check(fs.WalkDir(os.DirFS(f.dir), "out", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(path, ".written") {
			found[path] = f.read(path)
		}
		return err
	}))
	return found
}

// fragile makes a folder with fragileRecipe, and a check that a plain run there gives what one in a clean folder does.
func fragile(t *testing.T) (f folder, took time.Duration, mends func(after string) (stderr string)) {
	t.Parallel()
	clean, f := newFolder(t), newFolder(t)
	clean.write("r.toml", fragileRecipe)
	f.write("r.toml", fragileRecipe)
	start := time.Now()
	clean.run("ngpipe", "run", "r.toml")
	took, want := time.Since(start), clean.results()
	return f, took, func(after string) string {
		t.Helper()
		_, stderr := f.run("ngpipe", "run", "r.toml")
		if !maps.Equal(f.results(), want) || strings.Contains(stderr, "is kept") {
			t.Fatalf("after %s the results differ:\n%s", after, stderr)
		}
		if left, _ := os.ReadDir(f.path(".ngpipe/scratch")); len(left) > 0 {
			t.Errorf("after %s, %d scratch files are left", after, len(left))
		}
		return stderr
	}
}

func (f folder) clear() {
	f.check(os.RemoveAll(f.path(".ngpipe")))
	f.check(os.RemoveAll(f.path("out")))
}

func TestKillsAtRandomMoments(t *testing.T) {
	f, took, mends := fragile(t)
	random := rand.New(rand.NewPCG(1, 2))
	for killed := 0; killed < *kills; {
		// Several kills in a row also hit a run that is picking up after one.
		for range 1 + random.IntN(3) {
			run := f.command("ngpipe", "run", "r.toml")
			f.check(run.Start())
			timer := time.AfterFunc(time.Duration(random.Float64()*float64(took)), func() { run.Process.Kill() })
			err := run.Wait()
			if timer.Stop(); run.ProcessState.ExitCode() > 0 {
				t.Fatalf("a run after %d kills: %v", killed, err)
			} else if err != nil {
				killed++
			} else {
				took = took * 19 / 20 // in case the first run was slow
			}
		}
		mends(fmt.Sprint(killed, " kills"))
		f.clear()
	}
}

func TestATruncatedIndex(t *testing.T) {
	f, _, mends := fragile(t)
	mends("nothing")
	for _, size := range []int64{100, 5000, 17000} {
		f.check(os.Truncate(f.path(".ngpipe/index.db"), size))
		f.run("ngpipe", "status", "r.toml")
		if stderr := mends("truncating the index"); !strings.Contains(stderr, "is set aside") {
			t.Errorf("nothing was said of an index of %d bytes:\n%s", size, stderr)
		}
	}
}

func TestFlippedBytesInBlobs(t *testing.T) {
	f, _, mends := fragile(t)
	mends("nothing")
	blobs, err := filepath.Glob(filepath.Join(f.dir, ".ngpipe/blobs/*/*"))
	if f.check(err); len(blobs) < 8 {
		t.Fatalf("the recipe makes only %d blobs", len(blobs))
	}
	for _, path := range blobs {
		data, err := os.ReadFile(path)
		f.check(err)
		data[len(data)/2] ^= 1
		f.check(os.WriteFile(path, data, 0o666))
	}
	mends("flipping bytes")
}

// A limit on the size of files fails writes as a full disk does, and needs no privilege.
func TestWritesThatFail(t *testing.T) {
	f, _, mends := fragile(t)
	for _, blocks := range []int{0, 4, 16, 40} {
		if output, err := f.command("sh", "-c", fmt.Sprintf("ulimit -f %d; exec ngpipe run r.toml", blocks)).CombinedOutput(); err == nil {
			t.Errorf("a run within %d blocks ended well:\n%s", blocks, output)
		}
		mends(fmt.Sprint("a limit of ", blocks, " blocks"))
		f.clear()
	}
}

func TestAFullDisk(t *testing.T) {
	if exec.Command("unshare", "-m", "mount", "-t", "tmpfs", "none", t.TempDir()).Run() != nil {
		t.Skip("this user cannot mount a small file system")
	}
	f, _, mends := fragile(t)
	f.check(os.Mkdir(f.path("small"), 0o777))
	for _, kilobytes := range []int{12, 32, 80, 160, 240} {
		// The mount ends with the shell, which copies out what the run left on it.
		script := fmt.Sprintf(`mount -t tmpfs -o size=%dk none small && cp r.toml small && ! ngpipe run small/r.toml && cp -a small/. .`, kilobytes)
		if _, stderr := f.run("unshare", "-m", "sh", "-c", script); !strings.Contains(strings.ToLower(stderr), "no space left") {
			t.Errorf("the cause is not named:\n%s", stderr)
		}
		mends(fmt.Sprint("a disk of ", kilobytes, " kB"))
		f.clear()
	}
}

// await starts a command, and returns a function that waits for its next line on standard error with some words.
func (f folder) await(command *exec.Cmd) func(words string) {
	stderr, err := command.StderrPipe()
	f.check(err)
	f.check(command.Start())
	lines := bufio.NewScanner(stderr)
	return func(words string) {
		f.t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), words) {
				return
			}
		}
		f.t.Fatalf("the command ended without saying %q", words)
	}
}

func (f folder) interrupt(command *exec.Cmd) {
	f.t.Helper()
	f.check(command.Process.Signal(os.Interrupt))
	if command.Wait(); command.ProcessState.ExitCode() != 130 {
		f.t.Errorf("an interrupt gave %v", command.ProcessState)
	}
}

func TestAFailureIsToldAtOnceAndAnInterruptKeepsWhatFinished(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("r.toml", `
[stages.job]
kind = "command"
sweep.run = [["true"], ["false"], ["sh", "-c", "sleep 600"]]`)
	run := f.command("ngpipe", "run", "r.toml", "--jobs", "1")
	f.await(run)(`failed: job run=["false"]`)
	f.interrupt(run)
	if status, _ := f.run("ngpipe", "status", "r.toml"); !strings.Contains(status, "1 cached, 2 stale") || !strings.Contains(status, "its last run failed: false") {
		t.Error(status)
	}
}

func TestWatchFollowsImportsThroughFaults(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("r.toml", "[stages.one]\nkind = 'js'\njs = \"import { n } from './n.js'; export const run = () => ({ files: { n } })\"")
	run := f.command("ngpipe", "run", "r.toml", "--watch")
	await := f.await(run)
	await("watching")
	f.write("n.js", "export const n = (")
	await("n.js:1:")
	for _, n := range []string{"one", "two"} {
		await("watching")
		f.write("n.js", "export const n = '"+n+"'")
		if await("1 ran"); f.read("out/r/one/n") != n {
			t.Errorf("the result is not %s", n)
		}
	}
	f.interrupt(run)
}

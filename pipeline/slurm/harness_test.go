//go:build unix

package slurm_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ngpipe/ngpipe/cmd/cli"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/slurm"
)

// TestMain puts this binary on the PATH as ngpipe, with one more kind.
func TestMain(m *testing.M) {
	flag.Set("test.parallel", "32") // the tests mostly wait
	testscript.Main(m, map[string]func(){"ngpipe": func() {
		if patience, err := time.ParseDuration(os.Getenv("PATIENCE")); err == nil {
			slurm.SetPatience(patience)
		}
		cli.Main(pipeline.Kind{Name: "probe", Version: 1, New: func() pipeline.Stage { return &probe{} }})
	}})
}

// A probe is a stage that notes each of its starts in the project's folder, and then does as it is told.
type probe struct {
	Name int    `toml:"name"`
	Then string `toml:"then" enum:"wait,crash,fail"`
}

// A start is a line of the file in which probes note their starts.
type start struct {
	Node, Job string
	Resumed   bool
}

func (p *probe) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	dir, checkpoint := os.Getenv("PROJECT"), node.Checkpoint()
	noted := start{fmt.Sprint(p.Then, p.Name), os.Getenv("SLURM_ARRAY_JOB_ID") + "_" + os.Getenv("SLURM_ARRAY_TASK_ID"), checkpoint.Load() != nil}
	if err := checkpoint.Save([]byte("begun")); err != nil {
		return err
	}
	starts, err := os.OpenFile(filepath.Join(dir, "starts"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer starts.Close()
	json.NewEncoder(starts).Encode(noted)
	switch p.Then {
	case "crash":
		fmt.Fprintln(os.Stderr, "last words")
		syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	case "fail":
		return fmt.Errorf("told to fail")
	case "wait":
		for !exists(filepath.Join(dir, "go")) && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		out.File("large", func(w io.Writer) error {
			_, err := w.Write(make([]byte, 10_000))
			return err
		})
	}
	out.Metric("name", float64(p.Name))
	return ctx.Err()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// probes is a stage of count probes, whose nodes are named as in wait1.
func probes(then string, count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i + 1)
	}
	text := fmt.Sprintf("[stages.%s_probes]\nkind = 'probe'\nsweep = { name = [%s] }\n", then, strings.Join(names, ", "))
	if then == "" {
		return strings.Replace(text, "_probes", "quick", 1)
	}
	return text + fmt.Sprintf("then = '%s'\n", then)
}

// A project is a folder with one recipe, and a cluster to run it on.
type project struct {
	*testing.T
	dir, recipe string
	mock        string // the mock's folder, or "" on the real Slurm
	env         []string
	program     string
}

const patience = 120 * time.Second

func newProject(t *testing.T, real bool) *project {
	if real && (os.Getenv("NGPIPE_TEST_SLURM") == "" || os.Getenv("SLURM_CONF") == "") {
		t.Skip("to test against a real Slurm, start a cluster of 32 CPUs for the purpose, and set SLURM_CONF and NGPIPE_TEST_SLURM=1")
	}
	t.Parallel()
	p := &project{T: t, dir: filepath.Join(t.TempDir(), `a b'c %j\$x`), recipe: "r" + rand.Text()[:8], program: "ngpipe"}
	p.check(os.Mkdir(p.dir, 0o777))
	// A user's SQUEUE_ variables must not hide the jobs.
	p.env = append(os.Environ(), "PROJECT="+p.dir, "GORACE=atexit_sleep_ms=0", "SQUEUE_PARTITION=elsewhere")
	if !real {
		commands, err := filepath.Abs("testdata/mock")
		p.check(err)
		p.mock = t.TempDir()
		p.env = append(p.env, "MOCK="+p.mock, "PATH="+commands+":"+os.Getenv("PATH"))
	}
	t.Cleanup(func() {
		p.steer("silent", "")
		if left := p.jobs(); t.Failed() && left != nil {
			p.slurm("scancel", left...)
		}
		p.await("all jobs to end", func() bool { return p.jobs() == nil })
	})
	return p
}

// onBoth runs a test against the mock and against the real Slurm.
func onBoth(t *testing.T, test func(*project)) {
	t.Parallel()
	t.Run("mock", func(t *testing.T) { test(newProject(t, false)) })
	t.Run("real", func(t *testing.T) { test(newProject(t, true)) })
}

func (p *project) check(err error) {
	if p.Helper(); err != nil {
		p.Fatal(err)
	}
}

func (p *project) write(name, text string) {
	p.check(os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o666))
}

func (p *project) setRecipe(stages ...string) { p.write(p.recipe+".toml", strings.Join(stages, "\n")) }

func (p *project) awaitResults(count int) {
	p.Helper()
	p.await("the jobs to leave their results", func() bool {
		results, _ := os.ReadDir(filepath.Join(p.dir, ".ngpipe", "slurm-1", p.recipe+".1", "results"))
		return len(results) == count
	})
}

// release lets the waiting probes finish.
func (p *project) release() { p.write("go", "") }

// steer writes one of the files that testdata/mock/sbatch lists, or removes it if text is "".
func (p *project) steer(name, text string) {
	if path := filepath.Join(p.mock, name); p.mock != "" && text == "" {
		os.Remove(path)
	} else if p.mock != "" {
		p.check(os.WriteFile(path, []byte(text+"\n"), 0o666))
	}
}

func (p *project) await(what string, done func() bool) {
	p.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("gave up waiting for %s", what)
		}
	}
}

// slurm runs a command of the project's cluster.
func (p *project) slurm(name string, args ...string) string {
	if p.mock != "" {
		name = filepath.Join("testdata", "mock", name)
	}
	command := exec.Command(name, args...)
	command.Env = slices.DeleteFunc(slices.Clone(p.env), func(v string) bool { return strings.HasPrefix(v, "SQUEUE_") })
	out, err := command.Output()
	if err != nil {
		p.Errorf("%s %v: %v", name, args, err)
	}
	return string(out)
}

// jobs lists the project's jobs that have not ended.
func (p *project) jobs() (ids []string) {
	lines := p.slurm("squeue", "--noheader", "--array", "--states=all", "--format=%i|%j|%T|")
	for _, found := range regexp.MustCompile(`(?m)^(\S+)\|ngpipe-`+p.recipe+`-\w+\|(PENDING|RUNNING|COMPLETING)\|`).FindAllStringSubmatch(lines, -1) {
		ids = append(ids, found[1])
	}
	return ids
}

// starts gives the starts of each probe so far.
func (p *project) starts() map[string][]start {
	text, _ := os.ReadFile(filepath.Join(p.dir, "starts"))
	starts := map[string][]start{}
	for line := range strings.Lines(string(text)) {
		var s start
		if json.Unmarshal([]byte(line), &s) == nil {
			starts[s.Node] = append(starts[s.Node], s)
		}
	}
	return starts
}

func (p *project) awaitStarts(nodes int) {
	p.Helper()
	p.await(fmt.Sprint(nodes, " probes to start"), func() bool { return len(p.starts()) >= nodes })
}

// wantStarts checks that each probe has started once, but for those given.
func (p *project) wantStarts(others map[string]int) {
	p.Helper()
	for node, starts := range p.starts() {
		if want := max(others[node], 1); len(starts) != want {
			p.Errorf("%s started %d times, not %d", node, len(starts), want)
		}
	}
}

// A process is a call of ngpipe.
type process struct {
	*exec.Cmd
	project *project
	stdout  strings.Builder
	stderr  string // a file, so that it can be read meanwhile
}

func (p *project) launch(args ...string) *process {
	ctx, cancel := context.WithTimeout(p.Context(), patience)
	p.Cleanup(cancel)
	stderr, err := os.Create(filepath.Join(p.TempDir(), "stderr"))
	p.check(err)
	defer stderr.Close()
	c := &process{Cmd: exec.CommandContext(ctx, p.program, args...), project: p, stderr: stderr.Name()}
	c.Dir, c.Env, c.Stdout, c.Stderr = p.dir, p.env, &c.stdout, stderr
	p.check(c.Start())
	return c
}

func (p *project) runLocally(flags ...string) *process {
	return p.launch(append([]string{"run", p.recipe, "--json"}, flags...)...)
}

func (p *project) run(flags ...string) *process {
	return p.runLocally(append(flags, "--executor", "slurm")...)
}

func (c *process) said() string {
	text, _ := os.ReadFile(c.stderr)
	return string(text)
}

func (c *process) awaitWords(words string) {
	c.project.Helper()
	c.project.await(strconv.Quote(words), func() bool { return strings.Contains(c.said(), words) })
}

func (c *process) kill() {
	c.project.check(c.Process.Kill())
	c.Wait()
}

// exits waits for the process, and checks its status and that it has said something to match each pattern.
func (c *process) exits(status int, patterns ...string) *process {
	c.project.Helper()
	if c.Wait(); c.ProcessState.ExitCode() != status {
		c.project.Fatalf("%v ended with %v, not status %d:\n%s", c.Args, c.ProcessState, status, c.said())
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(c.said()) {
			c.project.Errorf("%v said nothing like %q:\n%s", c.Args, pattern, c.said())
		}
	}
	return c
}

// submitted is how many jobs the run says that it submitted.
func (c *process) submitted() (jobs int) {
	for _, found := range regexp.MustCompile(`submitted (\d+) job`).FindAllStringSubmatch(c.said(), -1) {
		size, _ := strconv.Atoi(found[1])
		jobs += size
	}
	return jobs
}

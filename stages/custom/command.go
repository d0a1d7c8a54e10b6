package custom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/custom/internal/tracer"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// command is the kind of that name.
type command struct {
	Argv    []string            `toml:"run" required:"true" doc:"The program and its arguments. No shell reads them."`
	Files   []string            `toml:"files" doc:"Files and folders to copy into the program's folder. They keep their paths, or only their names if they are outside the recipe's folder. Links are followed. Editors' backups, .git, __pycache__ and the like are copied only if listed by name."`
	Env     map[string]variable `toml:"env" type:"table of texts or numbers" doc:"Environment variables for the program."`
	PassEnv []string            `toml:"pass_env" doc:"Variables to hand on from your environment. Their values are part of the key."`
	Version []string            `toml:"version" doc:"A program and its arguments whose output is part of the key, such as one that prints a library's version. It runs in the recipe's folder, once for each run or status."`
	declared
}

// A variable is a text, which a recipe may write as a number.
type variable string

func (v *variable) UnmarshalJSON(data []byte) error {
	if bytes.ContainsAny(data[:1], "[{") {
		return errors.New("it must be a text or a number")
	}
	*v = variable(pipeline.Label(data).String())
	return nil
}

// placeVariables say where things are, and not what to compute, so they are handed on without being part of the key.
var placeVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "LD_LIBRARY_PATH",
	"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL",
	"SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP", "PATHEXT", "COMSPEC",
}

const (
	versionTimeLimit = time.Minute
	// gracePeriod is how long an interrupted program has to end by itself.
	gracePeriod = 2 * time.Second
)

func (k *command) Check(c *pipeline.Check) {
	k.checkFiles(c)
	for name := range k.Env {
		if name == "" || strings.Contains(name, "=") {
			c.Fail("env", "%q cannot name an environment variable", name)
		}
	}
	for _, name := range k.PassEnv {
		c.Variable(name)
	}
	if len(k.Argv) == 0 {
		c.Fail("run", `run needs a program, as in run = ["python3", "fit.py"]`)
	} else if !k.liesInFolder(k.Argv[0]) {
		k.checkProgram(c)
	}
	if len(k.Version) > 0 {
		k.checkVersion(c)
	}
}

func (k *command) environment() []string {
	// Else Python orders a set anew on each run, and loses its log if it is killed.
	env := []string{"PYTHONHASHSEED=0", "PYTHONUNBUFFERED=1"}
	return slices.Concat(env, inherited(placeVariables), k.ownVariables())
}

func inherited(names []string) (env []string) {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// ownVariables are those that the stage asks for.
func (k *command) ownVariables() []string {
	env := inherited(k.PassEnv)
	for _, name := range slices.Sorted(maps.Keys(k.Env)) {
		env = append(env, name+"="+string(k.Env[name]))
	}
	return env
}

func (k *command) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	k.declare(out)
	node.Offer(parts.Test.Group)
	a, err := k.prepare(node)
	if err != nil {
		return err
	}
	report, err := tracer.Follow(func() { a.run(ctx) })
	if err != nil && !errors.Is(err, tracer.ErrUnavailable) {
		report.Obstacle = err.Error()
	}
	a.strays = a.strays || report.Strays
	if report.Obstacle != "" && ctx.Err() == nil {
		node.Keep(a.folder)
		fmt.Fprintf(node.Log(), "(started again without following what it reads, since %s)\n", report.Obstacle)
		a, err = k.prepare(node)
		if err != nil {
			return err
		}
	}
	if !a.ran {
		expected := k.foresee(a.program)
		expected.addTraced(report.Accesses)
		a.run(ctx)
		report.Accesses = expected.accesses()
	}
	node.Used(report.Accesses)
	return a.finish(out)
}

// An attempt is one run of a command, in a folder of its own.
type attempt struct {
	*command
	node            *pipeline.Node
	folder, program string

	ran, strays bool
	err         error
}

func (k *command) prepare(node *pipeline.Node) (a *attempt, err error) {
	a = &attempt{command: k, node: node}
	a.folder, err = node.TempDir(foldersFor(node.Inputs())...)
	if err != nil {
		return nil, err
	}
	if err := k.furnish(a.folder, node); err != nil {
		return nil, err
	}
	a.program, err = k.placeProgram(a.folder, node)
	return a, err
}

func (a *attempt) run(ctx context.Context) {
	log := &missingFileSpotter{Writer: a.node.Log()}
	env := append(a.environment(), "NGPIPE_SEED="+strconv.Itoa(a.node.Seed()))
	a.ran = true
	a.strays, a.err = execute(ctx, a.program, a.Argv, a.folder, env, log)
	if a.err != nil && log.spotted {
		a.err = fmt.Errorf("%w; its folder holds only `files`, args.json and inputs/, so is a file missing from `files`?", a.err)
	}
}

func (a *attempt) finish(out *pipeline.Output) error {
	err := a.err
	if err == nil {
		err = collect(a.folder, a.node, out)
	}
	if err != nil || a.strays { // what may still run there must not write into another node's folder
		a.node.Keep(a.folder)
	}
	if err != nil {
		fmt.Fprintf(a.node.Log(), "(until the next run, its folder is %s)\n", a.folder)
	}
	return err
}

// placeProgram returns the path to run. One outside the folder is kept open, so that the node is run again if it changes meanwhile.
func (k *command) placeProgram(folder string, node *pipeline.Node) (path string, err error) {
	path = filepath.Join(folder, k.Argv[0])
	switch declared := node.Files("run"); {
	case declared == nil:
	case filepath.IsAbs(declared[0]):
		path = declared[0]
		_, err = node.Open("run", path)
	default:
		err = copyIn(node, "run", declared[0], path)
	}
	return path, err
}

// execute runs a program to its end and stops its children. It reports whether any was left, or has escaped.
func execute(ctx context.Context, path string, argv []string, folder string, env []string, output io.Writer) (strays bool, err error) {
	strays, err = runProcess(ctx, path, argv[1:], folder, env, output)
	if err != nil {
		return strays, fmt.Errorf("%s: %w", argv[0], err)
	}
	return strays, ctx.Err() // a program that ends well on being interrupted has not finished
}

// missingFileSpotter notices the words in which programs say that a file is not there.
type missingFileSpotter struct {
	io.Writer
	spotted bool
}

func (s *missingFileSpotter) Write(data []byte) (int, error) {
	for _, words := range []string{"No such file", "no such file", "No module named", "cannot open"} {
		s.spotted = s.spotted || bytes.Contains(data, []byte(words))
	}
	return s.Writer.Write(data)
}

package custom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
)

// command is the kind of that name.
type command struct {
	Argv    []string            `toml:"run" required:"true" doc:"The program and its arguments. No shell reads them."`
	Files   []string            `toml:"files" doc:"The files and folders that the program reads, which are copied into its folder."`
	Env     map[string]variable `toml:"env" type:"table of texts or numbers" doc:"Environment variables for the program."`
	PassEnv []string            `toml:"pass_env" doc:"Variables to hand on from your environment. Their values are part of the key."`
	Version []string            `toml:"version" doc:"A program and its arguments whose output is part of the key, such as one that prints a library's version."`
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
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES",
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
	} else if k.checkSources(c); !k.liesInFolder(k.Argv[0]) {
		k.checkProgram(c)
	}
	if len(k.Version) > 0 {
		k.checkVersion(c)
	}
}

func (k *command) environment() []string {
	// Else Python orders a set anew on each run, and loses its log if it is killed.
	env := []string{"PYTHONHASHSEED=0", "PYTHONUNBUFFERED=1"}
	for _, name := range slices.Concat(placeVariables, k.PassEnv) {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(k.Env)) {
		env = append(env, name+"="+string(k.Env[name]))
	}
	return env
}

func (k *command) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	folder, err := node.TempDir(foldersFor(node.Inputs())...)
	if err != nil {
		return err
	}
	if err := k.furnish(folder, node); err != nil {
		return err
	}
	path, err := k.program(folder, node)
	if err != nil {
		return err
	}
	log := &missingFileSpotter{Writer: node.Log()}
	strays, err := execute(ctx, path, k.Argv, folder, append(k.environment(), "NGPIPE_SEED="+strconv.Itoa(node.Seed())), log)
	if err != nil && log.spotted {
		err = fmt.Errorf("%w; its folder holds only `files`, args.json and inputs/, so is a file missing from `files`?", err)
	} else if err == nil {
		err = collect(filepath.Join(folder, outDir), out)
	}
	if err != nil || strays { // what may still run there must not write into another node's folder
		node.Keep(folder)
	}
	if err != nil {
		fmt.Fprintf(node.Log(), "(until the next run, its folder is %s)\n", folder)
	}
	return err
}

// program returns the path to run. What lies outside the folder is kept open, so that the node is run again if it changes meanwhile.
func (k *command) program(folder string, node *pipeline.Node) (path string, err error) {
	for _, source := range node.Files("run.arguments") {
		if _, err := node.Open("run.arguments", source); err != nil {
			return "", err
		}
	}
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
	process := exec.CommandContext(ctx, path, argv[1:]...)
	process.Dir, process.Env, process.Stdout, process.Stderr, process.WaitDelay = folder, env, output, output, gracePeriod
	stopChildren := confine(process)
	err = process.Run()
	if strays = stopChildren(); errors.Is(err, exec.ErrWaitDelay) {
		strays, err = true, nil
	}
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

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
	Argv    []string          `toml:"run" required:"true" doc:"The program and its arguments. No shell reads them."`
	Files   []string          `toml:"files" doc:"The files and folders that the program reads, which are copied into its folder."`
	Env     map[string]string `toml:"env" doc:"Environment variables for the program."`
	PassEnv []string          `toml:"pass_env" doc:"Variables to hand on from your environment. Their values are part of the key."`
	Version []string          `toml:"version" doc:"A program and its arguments whose output is part of the key, such as one that prints a library's version."`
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
	} else if !k.liesInFolder(k.Argv[0]) {
		k.checkProgram(c)
	}
	if len(k.Version) > 0 {
		k.checkVersion(c)
	}
}

// liesInFolder reports whether a program is one of the files or inputs in the command's own folder.
func (k *command) liesInFolder(program string) bool {
	within := func(folder string) bool {
		below, err := filepath.Rel(folder, program)
		return err == nil && filepath.IsLocal(below)
	}
	return filepath.Base(program) != program && filepath.IsLocal(program) && (within(inputsDir) || slices.ContainsFunc(k.Files, within))
}

// find returns the absolute path of the program that a key starts with.
func (k *command) find(c *pipeline.Check, key, program string) (path string, found bool) {
	candidates := []string{c.Resolve(key, program)}
	if search, own := k.Env["PATH"]; filepath.Base(program) == program {
		if candidates = []string{program}; own {
			candidates = nil
			for _, folder := range filepath.SplitList(search) {
				candidates = append(candidates, filepath.Join(c.Resolve("env", folder), program))
			}
		}
	}
	var err error
	for _, candidate := range candidates {
		if path, err = exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	advice := ""
	if _, err := os.Stat(c.Resolve(key, program)); err == nil && filepath.Base(program) == program {
		advice = fmt.Sprintf("; for the file beside the recipe write ./%s", program)
	} else if strings.ContainsAny(program, " |>") {
		advice = `; give each argument as an item of its own, or use a shell as in ["sh", "-c", "…"]`
	}
	c.Fail(key, "%s: cannot run %q: %v%s", key, program, errors.Unwrap(err), advice)
	return "", false
}

func (k *command) checkProgram(c *pipeline.Check) {
	path, found := k.find(c, "run", k.Argv[0])
	if !found {
		return
	}
	c.File("run", path)
	// Two virtual environments hold the same bytes as python, and differ only in its path.
	if below, err := filepath.Rel(c.Resolve("", "."), path); err == nil && filepath.IsLocal(below) {
		path = below
	}
	c.Fact("executable", "executable "+path, func(context.Context) (string, error) { return path, nil })
}

func (k *command) checkVersion(c *pipeline.Check) {
	path, found := k.find(c, "version", k.Version[0])
	if !found {
		return
	}
	folder, env := c.Resolve("version", "."), k.environment()
	c.Fact("version", fmt.Sprintf("%q %q %q %q", path, k.Version, folder, env), func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, versionTimeLimit)
		defer cancel()
		var output bytes.Buffer
		if _, err := execute(ctx, path, k.Version, folder, env, &output); err != nil {
			return "", fmt.Errorf("version: %w\n%.2000s", err, output.Bytes())
		}
		if text := strings.TrimSpace(output.String()); len(text) <= 60 {
			return text, nil
		}
		return digest(output.String()), nil
	})
}

func (k *command) environment() (env []string) {
	for _, name := range slices.Concat(placeVariables, k.PassEnv) {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(k.Env)) {
		env = append(env, name+"="+k.Env[name])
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
	path := filepath.Join(folder, k.Argv[0])
	if resolved := node.Files("run"); resolved != nil {
		// It stays open, so that the node is run again if it is replaced meanwhile.
		if _, err := node.Open("run", resolved[0]); err != nil {
			return err
		}
		path = resolved[0]
	}
	log := &missingFileSpotter{Writer: node.Log()}
	strays, err := execute(ctx, path, k.Argv, folder, append(k.environment(), "NGPIPE_SEED="+strconv.Itoa(node.Seed())), log)
	if strays || err != nil {
		defer os.RemoveAll(folder) // so that what may still run there cannot write into another node's
	}
	if err != nil && log.spotted {
		return fmt.Errorf("%w; its folder holds only `files`, args.json and inputs/, so is a file missing from `files`?", err)
	} else if err != nil {
		return err
	}
	return collect(filepath.Join(folder, outDir), out)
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

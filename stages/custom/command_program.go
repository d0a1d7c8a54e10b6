package custom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/custom/internal/tracer"
)

// This file finds a command's program, and puts it into the node's key.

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
			for _, folder := range filepath.SplitList(string(search)) {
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
	if filepath.Base(k.Argv[0]) != k.Argv[0] && filepath.IsLocal(k.Argv[0]) && tracer.Interpreters(path) != nil {
		c.File("run", k.Argv[0]) // it is copied in, or it could import undeclared files that lie beside it
		return
	}
	c.File("run", path)
	// Two virtual environments hold the same bytes as python, and differ only in its path.
	besideRecipe := filepath.Base(k.Argv[0]) != k.Argv[0] && !filepath.IsAbs(k.Argv[0])
	if below, err := filepath.Rel(c.Resolve("run", "."), path); err == nil && (filepath.IsLocal(below) || besideRecipe) {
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

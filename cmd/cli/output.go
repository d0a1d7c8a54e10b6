package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ngpipe/ngpipe/pipeline"
)

// write sends what work writes to the file of -o, or else to standard output. A file that is there
// stays as it was if the work fails, and otherwise keeps its mode and the links that lead to it.
func (f *modelFlags) write(a *app, args []string, work func(io.Writer) error) error {
	earlier, err := os.Stat(f.output)
	switch {
	case f.output == "" || f.output == "-":
		return work(a.stdout)
	case err != nil:
		return f.replace(nil, work)
	case earlier.Mode().IsRegular():
		if source := a.sourceAt(earlier, args, f.recipeFlags); source != "" {
			return misused("-o would replace %s, which is an input: name another file", source)
		}
		if isOpenAs(earlier, os.Stdout) { // as /dev/stdout is
			return work(a.stdout)
		}
	}
	file, err := os.OpenFile(f.output, os.O_WRONLY, 0)
	if err != nil {
		return f.unwritable(err)
	}
	if !earlier.Mode().IsRegular() { // a device or a pipe
		return cmp.Or(work(file), file.Close())
	}
	file.Close()
	return f.replace(earlier, work)
}

func (f *modelFlags) unwritable(err error) error {
	return misused("cannot write %s: %w", f.output, cmp.Or(errors.Unwrap(err), err))
}

func (f *modelFlags) replace(earlier fs.FileInfo, work func(io.Writer) error) error {
	target, err := endOfLinks(f.output)
	if err != nil {
		return f.unwritable(err)
	}
	mode := fs.FileMode(0o666)
	if earlier != nil {
		mode = earlier.Mode().Perm()
	}
	file, err := os.OpenFile(target+"."+rand.Text()[:8]+".tmp", os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return f.unwritable(err)
	}
	defer os.Remove(file.Name())
	if earlier != nil {
		file.Chmod(mode) // the umask may have narrowed it; some file systems have no modes
	}
	if err := cmp.Or(work(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}

// endOfLinks follows a path to where a write to it would land, even if nothing is there yet.
func endOfLinks(path string) (string, error) {
	const mostLinks = 40 // as in Linux
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = folder + target // Join would take ".." after a link wrongly
		}
		path = target
	}
	return "", errors.New("its links go round in a circle")
}

func isOpenAs(info fs.FileInfo, file *os.File) bool {
	open, err := file.Stat()
	return err == nil && os.SameFile(info, open)
}

// sourceAt names the input that a file is, if it is one: of the command, or of the recipe that the command names.
func (a *app) sourceAt(target fs.FileInfo, args []string, f recipeFlags) string {
	if isOpenAs(target, os.Stdin) {
		return "the file on standard input"
	}
	sources := append([]string{args[0] + ".toml"}, args...)
	quiet := app{kinds: a.kinds, stderr: io.Discard}
	if plan, err := quiet.plan(args[0], f.set); err == nil { // or it is an exported model
		sources = append(sources, plan.Files()...)
		stored, _ := filepath.Glob(filepath.Join(cmp.Or(f.index, f.dir, filepath.Join(plan.Recipe.Dir, pipeline.DefaultCache)), "*"))
		sources = append(sources, stored...)
	}
	for _, source := range sources {
		if info, err := os.Stat(source); err == nil && os.SameFile(info, target) {
			return shortPath(source)
		}
	}
	return ""
}

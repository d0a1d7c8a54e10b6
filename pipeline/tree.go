package pipeline

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// maxFiles bounds the files and folders that a stage names.
const maxFiles = 100_000

// Tree is File for a name that may be a folder, in which case it declares every file below it.
// It passes over what editors and other tools leave there, and a recipe's own results.
func (c *Check) Tree(key, name string) {
	info, err := os.Stat(c.Resolve(key, name))
	if err != nil || !info.IsDir() {
		c.File(key, name)
		return
	}
	if err := c.declareFolder(key, name, []fs.FileInfo{info}); err != nil {
		// The folder is at fault and not the recipe, so other stages may run.
		c.Fact(key, key+" "+err.Error(), func(context.Context) (string, error) { return "", fmt.Errorf("%s: %w", key, err) })
	}
}

// declareFolder takes the last of a chain of folders.
func (c *Check) declareFolder(key, name string, chain []fs.FileInfo) error {
	folder := c.Resolve(key, name)
	entries, err := os.ReadDir(folder)
	if err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == LedgersDir }) {
		return err
	}
	c.variant.folders = append(c.variant.folders, folder)
	for _, entry := range entries {
		below := path.Join(filepath.ToSlash(name), entry.Name())
		info, err := os.Stat(filepath.Join(folder, entry.Name()))
		switch {
		case err != nil || reads.IsLitter(entry.Name()): // a link may lead nowhere
		case len(c.variant.files)+len(c.variant.folders) >= maxFiles:
			return fmt.Errorf("a stage may name at most %d files and folders", maxFiles)
		case !info.IsDir():
			c.File(key, below)
		case slices.ContainsFunc(chain, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
			return fmt.Errorf("%s is a link to a folder that holds it, so it cannot be copied; remove it, or list the other files by name", below)
		default:
			if err := c.declareFolder(key, below, append(chain, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Glob declares the files that a pattern matches, as File does, and returns their names in order. Each
// name of the path may have the wildcards of [path.Match], which match no hidden file and no editor's backup.
func (c *Check) Glob(key, pattern string) []string {
	names := c.expand(key, filepath.ToSlash(pattern))
	names = slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Stat(c.Resolve(key, name))
		return err != nil || info.IsDir()
	})
	for _, name := range names {
		c.File(key, name)
	}
	return names
}

func (c *Check) expand(key, pattern string) (names []string) {
	const wildcards = "*?["
	parent, last := path.Split(pattern)
	if !strings.ContainsAny(pattern, wildcards) {
		return []string{pattern}
	}
	parents := []string{parent}
	if strings.ContainsAny(parent, wildcards) {
		parents = c.expand(key, strings.TrimSuffix(parent, "/"))
	}
	for _, parent := range parents {
		folder := c.Resolve(key, parent)
		c.variant.folders = append(c.variant.folders, folder)
		entries, _ := os.ReadDir(folder) // what is no folder has no matches
		for _, entry := range entries {
			name := entry.Name()
			matches, _ := path.Match(last, name) // nor has a malformed pattern
			if name == last || matches && name[0] != '.' && !reads.IsLitter(name) {
				names = append(names, path.Join(parent, name))
			}
		}
	}
	return names
}

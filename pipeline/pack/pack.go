// Package pack puts a recipe, the files that it names and its results into one zip archive, and takes them out again.
package pack

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// Format is the version of an archive's layout.
const Format = 1

// An archive has its manifest, the project's files below filesDir, and the results as a [cache.Remote] has them.
const (
	manifestName = "ngpipe-pack.json"
	filesDir     = "files"
)

// A Manifest says how to run what an archive holds. Its paths are relative to the unpacked folder, with forward slashes.
type Manifest struct {
	Format  int    `json:"format"`
	Version string `json:"ngpipe"`
	Recipe  string `json:"recipe"`
	// Overrides are as given to --set. Folder is that from which their paths lead.
	Overrides []string    `json:"set,omitempty"`
	Folder    string      `json:"folder"`
	Results   []cache.Key `json:"results"`
}

// A File is a file or a folder of an archive.
type File struct {
	// Name is its path in the unpacked folder, with forward slashes.
	Name string
	fs.FileInfo
	open func() (fs.File, error)
}

// Contents are what goes into an archive.
type Contents struct {
	Manifest
	Files []File
	// Fixed are the files that the recipe names and that cannot move with it.
	Fixed []string
	// Undeclared are the files beside those packed that commands read, and that the recipe does not name.
	Undeclared []string

	store   *cache.Store
	entries map[cache.Key]*cache.Entry
}

// Gather finds what belongs in the archive of an inspected plan.
func Gather(store *cache.Store, run *pipeline.Run) (*Contents, error) {
	entries := run.Found()
	recipe, sources := run.Plan.Recipe, run.Plan.Sources()
	root := recipe.Dir
	for _, source := range sources.Movable {
		for !reads.Within(root, source) && filepath.Dir(root) != root {
			root = filepath.Dir(root)
		}
	}
	nameOf := func(source string) string {
		name, _ := filepath.Rel(root, source) // relative paths lead from one to the other
		return filepath.ToSlash(name)
	}
	contents := &Contents{Fixed: sources.Fixed, store: store, entries: entries}
	contents.Manifest = Manifest{
		Format: Format, Version: pipeline.Version(), Recipe: nameOf(recipe.Path()), Overrides: run.Plan.Overrides, Folder: nameOf(recipe.Dir),
		Results: slices.SortedFunc(maps.Keys(entries), func(a, b cache.Key) int { return slices.Compare(a[:], b[:]) }),
	}
	if here, _ := os.Getwd(); len(run.Plan.Overrides) > 0 && slices.Contains(sources.Movable, here) {
		contents.Folder = nameOf(here)
	}

	opens := map[string]func() (fs.File, error){}
	if sources.BuiltIn != nil {
		names, _ := fs.Glob(sources.BuiltIn, "*") // the pattern is valid
		for _, name := range names {
			opens[nameOf(filepath.Join(recipe.Dir, name))] = func() (fs.File, error) { return sources.BuiltIn.Open(name) }
		}
	}
	for _, source := range sources.Movable {
		opens[nameOf(source)] = func() (fs.File, error) { return os.Open(source) }
	}
	delete(opens, ".")
	for _, name := range slices.Sorted(maps.Keys(opens)) {
		if err := contents.add(name, opens[name]); err != nil {
			return nil, err
		}
	}
	for _, used := range run.UndeclaredFiles() {
		if info, err := os.Stat(used); err == nil && !info.IsDir() && reads.Within(recipe.Dir, used) && opens[nameOf(used)] == nil {
			contents.Undeclared = append(contents.Undeclared, used)
		}
	}
	slices.Sort(contents.Undeclared)
	contents.Undeclared = slices.Compact(contents.Undeclared)
	return contents, nil
}

func (c *Contents) add(name string, open func() (fs.File, error)) error {
	if err := checkName(name); err != nil {
		return err
	}
	file, err := open()
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	c.Files = append(c.Files, File{name, info, open})
	return err
}

// checkName refuses a path that leads out of the unpacked folder, or into one whose content a program would act on.
func checkName(name string) error {
	for step := range strings.SplitSeq(strings.ToLower(name), "/") {
		if step == ".git" || step == pipeline.DefaultCache {
			return fmt.Errorf("an archive may hold nothing of %s, as %q is", step, name)
		}
	}
	if _, err := filepath.Localize(name); err != nil {
		return fmt.Errorf("%q cannot be the path of a file in an archive", name)
	}
	return nil
}

// Write writes the archive. It returns the size of the results before they were compressed.
func (c *Contents) Write(ctx context.Context, w io.Writer) (resultBytes int64, err error) {
	archive := zip.NewWriter(w)
	compressor, _ := flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		compressor.Reset(w)
		return compressor, nil
	})
	objects := &zipWriter{archive: archive}
	manifest, _ := json.MarshalIndent(c.Manifest, "", "\t") // it holds only texts and numbers
	if _, err := objects.Put(ctx, manifestName, manifest); err != nil {
		return 0, err
	}
	for _, file := range c.Files {
		if err := errors.Join(ctx.Err(), file.writeTo(archive)); err != nil {
			return 0, err
		}
	}
	pushed, err := c.store.Push(ctx, objects, c.entries)
	if err != nil {
		return 0, err
	}
	return pushed.Bytes, archive.Close()
}

func (f File) writeTo(archive *zip.Writer) error {
	header := newHeader(path.Join(filesDir, f.Name))
	if f.IsDir() {
		header.Name += "/"
	}
	if f.IsDir() || f.Mode()&0o100 != 0 {
		header.SetMode(0o755 | f.Mode().Type())
	}
	w, err := archive.CreateHeader(header)
	if err != nil || f.IsDir() {
		return err
	}
	file, err := f.open()
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// newHeader gives every file the format's first day, so that an archive does not tell when its author worked.
func newHeader(name string) *zip.FileHeader {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(0o644)
	return header
}

// A zipWriter is an archive that is being written, as a remote that has nothing yet.
type zipWriter struct {
	mu      sync.Mutex
	archive *zip.Writer
}

func (z *zipWriter) Get(context.Context, string) (io.ReadCloser, error) { return nil, fs.ErrNotExist }

func (z *zipWriter) Put(_ context.Context, name string, data []byte) (written bool, err error) {
	z.mu.Lock()
	defer z.mu.Unlock()
	w, err := z.archive.CreateHeader(newHeader(name))
	if err == nil {
		_, err = w.Write(data)
	}
	return err == nil, err
}

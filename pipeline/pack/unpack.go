package pack

import (
	"archive/zip"
	"cmp"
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

	"golang.org/x/sync/errgroup"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// maxManifest leaves room for the keys of several million results.
const maxManifest = 256 << 20

// An Archive is an open archive whose names have been checked.
type Archive struct {
	Manifest
	// Files are the project's files and folders, by their paths in the unpacked folder.
	Files map[string]*zip.File

	objects zipReader
	io.Closer
}

// Open reads an archive's manifest and its list of files. The caller closes it.
func Open(file string) (*Archive, error) {
	reader, err := zip.OpenReader(file)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("%s is no archive of `ngpipe pack`, or only a part of one", file)
	} else if err != nil {
		return nil, err
	}
	a := &Archive{Files: map[string]*zip.File{}, objects: zipReader{}, Closer: reader}
	if err := cmp.Or(a.list(reader.File), a.readManifest()); err != nil {
		reader.Close()
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return a, nil
}

func (a *Archive) list(files []*zip.File) error {
	for _, file := range files {
		whole := strings.TrimSuffix(file.Name, "/")
		if err := checkName(whole); err != nil {
			return err
		}
		if file.Mode().Type()&^fs.ModeDir != 0 {
			return fmt.Errorf("%q is a link or a device, which an archive may not hold", file.Name)
		}
		if name, isProjects := strings.CutPrefix(whole, filesDir+"/"); isProjects {
			a.Files[name] = file
		} else {
			a.objects[whole] = file
		}
	}
	return nil
}

func (a *Archive) readManifest() error {
	if a.objects[manifestName] == nil {
		return fmt.Errorf("it has no %s, so `ngpipe pack` did not make it", manifestName)
	}
	text, err := a.objects[manifestName].Open()
	if err != nil {
		return err
	}
	defer text.Close()
	data, err := io.ReadAll(io.LimitReader(text, maxManifest))
	if err == nil {
		err = json.Unmarshal(data, &a.Manifest)
	}
	switch {
	case a.Format > Format:
		return fmt.Errorf("it has format %d, and this ngpipe reads format %d; use a later ngpipe", a.Format, Format)
	case err != nil:
		return fmt.Errorf("its %s is damaged: %w", manifestName, err)
	case a.Files[a.Recipe] == nil:
		return fmt.Errorf("it lacks its recipe %q", a.Recipe)
	}
	return checkName(a.Folder)
}

// Unpack writes the archive's files into a folder, and its results into a new cache beside the recipe. It runs nothing.
// If anything is in the way, or the archive proves damaged, it leaves the folder as it was.
func (a *Archive) Unpack(ctx context.Context, folder string) (err error) {
	tops := map[string]bool{topOf(a.cacheDir()): true}
	for name := range a.Files {
		tops[topOf(name)] = true
	}
	if err := checkVacant(folder, tops); err != nil {
		return err
	}
	if _, missing := os.Lstat(folder); missing != nil {
		defer os.Remove(folder) // which works only while it is empty
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	// A new folder has no links that could lead a write elsewhere.
	unfinished, err := os.MkdirTemp(folder, ".unpacking-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(unfinished)
	for name, file := range a.Files {
		if err := cmp.Or(ctx.Err(), extract(file, filepath.Join(unfinished, filepath.FromSlash(name)))); err != nil {
			return fmt.Errorf("unpacking %s: %w", name, err)
		}
	}
	if err := a.fillCache(ctx, filepath.Join(unfinished, filepath.FromSlash(a.cacheDir()))); err != nil {
		return fmt.Errorf("unpacking the results: %w", err)
	}
	if err := checkVacant(folder, tops); err != nil {
		return err
	}
	for top := range tops {
		if err := os.Rename(filepath.Join(unfinished, top), filepath.Join(folder, top)); err != nil {
			return err
		}
	}
	return nil
}

func (a *Archive) cacheDir() string { return path.Join(path.Dir(a.Recipe), pipeline.DefaultCache) }

func topOf(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}

// A TakenError is a path that unpacking would have to overwrite.
type TakenError string

func (e TakenError) Error() string {
	return string(e) + " is there already, so nothing was written; name a new folder"
}

func checkVacant(folder string, names map[string]bool) error {
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
			return TakenError(filepath.Join(folder, name))
		}
	}
	return nil
}

func extract(file *zip.File, target string) error {
	if file.Mode().IsDir() {
		return os.MkdirAll(target, 0o777)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	written, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666|file.Mode()&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(written, content)
	return cmp.Or(err, written.Close())
}

func (a *Archive) fillCache(ctx context.Context, dir string) error {
	c, err := cache.Open(dir, cache.Options{})
	if err != nil {
		return err
	}
	fetcher := cache.NewFetcher(c.Store, a.objects)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cache.RemoteRequests)
	for _, key := range a.Results {
		group.Go(func() error {
			entry, err := fetcher.Entry(ctx, key)
			if entry == nil {
				return cmp.Or(err, fmt.Errorf("the result %v is missing", key))
			}
			if err := fetcher.Parts(ctx, entry.Parts); err != nil {
				return err
			}
			return c.Add(key, entry, nil)
		})
	}
	return cmp.Or(group.Wait(), c.Close())
}

// A zipReader is an archive's files, as a remote that can only be read.
type zipReader map[string]*zip.File

func (z zipReader) Get(_ context.Context, name string) (io.ReadCloser, error) {
	if z[name] == nil {
		return nil, fs.ErrNotExist
	}
	return z[name].Open()
}

func (zipReader) Put(context.Context, string, []byte) (bool, error) {
	return false, errors.ErrUnsupported
}

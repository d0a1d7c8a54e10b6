package cache

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A Folder is a [Remote] in the folder of that path. It takes no lock, so any network disk will do.
type Folder string

func (f Folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// Get implements [Remote].
func (f Folder) Get(_ context.Context, name string) (io.ReadCloser, error) {
	file, err := os.Open(f.path(name))
	if errors.Is(err, fs.ErrNotExist) && !exists(string(f)) {
		return nil, fmt.Errorf("there is no folder %s", f)
	}
	return file, err
}

// Put implements [Remote]. It does not wait for the disk: an object that a loss of power spoils fails its check.
func (f Folder) Put(_ context.Context, name string, data []byte) (written bool, err error) {
	path := f.path(name)
	if there, err := os.ReadFile(path); err == nil && bytes.Equal(there, data) {
		return false, nil
	}
	unfinished := path + "." + rand.Text() + ".tmp"
	err = os.WriteFile(unfinished, data, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return false, err
		}
		err = os.WriteFile(unfinished, data, 0o666)
	}
	if err == nil {
		err = os.Rename(unfinished, path)
	}
	if err != nil {
		os.Remove(unfinished)
	}
	return err == nil, err
}

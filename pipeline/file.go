package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ngpipe/ngpipe/cache"
)

// errChanged says that a file is no longer the one in the node's key.
var errChanged = errors.New("changed while it was being read")

// A NamedFile is a file that a stage declared in its Check.
type NamedFile struct {
	// Key and Name are the recipe key that names it, and its path as written there.
	Key, Name string
	// Path is absolute, or "" for a file of a built-in recipe, which is held in Content.
	Path       string `json:",omitempty"`
	Content    []byte `json:",omitempty"`
	Executable bool   `json:",omitempty"`
	cache.Fingerprint
}

// A File is an open file that a recipe names. If it proves to have been edited since the node's
// key was made, the node's work is thrown away and done again under the new key.
type File struct {
	*io.SectionReader
	named  NamedFile
	file   *os.File
	opened cache.Stamp
	err    error
}

// Open opens a file that Check declared with the same arguments. Closing it is optional.
func (n *Node) Open(key, path string) (*File, error) {
	if n.declared == nil {
		n.declared = make(map[[2]string]int, len(n.task.Files))
		for i, file := range n.task.Files {
			n.declared[[2]string{file.Key, file.Name}] = i
		}
	}
	i, found := n.declared[[2]string{key, path}]
	if !found {
		return nil, fmt.Errorf("the kind's Check did not declare the file %q of the key %q", path, key)
	}
	f := &File{named: n.task.Files[i]}
	if content := f.named.Content; f.named.Path == "" {
		f.SectionReader = io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
		return f, nil
	}
	f.opened = cache.StampOf(f.named.Path)
	file, err := os.Open(f.named.Path)
	if err != nil {
		return nil, err
	}
	f.file, n.files = file, append(n.files, f)
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > largeBytes {
		collectSooner()
	}
	f.SectionReader = io.NewSectionReader(file, 0, info.Size())
	return f, nil
}

// Files lists the files that Check declared for a key, with their paths as written.
func (n *Node) Files(key string) (paths []string) {
	for _, file := range n.task.Files {
		if file.Key == key {
			paths = append(paths, file.Name)
		}
	}
	return paths
}

// Executable reports whether the file may be run.
func (f *File) Executable() bool { return f.named.Executable }

// Close closes the file, after which it may be edited without disturbing the node.
func (f *File) Close() error {
	if f.file == nil {
		return f.err
	}
	f.file.Close()
	f.file = nil
	now, err := f.named.Refresh(f.named.Path)
	if err != nil || now.Hash != f.named.Hash || cache.StampOf(f.named.Path) != f.opened {
		f.err = fmt.Errorf("%s %w", f.named.Name, errChanged)
	}
	return f.err
}

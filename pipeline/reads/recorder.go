// Package reads keeps track of the files that a program used without declaring them, as a compiler cache does of headers.
//
// A [Recorder] notes each path while the program runs. A [Checker] turns that [Trace] into a list of paths and their
// states, which is stored with the result, and later says whether the list still holds.
package reads

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

// A Use is what a program did with a path. Uses combine as bits.
type Use uint8

// The uses.
const (
	// Probed is asking whether something is there, or for its size and times.
	Probed Use = 1 << iota
	// Opened is reading or running a file, or listing a folder.
	Opened
	// Written is trying to make, change or remove something.
	Written
	// The last two have a name in place of a path.
	programSearch
	librarySearch
)

// A Path is absolute. It survives JSON even if it is not UTF-8.
type Path string

func (p Path) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(p)), nil }

func (p *Path) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(string(text))
	*p = Path(path)
	return err
}

// An Access is a program's use of one path.
type Access struct {
	Path Path
	Use  Use
	// Found is what lay there when the program first came to it.
	Found Mark
}

// A Trace is what one run of a program used.
type Trace struct {
	// Project is the recipe's folder, and Host the machine that ran the program.
	Project, Host string
	Started       time.Time
	Accesses      []Access
}

// A Mark tells, without reading a file, whether it was edited or replaced. It leaves out the
// change time, which a program also moves by linking to a file or setting its mode.
type Mark struct {
	Type           fs.FileMode // 0 for a file, fs.ModeDir, or fs.ModeIrregular for all else
	Exists         bool
	Link           string `json:",omitempty"`
	Inode          uint64
	Size, Modified int64
	Listing        string `json:",omitempty"` // of a folder that was opened
}

func markOf(path string, use Use) (m Mark) {
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		m.Link, _ = os.Readlink(path) // if it has gone, so has what it led to
		info, err = os.Stat(path)
	}
	m.Exists = err == nil
	switch {
	case !m.Exists:
	case info.IsDir():
		m.Type = fs.ModeDir
		if use&Opened != 0 {
			m.Listing = Listing(path)
		}
	case info.Mode().IsRegular():
		m.Inode, m.Size, m.Modified = cache.InodeOf(info), info.Size(), info.ModTime().UnixNano()
	default:
		m.Type = fs.ModeIrregular
	}
	return m
}

// Changed reports whether the path is no longer as the program found it.
func (a Access) Changed() bool { return markOf(string(a.Path), a.Use) != a.Found }

// A Recorder collects a program's accesses. The zero value is ready for use.
type Recorder struct{ accesses map[Path]*Access }

// Note records a use of a clean, absolute path. It must be called before that use.
func (r *Recorder) Note(path string, use Use) {
	switch known := r.accesses[Path(path)]; {
	case known != nil:
		if known.Found.Type == fs.ModeDir && use&^known.Use&Opened != 0 {
			known.Found.Listing = Listing(path)
		}
		known.Use |= use
	case !isIncidental(path):
		if r.accesses == nil {
			r.accesses = map[Path]*Access{}
		}
		r.accesses[Path(path)] = &Access{Path(path), use, markOf(path, use)}
	}
}

// Has reports whether a use of a path has been noted.
func (r *Recorder) Has(path string, use Use) bool {
	known := r.accesses[Path(path)]
	return known != nil && known.Use&use != 0
}

// Finish returns the accesses, sorted by path, without devices and what the program wrote itself.
func (r *Recorder) Finish() (accesses []Access) {
	own := map[string]bool{}
	for path, access := range r.accesses {
		if access.Use&Written != 0 && access.changedItself() {
			own[string(path)] = true
		}
	}
	filled := map[string]bool{}
	for path := range own {
		filled[filepath.Dir(path)] = true
	}
	for path, access := range r.accesses {
		if access.Use == Written || access.Found.Type == fs.ModeIrregular || len(own) > 0 && liesIn(own, string(path)) {
			continue
		}
		if filled[string(path)] {
			access.Found = markOf(string(path), access.Use)
		}
		access.Use &^= Written
		accesses = append(accesses, *access)
	}
	slices.SortFunc(accesses, func(a, b Access) int { return cmp.Compare(a.Path, b.Path) })
	return accesses
}

// changedItself is Changed without regard to what a folder holds.
func (a Access) changedItself() bool {
	a.Use, a.Found.Listing = Probed, ""
	return a.Changed()
}

func liesIn(paths map[string]bool, path string) bool {
	for !paths[path] {
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		path = parent
	}
	return true
}

// Within reports whether a clean path is a folder or lies below it.
func Within(folder, path string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(folder, string(filepath.Separator)))
	return found && (rest == "" || rest[0] == filepath.Separator)
}

package reads

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
)

const (
	// hashBytes is how much of a SHA-256 a state keeps. It is compared only with another of the same path.
	hashBytes = 16
	// largestProbed is the size up to which a file counts by its content though it was only probed. Python does no more
	// than probe a source that it has compiled, but `ls -l` on a folder of data must not have all of that hashed.
	largestProbed = 4 << 20
	// largestHashed is the size above which a file counts by its times. It takes about three seconds to hash, and the
	// program may have wanted just a little of it.
	largestHashed = 4 << 30

	loaderCache = "/etc/ld.so.cache"
)

// The states that are no file's or folder's.
const (
	absent = "absent"
	// unsteady is the state of what changed while the program ran. Nothing is ever found in it.
	unsteady = "unsteady"
)

// A probe is a question about a path. Its answer is a state: a short text that is the same wherever the content is.
type probe struct {
	use  Use
	path string
}

func (c *Checker) stateOf(p probe, m Mark) string {
	state := absent
	switch {
	case !m.Exists:
	case m.Type == fs.ModeDir:
		state = "folder " + m.Listing
	case m.Type == fs.ModeIrregular:
		state = "device"
	case p.use == Probed && m.Size > largestProbed:
		state = fmt.Sprint("size ", m.Size)
	case m.Size > largestHashed:
		state = fmt.Sprint("size ", m.Size, m.Modified, cache.StampOf(p.path).Changed)
	default:
		state = c.contentOf(p.path)
	}
	if m.Link != "" { // the program may have followed the link itself, and gone on from there
		state += " to " + m.Link
	}
	return state
}

func (c *Checker) contentOf(path string) string {
	found, err := c.cache.Fingerprint(path)
	if err != nil {
		return "unreadable"
	}
	if IsProgram(path) {
		return "program " + hex.EncodeToString(found.Hash[:hashBytes])
	}
	return "file " + hex.EncodeToString(found.Hash[:hashBytes])
}

// IsProgram reports whether a path is a file that can be run.
func IsProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// current answers a probe as things are now.
func (c *Checker) current(p probe) string {
	state, known := c.states[p]
	if known {
		return state
	}
	switch p.use {
	case programSearch:
		state = search("PATH", p.path, IsProgram)
	case librarySearch:
		state = cmp.Or(search("LD_LIBRARY_PATH", p.path, exists), c.installedLibraries(p.path))
	default:
		state = c.stateOf(p, markOf(p.path, p.use))
	}
	c.states[p] = state
	return state
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// searchPath lists the folders in a variable, but for relative ones, which lie in the program's own folder.
func searchPath(variable string) (folders []string) {
	for _, folder := range filepath.SplitList(os.Getenv(variable)) {
		if filepath.IsAbs(folder) {
			folders = append(folders, filepath.Clean(folder))
		}
	}
	return folders
}

func search(variable, name string, fits func(path string) bool) string {
	for _, folder := range searchPath(variable) {
		if path := filepath.Join(folder, name); fits(path) {
			return path
		}
	}
	return ""
}

// installedLibraries gives the paths that the loader's cache has for a name. They stand there as C strings.
func (c *Checker) installedLibraries(name string) string {
	var paths []string
	ending := []byte("/" + name + "\x00")
	for text := c.loaderCache(); ; {
		before, after, found := bytes.Cut(text, ending)
		if !found {
			return strings.Join(paths, " ")
		}
		paths = append(paths, string(before[bytes.LastIndexByte(before, 0)+1:])+"/"+name)
		text = after
	}
}

// searchesOf gives the searches that an access may have been a step of. PATH and LD_LIBRARY_PATH are no part
// of a key, so that a result outlives any change to them that leads to the same files.
func (c *Checker) searchesOf(path string) (searches []probe) {
	name := filepath.Base(path)
	if len(c.programFolders) > 0 && filepath.Dir(path) == c.programFolders[0] { // where every search begins
		searches = append(searches, probe{programSearch, name})
	}
	if strings.HasPrefix(name, "lib") && strings.Contains(name, ".so") {
		searches = append(searches, probe{librarySearch, name})
	}
	return searches
}

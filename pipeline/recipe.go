package pipeline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
	"github.com/ngpipe/ngpipe/pipeline/reads"
)

const (
	// DefaultCache is the name of the cache's folder beside a recipe.
	DefaultCache = reads.CacheDir
	// LedgersDir lies among a recipe's files for people, and holds for each stage the record of what was written.
	LedgersDir = reads.LedgersDir
)

// maxTextBytes bounds a recipe and a script.
const maxTextBytes = 16 << 20

// A Recipe is the text of a recipe, and where it came from.
type Recipe struct {
	// Name is its file's name without the extension.
	Name string
	// File is its path as the user gave it, which errors name.
	File string
	// Dir is the absolute folder that holds it, or the current folder for a built-in recipe.
	Dir  string
	Text string
	// Included are, in a plan's recipe, those that it takes in, each after those that it includes itself.
	Included []*Recipe

	builtIn    fs.FS
	includedAs string
	// fixed says that an absolute path has led to it.
	fixed bool
	// reached holds each path that a plan has resolved, and whether that went by relative paths alone.
	reached map[string]bool
}

// LoadRecipe reads a recipe from a file.
func LoadRecipe(file string) (*Recipe, error) {
	text, err := readText(os.Open(file))
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(file))
	name := filepath.Base(file)
	if stem := strings.TrimSuffix(name, filepath.Ext(name)); strings.Trim(stem, ".") != "" {
		name = stem
	}
	return &Recipe{Name: name, File: file, Dir: dir, Text: text}, err
}

// BuiltInRecipe reads NAME.toml from files, in which the paths that it names then lie too.
func BuiltInRecipe(name string, files fs.FS) (*Recipe, error) {
	text, err := readText(files.Open(name + ".toml"))
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	return &Recipe{Name: name, File: name + ".toml", Dir: dir, Text: text, builtIn: files}, err
}

// IsBuiltIn reports whether the recipe lies in the binary.
func (r *Recipe) IsBuiltIn() bool { return r.builtIn != nil }

// Path is the absolute path of the recipe's file. A built-in recipe has none there.
func (r *Recipe) Path() string { return filepath.Join(r.Dir, filepath.Base(r.File)) }

// readText reads and closes a file, so that its byte-order mark and its sort of line end make no difference.
func readText(file fs.File, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), maxTextBytes+1))
	if len(data) > maxTextBytes {
		return "", fmt.Errorf("a recipe or a script may have at most %d MiB", maxTextBytes>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// embedded reports whether a path written at a place lies among a built-in recipe's files.
func (r *Recipe) embedded(at tree.Pos) bool { return r.builtIn != nil && !at.IsFlag() }

// isRooted reports whether a path means the same wherever it is written.
func isRooted(name string) bool { return filepath.IsAbs(name) || strings.HasPrefix(name, "~/") }

// resolve makes absolute a path that is written at a place, and notes that it was reached.
func (r *Recipe) resolve(at tree.Pos, name string) string {
	path := r.absolute(at, name)
	movable := !isRooted(name) && (at.IsFlag() || !r.fixed)
	r.reached[path] = r.reached[path] || movable
	if movable && at.IsFlag() {
		r.reached[r.absolute(at, ".")] = true
	}
	return path
}

func (r *Recipe) absolute(at tree.Pos, name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return filepath.Join(home, name[2:])
	}
	if !filepath.IsAbs(name) && !at.IsFlag() {
		return filepath.Join(r.Dir, name)
	}
	absolute, _ := filepath.Abs(name) // the current folder was found when the recipe was loaded
	return absolute
}

// namedFile finds a file whose path is written at a place. It leaves hashing it until a key needs that.
func (r *Recipe) namedFile(at tree.Pos, name string) (named NamedFile, err error) {
	named.Name = name
	if r.embedded(at) {
		if named.Content, err = fs.ReadFile(r.builtIn, path.Clean(name)); err == nil {
			return named, nil
		}
	}
	named.Path = r.resolve(at, name)
	info, err := os.Stat(named.Path)
	switch {
	case name == "":
		err = errors.New("the path is empty")
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(name, "*?"):
		err = fmt.Errorf("there is no file %s, and patterns are not expanded", named.Path)
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("there is no file %s%s", named.Path, nearestFile(named.Path))
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s is a folder, not a file", named.Path)
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a plain file, so it cannot be read twice; save it to one first", named.Path)
	default:
		named.Executable = info.Mode()&0o100 != 0
	}
	return named, err
}

func nearestFile(missing string) string {
	entries, _ := os.ReadDir(filepath.Dir(missing))
	var names []string
	for _, entry := range entries[:min(len(entries), 1000)] {
		names = append(names, entry.Name())
	}
	if advice := Suggest(filepath.Base(missing), names); strings.HasSuffix(advice, "?") {
		return advice
	}
	return ""
}

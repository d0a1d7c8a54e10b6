package pipeline

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
)

// A Registry is the kinds and the recipes that a binary knows.
type Registry struct {
	kinds   map[string]*Kind
	recipes map[string]fs.FS
	// isolates says that the binary can serve as its own child: see IsolateScripts.
	isolates bool
}

// NewRegistry checks kinds and indexes them by name.
func NewRegistry(kinds ...Kind) (*Registry, error) {
	r := &Registry{kinds: map[string]*Kind{}, recipes: map[string]fs.FS{}}
	for _, kind := range kinds {
		if r.kinds[kind.Name] != nil {
			return nil, fmt.Errorf("two kinds are named %q", kind.Name)
		}
		if kind.Name == "" || kind.New == nil {
			return nil, fmt.Errorf("the kind %q needs a Name and a New", kind.Name)
		}
		if t := reflect.TypeOf(kind.New()); t == nil || t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct {
			return nil, fmt.Errorf("the New of the kind %q must return a pointer to a struct", kind.Name)
		}
		for _, key := range kind.keyNames() {
			if slices.Contains(commonKeys, key) {
				return nil, fmt.Errorf("the kind %q cannot have the key %q, which every stage has", kind.Name, key)
			}
		}
		r.kinds[kind.Name] = &kind
	}
	return r, nil
}

// AddRecipe lets recipes include a built-in one by its name. Files are as for [BuiltInRecipe].
func (r *Registry) AddRecipe(name string, files fs.FS) { r.recipes[name] = files }

// Names lists the kinds, sorted.
func (r *Registry) Names() []string { return slices.Sorted(maps.Keys(r.kinds)) }

// Kind returns the kind of that name, or nil.
func (r *Registry) Kind(name string) *Kind { return r.kinds[name] }

func (k *Kind) keyNames() []string { return settings.Names(reflect.TypeOf(k.New()).Elem()) }

// version is what a key holds of the kind's code.
func (k *Kind) version(c *cache.Cache) (string, error) {
	if k.Version != 0 {
		return strconv.Itoa(k.Version) + Arithmetic, nil
	}
	return BuildID(c)
}

// build is found once, since the binary may be replaced on disk while it runs.
var build struct {
	once  sync.Once
	found cache.Fingerprint
	err   error
}

// BuildID identifies the running binary by its content, which the cache remembers.
func BuildID(c *cache.Cache) (string, error) {
	build.once.Do(func() {
		path := "/proc/self/exe"
		if runtime.GOOS != "linux" {
			path, build.err = os.Executable()
		}
		if build.err == nil {
			build.found, build.err = c.Fingerprint(path)
		}
	})
	return "build-" + build.found.Hash.String()[:24], build.err
}

// release is set by the release build.
var release string

// Version is the version of ngpipe.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/ngpipe/ngpipe" && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "development"
}

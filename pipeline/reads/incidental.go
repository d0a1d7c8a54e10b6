package reads

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file says which files are no input of any program.

// The names of ngpipe's own folders in a project.
const (
	CacheDir   = ".ngpipe"
	LedgersDir = ".written"
)

// litterNames are what version control, Python, notebooks and file managers leave in a folder.
var litterNames = []string{".git", CacheDir, "__pycache__", ".ipynb_checkpoints", ".DS_Store", "Thumbs.db", "desktop.ini"}

// litterPatterns are the backups, locks and swap files of editors and office programs, and the side files of macOS and NFS.
var litterPatterns = []string{"*~", "#*#", ".#*", ".*.sw[a-p]", ".*.kate-swp", ".~lock.*#", "~$*", "._*", ".nfs0*"}

// IsLitter reports whether a name in a folder was put there by a tool, and not by the user.
func IsLitter(name string) bool {
	if slices.Contains(litterNames, name) {
		return true
	}
	return strings.ContainsAny(name[:1]+name[len(name)-1:], ".#~") && slices.ContainsFunc(litterPatterns, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // the patterns are valid
		return matches
	})
}

// machineFiles name a machine, its users and its network, and change by themselves.
// What the loader's cache says of each library is covered by a librarySearch.
var machineFiles = []string{
	loaderCache, "/etc/hosts", "/etc/resolv.conf", "/etc/hostname", "/etc/machine-id", "/etc/mtab", "/etc/passwd", "/etc/group",
}

func isIncidental(path string) bool {
	return Within("/proc", path) || Within("/sys", path) || Within("/dev", path) && !strings.HasPrefix(path, "/dev/shm/") ||
		slices.Contains(machineFiles, path) ||
		strings.HasPrefix(path, "/tmp/hsperfdata_") || // each Java process looks at the counters of all others
		strings.Contains(path, "/__pycache__") // Python probes the source whenever it uses the compiled form
}

// IsIgnored reports whether a path is litter, or ngpipe's folder of results.
func IsIgnored(path string) bool {
	name := filepath.Base(path)
	return IsLitter(name) || name == "out" && holdsResults(path)
}

// Listing is a hash of the names in a folder that are not ignored.
func Listing(folder string) string {
	entries, _ := os.ReadDir(folder) // one that cannot be listed is as good as empty
	sum := sha256.New()
	for _, entry := range entries {
		name := entry.Name()
		if IsIgnored(filepath.Join(folder, name)) {
			continue
		}
		// Every Python process lists site-packages, where an upgrade renames PACKAGE-VERSION.dist-info.
		// A program that wants the version opens a file below that name.
		if ending := filepath.Ext(name); ending == ".dist-info" || ending == ".egg-info" {
			name, _, _ = strings.Cut(name, "-")
		}
		fmt.Fprintf(sum, "%s/%d/", name, entry.Type())
	}
	return hex.EncodeToString(sum.Sum(nil)[:hashBytes])
}

func holdsResults(folder string) bool {
	recipes, _ := os.ReadDir(folder)
	return slices.ContainsFunc(recipes, func(recipe os.DirEntry) bool {
		_, err := os.Lstat(filepath.Join(folder, recipe.Name(), LedgersDir))
		return err == nil
	})
}

package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A cache may lie in a folder that holds other things, as with `--cache .`, and may have several indexes. So it does not
// move in where one of its names is taken, and deletes only files whose names it can have given.

// SlurmDir is the name in a cache's folder that is set aside for the Slurm executor.
const SlurmDir = "slurm-1"

// ownNames are all that a cache makes in its folder.
var ownNames = []string{formatFile, indexFile, indexFile + damagedSuffix, indexFile + compactSuffix, blobsDir, checkpointsDir, historyDir, locksDir, scratchDir, SlurmDir}

var (
	blobName       = regexp.MustCompile(`^[0-9a-f]{2}/[0-9a-f]{62}$`)
	checkpointName = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// indexNotePrefix starts the name of a file in the history that gives the machine and the folder of an index that lies apart.
const indexNotePrefix = "index-"

// Owns reports whether a clean, absolute path is among the cache's own files.
func (c *Cache) Owns(path string) bool {
	for _, dir := range []string{c.dir, c.physicalDir()} {
		if below, found := strings.CutPrefix(path, dir+string(filepath.Separator)); found {
			top, _, _ := strings.Cut(below, string(filepath.Separator))
			return slices.Contains(ownNames, top)
		}
	}
	return false
}

// Exists reports whether the folder was a cache before it was opened.
func (c *Cache) Exists() bool { return c.existed }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// checkVacant refuses a folder in which a new cache would take over something.
func (c *Cache) checkVacant() error {
	for _, name := range ownNames {
		path := filepath.Join(c.dir, name)
		if name == historyDir && isEmptyDir(path) {
			continue // a cache makes it first, and then the log
		}
		if exists(path) && !c.hasLog() { // another process may be making the cache just now
			return fmt.Errorf("%s is not a cache, and has a %q of its own; name an empty folder", c.dir, name)
		}
	}
	return nil
}

func isEmptyDir(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

// hasLog reports whether the folder has a cache's log, which vouches for it if its mark is missing or damaged.
func (c *Cache) hasLog() bool {
	file, err := os.Open(c.logPath())
	if err != nil {
		return false
	}
	defer file.Close()
	var first [1]byte
	n, _ := file.Read(first[:])
	return n == 0 || first[0] == '\n'
}

// checkIndexDir refuses a folder for the index that holds somebody else's file of that name.
func (c *Cache) checkIndexDir() error {
	if c.indexDir != c.dir && exists(c.index.path) && !exists(c.index.lock.Path()) {
		return fmt.Errorf("%s has an %q that is not a cache's; name an empty folder with --index", c.indexDir, indexFile)
	}
	return nil
}

// indexNote tells this index from the cache's others. It is "" for the one in the cache's folder.
func (c *Cache) indexNote() string {
	if c.indexDir == c.dir {
		return ""
	}
	host, _ := os.Hostname() // without one, all machines count as the same
	return host + "\n" + c.indexDir
}

func (c *Cache) indexID() string { return HashOf([]byte(c.indexNote())).String()[:8] }

func (c *Cache) indexNotePath() string {
	return filepath.Join(c.dir, historyDir, indexNotePrefix+c.indexID())
}

func (c *Cache) noteIndex() error {
	if c.indexDir == c.dir || exists(c.indexNotePath()) {
		return nil
	}
	return c.WriteFile(c.indexNotePath(), []byte(c.indexNote()))
}

// otherIndexes lists the folders of the cache's other indexes. It fails if one may exist and cannot be read.
func (c *Cache) otherIndexes() (dirs []string, err error) {
	if c.indexDir != c.dir && exists(filepath.Join(c.dir, indexFile)) {
		dirs = append(dirs, c.dir)
	}
	entries, err := os.ReadDir(filepath.Join(c.dir, historyDir))
	here, _ := os.Hostname()
	for _, entry := range entries {
		path := filepath.Join(c.dir, historyDir, entry.Name())
		if !strings.HasPrefix(entry.Name(), indexNotePrefix) || path == c.indexNotePath() {
			continue
		}
		note, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		host, dir, _ := strings.Cut(string(note), "\n")
		if host != here {
			return nil, fmt.Errorf("the cache also has an index in %s on %s, whose results would be lost; if that is no longer in use, delete %s", dir, host, path)
		}
		if index, err := os.Stat(filepath.Join(dir, indexFile)); err == nil && !c.isOwnIndex(index) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

func (c *Cache) isOwnIndex(other fs.FileInfo) bool {
	own, err := os.Stat(c.index.path)
	return err == nil && os.SameFile(own, other)
}

// CheckIndex refuses upkeep through an index that is not there, as when the runs were given another.
func (c *Cache) CheckIndex() error {
	if exists(c.index.path) {
		return nil
	}
	others, err := c.otherIndexes()
	switch {
	case err != nil:
		return err
	case len(others) > 0:
		return fmt.Errorf("the cache's index is not in %s; add --index %s, as its runs did", c.indexDir, others[0])
	case exists(filepath.Join(c.dir, blobsDir)):
		return errors.New("the cache has results but no index in " + c.indexDir + "; add the --index that its runs had")
	}
	return nil
}

// Package cache stores the results of work under the hash of what went into it: a bbolt
// index of entries, and content-addressed files for their larger parts. Everything is
// checksummed, anything damaged is a miss, and any number of processes may share one cache.
package cache

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// Format is the version of the cache's layout and encodings.
const Format = 1

const (
	formatFile     = "format"
	indexFile      = "index.db"
	damagedSuffix  = ".damaged"
	compactSuffix  = ".compact"
	blobsDir       = "blobs"
	checkpointsDir = "checkpoints"
	historyDir     = "history"
	locksDir       = "locks"
	scratchDir     = "scratch"
)

// Options says how to open a cache.
type Options struct {
	// IndexDir is where the index and the locks lie, if not in the cache's folder.
	IndexDir string
	// ReadOnly opens a cache for look-ups alone. A missing one is then empty.
	ReadOnly bool
	// Warn is told of damage that the cache has got round.
	Warn func(message string)
}

// A Cache is an open cache. It is safe for concurrent use.
type Cache struct {
	*Store
	indexDir    string
	index       *index
	commits     *committer
	inUse       *flock.Flock // shared by runs, and exclusive for garbage collection
	claims      *os.File
	existed     bool
	physicalDir func() string
}

// Open opens the cache in dir, making it if need be.
func Open(dir string, options Options) (*Cache, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	c := &Cache{Store: NewStore(dir, filepath.Join(dir, scratchDir))}
	c.indexDir, err = filepath.Abs(cmp.Or(options.IndexDir, dir))
	if err != nil {
		return nil, err
	}
	c.scratchPrefix += c.indexID() + "-"
	c.physicalDir = sync.OnceValue(func() string {
		resolved, _ := filepath.EvalSymlinks(dir)
		return cmp.Or(resolved, dir)
	})
	c.readOnly = options.ReadOnly
	c.index = newIndex(c.indexDir, options.ReadOnly, options.Warn)
	c.commits = &committer{index: c.index}
	c.inUse = newLock(c.indexDir, "in-use", options.ReadOnly)
	marked, err := c.checkFormat()
	if err == nil && !marked {
		err = c.checkVacant()
	}
	if err := cmp.Or(err, c.checkIndexDir()); err != nil {
		return nil, err
	}
	c.existed = marked || c.hasLog()
	if options.ReadOnly {
		c.inUse.RLock() // a cache that no run has opened has no lock
		return c, nil
	}
	if err := c.prepare(marked); err != nil {
		c.Close()
		return nil, fmt.Errorf("opening the cache in %s: %w", dir, err)
	}
	return c, nil
}

// checkFormat reports whether the folder is marked with this format. It refuses a later format.
func (c *Cache) checkFormat() (marked bool, err error) {
	text, err := os.ReadFile(filepath.Join(c.dir, formatFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	// The number stands twice, so that a damaged mark is not taken for a later format.
	first, second, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	if format, err := strconv.Atoi(first); err == nil && first == second && format > Format {
		return false, fmt.Errorf("the cache in %s has format %d, and this ngpipe reads format %d; use a later ngpipe or another cache", c.dir, format, Format)
	}
	return first == second && first == strconv.Itoa(Format), nil
}

func (c *Cache) prepare(marked bool) error {
	if os.Mkdir(c.dir, 0o777) == nil {
		os.WriteFile(filepath.Join(c.dir, ".gitignore"), []byte("*\n"), 0o666) // a courtesy
	}
	if err := os.MkdirAll(filepath.Join(c.dir, historyDir), 0o777); err != nil {
		return err
	}
	if !marked { // the log comes first, and vouches for a folder whose mark is missing or damaged
		if err := c.AppendLog(nil); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Join(c.indexDir, locksDir), 0o777); err != nil {
		return err
	}
	if alone, _ := c.inUse.TryLock(); alone {
		c.clearScratch()
		c.inUse.Unlock()
	}
	if err := c.inUse.RLock(); err != nil {
		return fmt.Errorf("%w (if this file system cannot lock, keep the index on a local disk with --index DIR)", err)
	}
	err := os.MkdirAll(c.scratch, 0o777)
	if err == nil && !marked {
		err = c.WriteFile(filepath.Join(c.dir, formatFile), fmt.Appendf(nil, "%d %[1]d\n", Format))
	}
	if err == nil {
		err = c.noteIndex()
	}
	if err == nil {
		c.claims, err = os.OpenFile(filepath.Join(c.indexDir, locksDir, "claims"), os.O_CREATE|os.O_RDWR, 0o666)
	}
	return err
}

// clearScratch removes what killed processes with the same index left. What will not go does no harm.
func (c *Cache) clearScratch() {
	left, _ := os.ReadDir(c.scratch)
	removeEntries(c.scratch, slices.DeleteFunc(left, func(entry os.DirEntry) bool { return !strings.HasPrefix(entry.Name(), c.scratchPrefix) }))
}

// Close commits what is queued and gives up all locks.
func (c *Cache) Close() error {
	err := c.Flush()
	c.index.release(nil)
	c.spares.drop()
	if c.claims != nil {
		c.claims.Close()
	}
	return errors.Join(err, c.inUse.Unlock())
}

// Flush returns once all that was added is on disk.
func (c *Cache) Flush() error { return c.commits.flush() }

func entryRecord(key Key) record { return record{entriesBucket, string(key[:])} }

// Lookup returns the entry under key, or nil if it or any of its parts is missing.
func (c *Cache) Lookup(key Key) (*Entry, error) {
	entry, err := c.Peek(key)
	if entry == nil || !c.Has(entry.Parts) {
		return nil, err
	}
	return entry, nil
}

// Peek is Lookup without the check that the entry's parts are there.
func (c *Cache) Peek(key Key) (*Entry, error) {
	data, err := c.commits.get(entryRecord(key))
	if data == nil {
		return nil, err
	}
	return decodeEntry(data), nil
}

// Claim takes the right to do the work under key, unless another process has it. The
// system takes it back if this process dies. Add or Release gives it up.
func (c *Cache) Claim(key Key) (bool, error) { return lockByte(c.claims, claimOffset(key)) }

// Release gives up a claim.
func (c *Cache) Release(key Key) { unlockByte(c.claims, claimOffset(key)) }

func claimOffset(key Key) int64 { return int64(binary.LittleEndian.Uint64(key[:]) >> 2) }

// Add stores an entry whose parts are in the store. Once it is on disk, its claim is released and done, if any, is called.
func (c *Cache) Add(key Key, entry *Entry, done func()) error {
	return c.commits.put(entryRecord(key), entry.encode(), func(committed bool) {
		c.Release(key)
		if committed && done != nil {
			done()
		}
	})
}

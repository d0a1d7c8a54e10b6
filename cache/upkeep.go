package cache

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"
)

// checkpointLife is how long Collect spares the checkpoint of work that nobody has resumed.
const checkpointLife = 7 * 24 * time.Hour

// Usage counts files and their bytes.
type Usage struct {
	Files int
	Bytes int64
}

// Stats says what a cache holds.
type Stats struct {
	Entries                            int
	Index, Blobs, Checkpoints, History Usage
}

// Bytes is the size of the whole cache.
func (s Stats) Bytes() int64 {
	return s.Index.Bytes + s.Blobs.Bytes + s.Checkpoints.Bytes + s.History.Bytes
}

// Stats measures the cache.
func (c *Cache) Stats() (stats Stats, err error) {
	err = c.index.each(entriesBucket, func(_, _ []byte) { stats.Entries++ })
	for path, usage := range map[string]*Usage{
		c.index.path:                         &stats.Index,
		filepath.Join(c.dir, blobsDir):       &stats.Blobs,
		filepath.Join(c.dir, checkpointsDir): &stats.Checkpoints,
		filepath.Join(c.dir, historyDir):     &stats.History,
	} {
		err = errors.Join(err, eachFile(path, func(_ string, info fs.FileInfo) error {
			usage.Files++
			usage.Bytes += info.Size()
			return nil
		}))
	}
	return stats, err
}

func eachFile(root string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || info.IsDir() {
			return err
		}
		return visit(path, info)
	})
}

// Verify reads every entry and blob, and drops the damaged entries. It returns how many it read and dropped.
func (c *Cache) Verify() (entries, dropped int, err error) {
	drop, users := map[record][]byte{}, map[Hash][]record{}
	err = c.index.each(entriesBucket, func(key, value []byte) {
		entries++
		r := record{entriesBucket, string(key)}
		if value == nil {
			drop[r] = nil
			return
		}
		for _, hash := range fileHashes(value) {
			users[hash] = append(users[hash], r)
		}
	})
	if err != nil {
		return 0, 0, err
	}
	for hash, records := range users {
		if err := c.Copy(io.Discard, Blob{Hash: hash, Size: InlineLimit + 1}); errors.Is(err, ErrDamaged) {
			for _, r := range records {
				drop[r] = nil
			}
		} else if err != nil {
			return 0, 0, err
		}
	}
	return entries, len(drop), c.index.write(drop)
}

// fileHashes lists the blob files that an encoded entry names.
func fileHashes(encoded []byte) (hashes []Hash) {
	for _, part := range decodeEntry(encoded).Parts {
		if part.InFile() {
			hashes = append(hashes, part.Hash)
		}
	}
	return hashes
}

// Collect removes the entries that live does not list, the blobs that no entry of any index then names, and
// old checkpoints. It keeps the history. It refuses while another process uses the cache, and
// calls live only once it is alone. Only Stats and Close may follow it.
func (c *Cache) Collect(live func() (map[Key]bool, error)) error {
	c.inUse.Unlock()
	if err := lockAlone(c.inUse); err != nil {
		return err
	}
	others, err := c.otherIndexes()
	if err != nil {
		return err
	}
	drop, needed := map[record][]byte{}, map[string]bool{}
	for _, dir := range others {
		inUse := newLock(dir, "in-use", false)
		defer inUse.Unlock()
		if err := cmp.Or(lockAlone(inUse), c.markNeeded(dir, needed)); err != nil {
			return err
		}
	}
	keep, err := live()
	if err != nil {
		return err
	}
	for _, bucket := range []string{entriesBucket, outlinesBucket} {
		err = c.index.each(bucket, func(key, value []byte) {
			if value == nil || !keep[Key(key)] {
				drop[record{bucket, string(key)}] = nil
				return
			}
			for _, hash := range fileHashes(value) {
				needed[c.blobPath(hash)] = true
			}
		})
		if err != nil {
			return err
		}
	}
	// Files go first: on a full disk that makes room for the index's transaction.
	os.Remove(c.index.path + damagedSuffix)
	err = errors.Join(
		removeFiles(filepath.Join(c.dir, blobsDir), blobName, func(path string, _ fs.FileInfo) bool { return !needed[path] }),
		removeFiles(filepath.Join(c.dir, checkpointsDir), checkpointName, func(_ string, info fs.FileInfo) bool {
			return time.Since(info.ModTime()) > checkpointLife
		}),
		c.index.write(drop))
	if err != nil {
		return err
	}
	return c.compact()
}

func lockAlone(inUse *flock.Flock) error {
	alone, err := inUse.TryLock()
	if err == nil && !alone {
		return errors.New("another ngpipe is using the cache; collect when it has finished")
	}
	return err
}

// markNeeded adds the paths of the blobs that the index in another folder names.
func (c *Cache) markNeeded(indexDir string, needed map[string]bool) error {
	other := newIndex(indexDir, true, c.index.warn)
	defer other.release(nil)
	return other.each(entriesBucket, func(_, value []byte) {
		if value != nil {
			for _, hash := range fileHashes(value) {
				needed[c.blobPath(hash)] = true
			}
		}
	})
}

func removeFiles(root string, ownName *regexp.Regexp, unwanted func(path string, info fs.FileInfo) bool) error {
	return eachFile(root, func(path string, info fs.FileInfo) error {
		if ownName.MatchString(filepath.ToSlash(path[min(len(root)+1, len(path)):])) && unwanted(path, info) {
			return os.Remove(path)
		}
		return nil
	})
}

// compact rewrites the index, since a bbolt file never shrinks by itself.
func (c *Cache) compact() error {
	path := c.index.path + compactSuffix
	os.Remove(path)
	defer os.Remove(path)
	fresh, err := bolt.Open(path, 0o666, &bolt.Options{})
	if err != nil {
		return err
	}
	fresh.AllocSize = 1 << 16
	err = c.index.use(func(db *bolt.DB) error { return bolt.Compact(fresh, db, 64<<20) })
	if err := errors.Join(err, fresh.Close()); err != nil {
		return err
	}
	c.index.release(nil)
	return os.Rename(path, c.index.path)
}

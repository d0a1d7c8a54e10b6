package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"
)

const (
	// lease is how long the index stays open if it is idle or another process waits. An open bbolt file locks out all others.
	lease = 25 * time.Millisecond
	// longWait is how long to wait for the index before saying so.
	longWait = 5 * time.Second
)

const (
	entriesBucket  = "entries"
	outlinesBucket = "outlines"
	stampsBucket   = "stamps"
)

// A record names one value of the index.
type record struct{ bucket, key string }

// damage is an error that shows the index file to be unusable.
type damage struct{ error }

// index is a bbolt file of checksummed values, opened on demand and for a short time.
type index struct {
	path     string
	readOnly bool
	warn     func(string)
	// A process queues at the turnstile before it takes the lock, so that the
	// holder cannot take the lock again and again. bbolt's own lock only polls.
	turnstile, lock *flock.Flock

	mu       sync.RWMutex // held for reading while db is in use
	db       *bolt.DB
	file     *os.File
	reader   *reader     // of db
	used     atomic.Bool // since the lease was last renewed
	unusable bool        // read-only and missing or damaged: every look-up misses
}

func newIndex(dir string, readOnly bool, warn func(string)) *index {
	return &index{
		path: filepath.Join(dir, indexFile), readOnly: readOnly, warn: warn,
		turnstile: newLock(dir, "turnstile", readOnly), lock: newLock(dir, "index", readOnly),
	}
}

func newLock(dir, name string, readOnly bool) *flock.Flock {
	flag := os.O_CREATE | os.O_RDWR
	if readOnly {
		flag = os.O_RDONLY
	}
	return flock.New(filepath.Join(dir, locksDir, name), flock.SetFlag(flag), flock.SetPermissions(0o666))
}

// use calls work with the open index. If that proves damaged, it is set aside and work is called again.
func (x *index) use(work func(*bolt.DB) error) error {
	for damaged := 0; ; {
		x.mu.RLock()
		db, unusable := x.db, x.unusable
		var err error
		if db != nil {
			x.used.Store(true)
			err = guard(func() error { return work(db) })
		}
		x.mu.RUnlock()
		switch {
		case unusable:
			return nil
		case db == nil:
			if err := x.open(); err != nil {
				return fmt.Errorf("opening the cache's index: %w", err)
			}
		case errors.As(err, &damage{}) && damaged < 2:
			damaged++
			x.abandon(db, err)
		default:
			return err
		}
	}
}

// guard turns the panic or memory fault that bbolt raises on a damaged file into an error.
func guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damage{fmt.Errorf("%v", cause)}
		}
	}()
	return work()
}

func (x *index) open() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db != nil || x.unusable {
		return nil
	}
	if err := x.takeTurn(); err != nil {
		return err
	}
	err := x.openFile()
	var errno syscall.Errno
	switch {
	case x.readOnly && errors.Is(err, fs.ErrNotExist):
		x.unusable, err = true, nil
	case err != nil && (x.readOnly && x.file != nil || !errors.As(err, &errno)):
		if err = x.setAside(err); err == nil && !x.readOnly {
			err = x.openFile()
		}
	}
	if db := x.db; db != nil {
		time.AfterFunc(lease, func() { x.renew(db) })
		return nil
	}
	return errors.Join(err, x.lock.Unlock())
}

// renew keeps db open while it is in use and wanted by no other process, since mapping a large file again is slow.
func (x *index) renew(db *bolt.DB) {
	x.mu.RLock()
	free := false
	if try := x.turnstile.TryLock; x.db == db && x.used.Swap(false) {
		if x.readOnly {
			try = x.turnstile.TryRLock
		}
		free, _ = try()
		x.turnstile.Unlock()
	}
	x.mu.RUnlock()
	if free {
		time.AfterFunc(lease, func() { x.renew(db) })
	} else {
		x.release(db)
	}
}

func (x *index) takeTurn() error {
	defer time.AfterFunc(longWait, func() { x.warn("waiting for another ngpipe that holds the cache's index; is one suspended?") }).Stop()
	if x.readOnly {
		// Without lock files no writer has been here, and bbolt's own lock is enough.
		x.turnstile.RLock()
		x.lock.RLock()
		return x.turnstile.Unlock()
	}
	if err := x.turnstile.Lock(); err != nil {
		return err
	}
	return errors.Join(x.lock.Lock(), x.turnstile.Unlock())
}

func (x *index) openFile() error {
	options := &bolt.Options{ReadOnly: x.readOnly, NoStatistics: true, FreelistType: bolt.FreelistMapType}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (file *os.File, err error) {
		x.file, err = os.OpenFile(name, flag, mode)
		return x.file, err
	}
	return guard(func() (err error) {
		x.reader = &reader{}
		x.db, err = bolt.Open(x.path, 0o666, options)
		return err
	})
}

// abandon gives up db, which proved damaged in use, unless its lease ended meanwhile.
func (x *index) abandon(db *bolt.DB, cause error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db == db {
		x.setAside(cause) // if this fails, the next use meets the damage again and reports it
		x.lock.Unlock()
	}
}

func (x *index) setAside(cause error) error {
	x.file.Close() // DB.Close could wait for a lock that the panic left held
	x.db = nil
	if x.readOnly {
		x.unusable = true
		x.warn(fmt.Sprintf("the cache's index is damaged (%v); the next run will set it aside", cause))
		return nil
	}
	aside := x.path + damagedSuffix
	x.warn(fmt.Sprintf("the cache's index was damaged (%v) and is set aside as %s; results will be computed again", cause, aside))
	return os.Rename(x.path, aside)
}

// release closes db if it is still the open one. With nil, it closes whichever is open.
func (x *index) release(db *bolt.DB) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db != nil && (db == nil || db == x.db) {
		x.reader.end()
		x.db.Close() // every transaction was synced when it committed
		x.db = nil
		x.lock.Unlock()
	}
}

// get returns a value, or nil if it is absent or damaged.
func (x *index) get(r record) (value []byte, err error) {
	err = x.use(func(db *bolt.DB) (err error) {
		value, err = x.reader.get(db, r.bucket, []byte(r.key))
		return err
	})
	return value, err
}

// each visits the values of a bucket, a damaged one as nil. They are valid only during the visit.
func (x *index) each(name string, visit func(key, value []byte)) error {
	return x.use(func(db *bolt.DB) error {
		return db.View(func(tx *bolt.Tx) error {
			bucket := tx.Bucket([]byte(name))
			if bucket == nil {
				return nil
			}
			return bucket.ForEach(func(key, sealed []byte) error {
				visit(key, unseal(key, sealed))
				return nil
			})
		})
	})
}

// write stores values in one transaction. A nil value deletes its record.
func (x *index) write(values map[record][]byte) error {
	return x.use(func(db *bolt.DB) error {
		defer x.reader.giveWay()()
		return db.Update(func(tx *bolt.Tx) error {
			for _, r := range sortedRecords(values) {
				bucket, err := tx.CreateBucketIfNotExists([]byte(r.bucket))
				if err != nil {
					return damage{err}
				}
				if key, value := []byte(r.key), values[r]; value == nil {
					err = bucket.Delete(key)
				} else {
					err = bucket.Put(key, seal(key, value))
				}
				if err != nil {
					return damage{err}
				}
			}
			return nil
		})
	})
}

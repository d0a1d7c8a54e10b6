package cache

import (
	"bytes"
	"sync"

	bolt "go.etcd.io/bbolt"
)

// A reader keeps one transaction open from look-up to look-up, since beginning one costs as much as the search.
type reader struct {
	mu      sync.Mutex
	tx      *bolt.Tx
	cursors map[string]*bolt.Cursor // by bucket
	// writers is how many writes are under way. None is kept open meanwhile, as a write may have to wait for it.
	writers int
}

func (r *reader) get(db *bolt.DB, bucket string, key []byte) (value []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tx == nil {
		if r.tx, err = db.Begin(false); err != nil {
			return nil, err
		}
		r.cursors = map[string]*bolt.Cursor{}
	}
	if r.writers > 0 {
		defer r.end()
	}
	if r.cursors[bucket] == nil {
		found := r.tx.Bucket([]byte(bucket))
		if found == nil {
			return nil, nil
		}
		r.cursors[bucket] = found.Cursor()
	}
	if found, sealed := r.cursors[bucket].Seek(key); bytes.Equal(found, key) {
		value = bytes.Clone(unseal(key, sealed))
	}
	return value, nil
}

func (r *reader) end() {
	if tx := r.tx; tx != nil {
		r.tx = nil
		tx.Rollback()
	}
}

// giveWay ends the transaction, and keeps no other open until resume is called.
func (r *reader) giveWay() (resume func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end()
	r.writers++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.writers--
	}
}

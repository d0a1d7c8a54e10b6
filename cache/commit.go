package cache

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// A synced transaction costs milliseconds, so writes are committed in groups.
const (
	commitDelay = 50 * time.Millisecond
	commitSize  = 1024
)

// committer queues writes to the index, and answers reads from the queue until they are committed.
type committer struct {
	index *index

	committing sync.Mutex
	mu         sync.Mutex
	queued     map[record][]byte
	writing    map[record][]byte
	after      []func(committed bool)
	timer      *time.Timer
	err        error
}

func (c *committer) get(r record) ([]byte, error) {
	c.mu.Lock()
	value, ok := c.queued[r]
	if !ok {
		value, ok = c.writing[r]
	}
	c.mu.Unlock()
	if ok {
		return value, nil
	}
	return c.index.get(r)
}

// put queues a value, and calls after once it is committed or lost. It returns the error of any earlier commit.
func (c *committer) put(r record, value []byte, after func(committed bool)) error {
	c.mu.Lock()
	if c.queued == nil {
		c.queued = map[record][]byte{}
		c.timer = time.AfterFunc(commitDelay, func() { c.flush() })
	}
	c.queued[r] = value
	if after != nil {
		c.after = append(c.after, after)
	}
	size, err := len(c.queued), c.err
	if size == commitSize {
		c.timer.Reset(0)
	}
	c.mu.Unlock()
	if size >= 2*commitSize {
		return c.flush()
	}
	return err
}

// flush commits the queue, and returns the first error of any commit.
func (c *committer) flush() error {
	c.committing.Lock()
	defer c.committing.Unlock()
	c.mu.Lock()
	values, after := c.queued, c.after
	c.writing, c.queued, c.after = values, nil, nil
	if values != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()

	var err error
	if values != nil {
		err = c.index.write(values)
	}
	for _, call := range after {
		call(err == nil)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writing = nil
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("writing the cache's index: %w", err)
	}
	return c.err
}

// sortedRecords orders the records as bbolt does, which makes a large transaction linear.
func sortedRecords(values map[record][]byte) []record {
	return slices.SortedFunc(maps.Keys(values), func(a, b record) int {
		return cmp.Or(cmp.Compare(a.bucket, b.bucket), cmp.Compare(a.key, b.key))
	})
}

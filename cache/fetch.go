package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A BadObjectError names an object of a remote that is damaged, or missing though an entry names it. The others may be sound.
type BadObjectError string

func (e BadObjectError) Error() string { return string(e) + " is missing or damaged" }

// A large part is fetched chunksAtOnce at a time, and largeAtOnce of them at a time, which bounds the memory that they take.
const (
	chunksAtOnce = 8
	largeAtOnce  = 2
)

// A Fetcher takes results from a remote into a store, and checks all that it takes. It is safe for concurrent use.
type Fetcher struct {
	store           *Store
	remote          Remote
	requests, large chan struct{} // hold a token for each that is under way
	pace            pace
	blobs           sync.Map // for each Hash, a func() error that fetches it once
}

// NewFetcher makes a fetcher. It makes no request.
func NewFetcher(store *Store, remote Remote) *Fetcher {
	return &Fetcher{store: store, remote: remote, requests: make(chan struct{}, RemoteRequests), large: make(chan struct{}, largeAtOnce)}
}

// Entry returns the remote's entry under a key, or nil if it has none.
func (f *Fetcher) Entry(ctx context.Context, key Key) (*Entry, error) {
	sealed, err := f.get(ctx, entryName(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entry := parseEntry(key, sealed)
	if entry == nil {
		return nil, BadObjectError(entryName(key))
	}
	return entry, nil
}

// Parts fetches those of some parts that the store lacks.
func (f *Fetcher) Parts(ctx context.Context, parts []Part) error {
	// One part's failure stops no other, since other entries may be waiting for it.
	var group errgroup.Group
	group.SetLimit(RemoteRequests)
	for _, part := range parts {
		if part.InFile() && !f.store.hasFile(part.Blob) {
			fetch, _ := f.blobs.LoadOrStore(part.Hash, sync.OnceValue(func() error { return f.fetchBlob(ctx, part.Blob) }))
			group.Go(fetch.(func() error))
		}
	}
	return group.Wait()
}

func (f *Fetcher) fetchBlob(ctx context.Context, blob Blob) error {
	if chunkCount(blob) > 1 {
		f.large <- struct{}{}
		defer func() { <-f.large }()
	}
	// Damaged content lands under its own hash, which no entry names, and is left to garbage collection.
	found, err := f.store.Put(func(w io.Writer) error { return f.copyChunks(ctx, w, blob) })
	if errors.Is(err, fs.ErrNotExist) || err == nil && (found.Hash != blob.Hash || found.Size != blob.Size) {
		return BadObjectError(objectName("parts", blob.Hash.String()) + ".*")
	}
	return err
}

func (f *Fetcher) copyChunks(ctx context.Context, w io.Writer, blob Blob) error {
	for first := int64(0); first < chunkCount(blob); first += chunksAtOnce {
		chunks := make([][]byte, min(chunksAtOnce, chunkCount(blob)-first))
		var group errgroup.Group
		for i := range chunks {
			group.Go(func() (err error) {
				chunks[i], err = f.get(ctx, chunkName(blob, first+int64(i)))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, chunk := range chunks {
			if _, err := w.Write(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// get reads an object, or gives up on a remote that is too slow. It does not wait for
// the request to end, since nothing can stop a read from a network disk that hangs.
func (f *Fetcher) get(ctx context.Context, name string) ([]byte, error) {
	f.requests <- struct{}{}
	defer func() { <-f.requests }()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var data bytes.Buffer
	done := make(chan error, 1)
	go func() { done <- retry(ctx, func() error { return f.read(ctx, name, &data) }) }()
	ticker := time.NewTicker(paceInterval)
	defer ticker.Stop()
	for prompt := true; ; prompt = false {
		select {
		case err := <-done:
			if prompt {
				f.pace.reset()
			}
			return data.Bytes(), err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-ticker.C:
			if err := f.pace.check(); err != nil {
				return nil, err
			}
		}
	}
}

func (f *Fetcher) read(ctx context.Context, name string, into *bytes.Buffer) error {
	object, err := f.remote.Get(ctx, name)
	if err != nil {
		return err
	}
	defer object.Close()
	into.Reset()
	if _, err := into.ReadFrom(io.TeeReader(io.LimitReader(object, maxObject), &f.pace)); err != nil {
		return TransientError{err}
	}
	return nil
}

// A remote is too slow once, for slowIntervals in a row, it has neither answered a request within one interval nor sent
// leastPace bytes in one. A distant service answers in a third of that time, and a poor mobile link is faster.
const (
	paceInterval  = time.Second
	slowIntervals = 6
	leastPace     = 50_000
)

// pace follows how fast a remote is, over all requests. What is received is written to it.
type pace struct {
	mu       sync.Mutex
	received int // since the last check
	checked  time.Time
	slow     int // intervals in a row
}

func (p *pace) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.received += len(data)
	return len(data), nil
}

func (p *pace) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slow = 0
}

// check is called by each request for each interval that it has waited.
func (p *pace) check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.checked) > paceInterval*9/10 { // timers are not exact
		p.slow++
		if p.received >= leastPace {
			p.slow = 0
		}
		p.received, p.checked = 0, time.Now()
	}
	if p.slow >= slowIntervals {
		return fmt.Errorf("it has sent next to nothing for %v", slowIntervals*paceInterval)
	}
	return nil
}

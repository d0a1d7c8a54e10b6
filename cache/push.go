package cache

import (
	"cmp"
	"context"
	"io"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Pushed says what a push had to upload.
type Pushed struct {
	Entries int
	Bytes   int64 // of entries and parts
}

// A pusher uploads objects side by side.
type pusher struct {
	store  *Store
	remote Remote

	mu     sync.Mutex
	pushed Pushed
}

// Push copies entries and their parts to a remote, where they replace any that differ. The parts go
// first, so that a push which is cut short leaves no entry without them. It tells what it did even if it fails.
func (s *Store) Push(ctx context.Context, remote Remote, entries map[Key]*Entry) (Pushed, error) {
	p := &pusher{store: s, remote: remote}
	err := p.pushParts(ctx, entries)
	if err == nil {
		err = p.pushEntries(ctx, entries)
	}
	return p.pushed, err
}

func requestGroup(ctx context.Context) (*errgroup.Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(RemoteRequests)
	return group, ctx
}

func (p *pusher) pushParts(ctx context.Context, entries map[Key]*Entry) error {
	blobs := map[Hash]Blob{}
	for _, entry := range entries {
		for _, part := range entry.Parts {
			if part.InFile() {
				blobs[part.Hash] = part.Blob
			}
		}
	}
	group, ctx := requestGroup(ctx)
	for _, blob := range blobs {
		// A damaged part must not replace a sound one.
		if err := cmp.Or(ctx.Err(), p.store.Copy(io.Discard, blob)); err != nil {
			return cmp.Or(group.Wait(), err)
		}
		for chunk := range chunkCount(blob) {
			group.Go(func() error { return p.pushChunk(ctx, blob, chunk) })
		}
	}
	return group.Wait()
}

func (p *pusher) pushChunk(ctx context.Context, blob Blob, chunk int64) error {
	file, err := os.Open(p.store.blobPath(blob.Hash))
	if err != nil {
		return err
	}
	defer file.Close()
	data := make([]byte, min(chunkSize, blob.Size-chunk*chunkSize))
	if _, err := file.ReadAt(data, chunk*chunkSize); err != nil {
		return err
	}
	return p.put(ctx, chunkName(blob, chunk), data, 0)
}

func (p *pusher) pushEntries(ctx context.Context, entries map[Key]*Entry) error {
	group, ctx := requestGroup(ctx)
	for key, entry := range entries {
		group.Go(func() error { return p.put(ctx, entryName(key), seal(key[:], entry.encode()), 1) })
	}
	return group.Wait()
}

// put uploads an object that counts as some entries.
func (p *pusher) put(ctx context.Context, name string, data []byte, entries int) error {
	return retry(ctx, func() error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		written, err := p.remote.Put(ctx, name, data)
		if written {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.pushed.Entries += entries
			p.pushed.Bytes += int64(len(data))
		}
		return err
	})
}

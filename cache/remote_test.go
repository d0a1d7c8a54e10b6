package cache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

// A fakeRemote answers each Get with what its function gives.
type fakeRemote func(ctx context.Context, name string) (io.Reader, error)

func (f fakeRemote) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	content, err := f(ctx, name)
	return io.NopCloser(content), err
}

func (fakeRemote) Put(context.Context, string, []byte) (bool, error) {
	return false, errors.ErrUnsupported
}

// A pacedReader gives some bytes ten times a second.
type pacedReader struct {
	ctx          context.Context
	perRead, all int
}

func (p *pacedReader) Read(data []byte) (int, error) {
	if p.all == 0 {
		return 0, io.EOF
	}
	n := min(p.perRead, p.all, len(data))
	time.Sleep(time.Duration(n) * 100 * time.Millisecond / time.Duration(p.perRead))
	p.all -= n
	return n, p.ctx.Err()
}

func TestOnlyASlowRemoteIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		delay          time.Duration
		perSecond, all int
		givenUp        bool
	}{
		"silent":         {time.Hour, 1e9, 100, true},
		"late each time": {3 * time.Second, 1e9, 100, true},
		"trickling":      {0, 1000, 1e6, true},
		"distant":        {400 * time.Millisecond, 1e9, 100, false},
		"thin":           {400 * time.Millisecond, 100_000, 2e6, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			fetcher := NewFetcher(nil, fakeRemote(func(ctx context.Context, _ string) (io.Reader, error) {
				select {
				case <-ctx.Done():
				case <-time.After(c.delay):
				}
				return &pacedReader{ctx, c.perSecond / 10, c.all}, ctx.Err()
			}))
			start := time.Now()
			var err error
			for i := 0; i < 20 && err == nil; i++ {
				_, err = fetcher.get(t.Context(), "x")
			}
			if (err != nil) != c.givenUp || c.givenUp && time.Since(start) > 10*time.Second {
				t.Errorf("%s: after %v, the error is %v", name, time.Since(start), err)
			}
			time.Sleep(time.Second) // for the request that was left behind
		})
	}
}

func TestLargePartsSurviveBrokenConnections(t *testing.T) {
	newStore := func() *Store { return NewStore(t.TempDir(), t.TempDir()) }
	for _, size := range []int{chunkSize, 2*chunkSize + 1} {
		from, to, folder := newStore(), newStore(), Folder(t.TempDir())
		content := make([]byte, size)
		rand.NewChaCha8([32]byte{}).Read(content)
		blob, _ := from.Put(func(w io.Writer) error { _, err := w.Write(content); return err })
		entries := map[Key]*Entry{{1}: {Parts: []Part{{Name: "a", Blob: blob}, {Name: "b", Blob: blob}}}}
		if pushed, err := from.Push(t.Context(), folder, entries); err != nil || pushed.Entries != 1 || pushed.Bytes/chunkSize != int64(size/chunkSize) {
			t.Fatal(pushed, err)
		}

		// Damage here must not spread to the remote.
		os.WriteFile(from.blobPath(blob.Hash), make([]byte, size), 0o666)
		if _, err := from.Push(t.Context(), folder, entries); !errors.Is(err, ErrDamaged) {
			t.Fatalf("a push of a damaged part gave %v", err)
		}

		var requests atomic.Int64
		fetcher := NewFetcher(to, fakeRemote(func(_ context.Context, name string) (io.Reader, error) {
			data, err := os.ReadFile(folder.path(name))
			switch requests.Add(1) {
			case 1:
				return nil, TransientError{io.ErrClosedPipe}
			case 2:
				return io.MultiReader(bytes.NewReader(data[:len(data)/2]), iotest.ErrReader(io.ErrUnexpectedEOF)), err
			}
			return bytes.NewReader(data), err
		}))
		err := fetcher.Parts(t.Context(), entries[Key{1}].Parts)
		if got, _ := to.Read(blob); err != nil || !bytes.Equal(got, content) || requests.Load() != 2+chunkCount(blob) {
			t.Fatalf("after %d requests, %d of %d bytes: %v", requests.Load(), len(got), size, err)
		}
	}
}

func inlinePart(name, content string) Part {
	return Part{Name: name, Blob: Blob{HashOf([]byte(content)), int64(len(content)), []byte(content)}}
}

func TestEntriesFromElsewhereAreChecked(t *testing.T) {
	key, wrong := Key{7}, inlinePart("metrics", "{}")
	wrong.Inline = []byte("[]")
	sealed := func(parts ...Part) []byte { return seal(key[:], (&Entry{Parts: parts}).encode()) }
	sound := sealed(inlinePart("files/a/b", ""), inlinePart("metrics", "{}"))
	if parseEntry(key, sound) == nil || parseEntry(Key{8}, sound) != nil {
		t.Error("an entry must count under its own key, and no other")
	}
	for name, data := range map[string][]byte{
		"content":  sealed(wrong),
		"order":    sealed(inlinePart("b", ""), inlinePart("a", "")),
		"path":     sealed(inlinePart("files/../a", "")),
		"cut":      seal(key[:], sound[:30]),
		"no bytes": nil,
	} {
		if parseEntry(key, data) != nil {
			t.Errorf("an entry with a wrong %s was taken", name)
		}
	}
}

func FuzzParseEntry(f *testing.F) {
	f.Add((&Entry{Origin: []byte("kind\tjs\n"), Parts: []Part{inlinePart("metrics", "{}"), {Name: "model", Blob: Blob{Size: 5000}}}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		var key Key
		if entry := parseEntry(key, seal(key[:], data)); entry != nil && parseEntry(key, seal(key[:], entry.encode())) == nil {
			t.Error("an entry that was taken cannot be passed on")
		}
	})
}

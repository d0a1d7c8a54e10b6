package pipeline

import (
	"container/list"
	"fmt"
	"io"
	"sync"

	"github.com/ngpipe/ngpipe/cache"
)

// A PartType is a part with a Go type, such as a dataset or a model. Nodes in one process share its
// value, so nobody may change one after Put or Get, and Decode must give back just what Encode was given.
type PartType[T any] struct {
	Group  Group
	Encode func(w io.Writer, value T) error
	// Decode may keep pointers into data, and must not change it.
	Decode func(data []byte) (T, error)
}

// Put records value in a node's output.
func (t PartType[T]) Put(out *Output, value T) {
	part := out.put(cache.Part{Name: string(t.Group)}, func(w io.Writer) error { return t.Encode(w, value) })
	if out.err == nil && part.InFile() {
		out.store.decoded(part.Blob, func() (any, error) { return value, nil })
	}
}

// Get loads the part from a result.
func (t PartType[T]) Get(from *Result) (value T, err error) {
	part, found := from.part(string(t.Group))
	if !found {
		return value, fmt.Errorf("the input has no %s", t.Group)
	}
	from.note(t.Group)
	if !part.InFile() {
		return t.Decode(part.Inline)
	}
	shared, err := from.store.decoded(part.Blob, func() (any, error) {
		data, err := from.store.Read(part.Blob)
		if err != nil {
			return nil, err
		}
		return t.Decode(data)
	})
	value, _ = shared.(T)
	return value, err
}

// memoBytes bounds the decoded parts that are kept, besides the largest one.
const memoBytes = 128 << 20

// partStore is a store that remembers the parts last decoded, so that a sweep loads its dataset once.
type partStore struct {
	*cache.Store

	mu             sync.Mutex
	memos          map[cache.Hash]*list.Element
	recent         list.List // of *memo, latest first
	bytes, largest int64
}

type memo struct {
	blob  cache.Blob
	value func() (any, error)
}

func newPartStore(store *cache.Store) *partStore {
	return &partStore{Store: store, memos: map[cache.Hash]*list.Element{}}
}

func (s *partStore) decoded(blob cache.Blob, decode func() (any, error)) (any, error) {
	s.mu.Lock()
	element := s.memos[blob.Hash]
	if element == nil {
		element = s.recent.PushFront(&memo{blob, sync.OnceValues(decode)})
		s.memos[blob.Hash] = element
		if blob.Size > largeBytes {
			collectSooner()
		}
		s.bytes, s.largest = s.bytes+blob.Size, max(s.largest, blob.Size)
		for s.bytes > memoBytes+s.largest {
			s.forget(s.recent.Back())
		}
	}
	s.recent.MoveToFront(element)
	s.mu.Unlock()

	value, err := element.Value.(*memo).value()
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.memos[blob.Hash] == element {
			s.forget(element)
		}
	}
	return value, err
}

func (s *partStore) forget(element *list.Element) {
	blob := s.recent.Remove(element).(*memo).blob
	delete(s.memos, blob.Hash)
	s.bytes -= blob.Size
}

package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Remote keeps objects by name, for other machines to read. It is safe for concurrent use.
// Names have forward slashes. Whoever reads an object checks it, so a remote may lose or spoil any.
type Remote interface {
	// Get opens an object. Its error is [io/fs.ErrNotExist] if there is none.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// Put gives an object its content all at once, and reports whether it had none or another.
	Put(ctx context.Context, name string, data []byte) (written bool, err error)
}

// A TransientError is a failure of a [Remote] that is worth another try.
type TransientError struct{ Err error }

func (e TransientError) Error() string { return e.Err.Error() }

const (
	// remoteRoot starts the name of every object. Its number is that of their layout and encodings.
	remoteRoot = "ngpipe-1"
	// chunkSize is the size of the objects into which a large part is cut. They travel side by side, a failed one is
	// cheap to repeat, and no part meets a service's limit on one upload.
	chunkSize = 4 << 20
	// maxObject bounds what is read of one object. It leaves room for an entry with 100,000 small files.
	maxObject = 512 << 20
	// RemoteRequests is how many requests are under way at once. At 20 ms each, that
	// stays below the 3,500 writes a second that Amazon S3 takes for one prefix.
	RemoteRequests = 32
)

func objectName(sort, hash string) string {
	return remoteRoot + "/" + sort + "/" + hash[:2] + "/" + hash[2:]
}

func entryName(key Key) string { return objectName("results", key.String()) }

func chunkName(blob Blob, chunk int64) string {
	return fmt.Sprintf("%s.%d", objectName("parts", blob.Hash.String()), chunk)
}

func chunkCount(blob Blob) int64 { return (blob.Size-1)/chunkSize + 1 }

// parseEntry is decodeEntry for a sealed entry from elsewhere. It returns nil for one that this program cannot have made.
func parseEntry(key Key, sealed []byte) (entry *Entry) {
	data := unseal(key[:], sealed)
	malformed := guard(func() error {
		entry = decodeEntry(slices.Clip(data))
		return nil
	})
	if malformed != nil {
		return nil
	}
	for i, part := range entry.Parts {
		inOrder := i == 0 || entry.Parts[i-1].Name < part.Name
		isWhole := part.InFile() || int64(len(part.Inline)) == part.Size && HashOf(part.Inline) == part.Hash
		// A file's part is written out under its name.
		staysInside := filepath.IsLocal(part.Name) && !slices.Contains(strings.Split(filepath.ToSlash(part.Name), "/"), "..")
		if !inOrder || !isWhole || !staysInside {
			return nil
		}
	}
	return entry
}

// retry calls request again after a transient failure, with pauses that double and are drawn at random so that requests spread out.
func retry(ctx context.Context, request func() error) error {
	const tries, firstPause = 5, 100 * time.Millisecond
	for try := 1; ; try++ {
		err := request()
		if try == tries || !errors.As(err, &TransientError{}) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(rand.N(firstPause << (try - 1))):
		}
	}
}

package cache

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// ErrDamaged says that stored content was lost or failed its checksum. The bad file
// has been removed, so every entry that names it is now a miss.
var ErrDamaged = errors.New("a stored result is damaged")

// A Store is the part of a cache that lies in plain files: blobs and checkpoints.
// It takes no lock, so workers on other machines can share it.
type Store struct {
	dir     string
	scratch string
	// scratchPrefix starts the names of its own files there.
	scratchPrefix string
	readOnly      bool
	spares        spares
}

// NewStore returns the store of the cache in dir. Unfinished files go to scratch, a folder on the same file system.
func NewStore(dir, scratch string) *Store {
	return &Store{dir: dir, scratch: scratch, scratchPrefix: "ngpipe-"}
}

// Dir is the cache's folder.
func (s *Store) Dir() string { return s.dir }

// An Address lets another process use a store as this one does, so that what it leaves unfinished is cleared alike.
type Address struct{ Dir, Scratch, ScratchPrefix string }

// Address returns the store's address.
func (s *Store) Address() Address { return Address{s.dir, s.scratch, s.scratchPrefix} }

// Store returns the store at the address.
func (a Address) Store() *Store {
	return &Store{dir: a.Dir, scratch: a.Scratch, scratchPrefix: a.ScratchPrefix}
}

func (s *Store) blobPath(h Hash) string {
	name := h.String()
	return filepath.Join(s.dir, blobsDir, name[:2], name[2:])
}

// Put stores what write writes.
func (s *Store) Put(write func(io.Writer) error) (Blob, error) {
	w := &blobWriter{store: s, hash: sha256.New()}
	defer w.discard()
	if err := write(w); err != nil {
		return Blob{}, err
	}
	blob := Blob{Hash: Hash(w.hash.Sum(nil)), Size: w.size}
	if !blob.InFile() {
		blob.Inline = w.head
		return blob, nil
	}
	if err := errors.Join(w.buffer.Flush(), w.file.Close()); err != nil {
		return Blob{}, err
	}
	if s.Copy(io.Discard, blob) == nil {
		return blob, nil
	}
	markSound(w.file.Name())
	return blob, land(w.file.Name(), s.blobPath(blob.Hash))
}

// A blob's file is given a modification time that is a multiple of markGrain, which any later write spoils.
// So a look-up notices an overwritten blob without reading those that nobody has touched.
const markGrain = 1024 * time.Second

// markSound may fail, as in another user's cache; the file is then read at each look-up.
func markSound(path string) { os.Chtimes(path, time.Time{}, time.Now().Truncate(markGrain)) }

func isMarked(info fs.FileInfo) bool { return info.ModTime().Truncate(markGrain).Equal(info.ModTime()) }

// blobWriter keeps small content in memory, and moves to a file once it passes InlineLimit.
type blobWriter struct {
	store  *Store
	hash   hash.Hash
	size   int64
	head   []byte
	file   *os.File
	buffer *bufio.Writer
}

func (w *blobWriter) Write(data []byte) (n int, err error) {
	if len(data) < 1<<20 {
		w.hash.Write(data)
	} else { // hashing takes about as long as writing
		var hashing sync.WaitGroup
		hashing.Go(func() { w.hash.Write(data) })
		defer hashing.Wait()
	}
	if w.size += int64(len(data)); w.size <= InlineLimit {
		w.head = append(w.head, data...)
		return len(data), nil
	}
	if w.file == nil {
		if w.file, err = w.store.createScratch(); err != nil {
			return 0, err
		}
		w.buffer = bufio.NewWriterSize(w.file, 16*InlineLimit)
		w.buffer.Write(w.head) // a bufio.Writer repeats its error on every later call
	}
	return w.buffer.Write(data)
}

func (w *blobWriter) discard() {
	if w.file != nil {
		w.file.Close()
		os.Remove(w.file.Name())
	}
}

// Has reports whether the content of every part is there. It reads only files that were written to or copied since they were stored.
func (s *Store) Has(parts []Part) bool {
	return !slices.ContainsFunc(parts, func(part Part) bool { return part.InFile() && !s.hasFile(part.Blob) })
}

// HasArrived is Has for parts that another machine may have just stored. An NFS client remembers
// for up to a minute that a file was missing, unless its folder is opened again.
func (s *Store) HasArrived(parts []Part) bool {
	if s.Has(parts) {
		return true
	}
	for _, part := range parts {
		for _, dir := range []string{s.dir, filepath.Join(s.dir, blobsDir), filepath.Dir(s.blobPath(part.Hash))} {
			if folder, err := os.Open(dir); err == nil {
				folder.Close()
			}
		}
	}
	return s.Has(parts)
}

func (s *Store) hasFile(blob Blob) bool {
	path := s.blobPath(blob.Hash)
	if info, err := os.Stat(path); err != nil || info.Size() != blob.Size || isMarked(info) {
		return err == nil && info.Size() == blob.Size
	}
	found, err := Fingerprint{}.Refresh(path)
	if err == nil && found.Hash == blob.Hash && !s.readOnly {
		markSound(path)
	}
	return err == nil && found.Hash == blob.Hash
}

// Read returns a blob's content, which the caller must not change.
func (s *Store) Read(blob Blob) ([]byte, error) {
	if !blob.InFile() {
		return blob.Inline, nil
	}
	content := bytes.NewBuffer(make([]byte, 0, blob.Size))
	err := s.Copy(content, blob)
	return content.Bytes(), err
}

// Copy writes a blob's content to w. If it fails, what was written is not to be used.
func (s *Store) Copy(w io.Writer, blob Blob) error {
	if !blob.InFile() {
		_, err := w.Write(blob.Inline)
		return err
	}
	path := s.blobPath(blob.Hash)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is missing", ErrDamaged, path)
	} else if err != nil {
		return err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(sum, w), file)
	file.Close()
	if err == nil && Hash(sum.Sum(nil)) != blob.Hash {
		os.Remove(path)
		return fmt.Errorf("%w: %s failed its checksum", ErrDamaged, path)
	}
	return err
}

// Extract writes a part to a new file at path.
func (s *Store) Extract(part Part, path string) error {
	mode := fs.FileMode(0o666)
	if part.Executable {
		mode = 0o777
		// A process forked while the file is open for writing would make it "busy" to run.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err := errors.Join(s.Copy(file, part.Blob), file.Close()); err != nil {
		os.Remove(path)
		return err
	}
	return nil
}

// WriteFile puts data at path all at once, so that a reader or a crash never sees a part of it.
func (s *Store) WriteFile(path string, data []byte) error {
	file, err := s.createScratch()
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		err = land(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return err
}

// WriteSealed is WriteFile with a checksum, which covers the file's name too.
func (s *Store) WriteSealed(path string, data []byte) error {
	return s.WriteFile(path, seal([]byte(filepath.Base(path)), data))
}

// ReadSealed returns what WriteSealed wrote, or nil if the file is missing or damaged.
func ReadSealed(path string) []byte {
	sealed, _ := os.ReadFile(path)
	return unseal([]byte(filepath.Base(path)), sealed)
}

func land(from, to string) error {
	if err := os.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func (s *Store) checkpointPath(key Key) string {
	return filepath.Join(s.dir, checkpointsDir, key.String())
}

// SaveCheckpoint keeps the state of unfinished work.
func (s *Store) SaveCheckpoint(key Key, state []byte) error {
	return s.WriteSealed(s.checkpointPath(key), state)
}

// Checkpoint returns the state last saved for key, or nil if there is no sound one.
func (s *Store) Checkpoint(key Key) []byte { return ReadSealed(s.checkpointPath(key)) }

// DropCheckpoint forgets the state saved for key.
func (s *Store) DropCheckpoint(key Key) { os.Remove(s.checkpointPath(key)) }

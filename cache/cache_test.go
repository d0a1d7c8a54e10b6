package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dir string, options Options) *Cache {
	t.Helper()
	c, err := Open(dir, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func keyOf(i int) Key { return Key(HashOf(fmt.Append(nil, i))) }

// contentOf lies inline for even numbers, and in a file for odd ones.
func contentOf(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%8d", i), 20+i%2*1000) }

func add(c *Cache, i int) Part {
	blob := must(c.Put(func(w io.Writer) error {
		_, err := w.Write(contentOf(i))
		return err
	}))
	part := Part{Name: "part", Blob: blob}
	must(0, c.Add(keyOf(i), &Entry{Parts: []Part{part}, Seconds: float64(i), Origin: []byte("why")}, nil))
	return part
}

// hits counts the entries found, and fails the test if any is wrong.
func hits(t *testing.T, c *Cache, count int) (found int) {
	t.Helper()
	for i := range count {
		if entry := must(c.Lookup(keyOf(i))); entry != nil {
			if found++; entry.Seconds != float64(i) || string(entry.Origin) != "why" || !bytes.Equal(must(c.Read(entry.Parts[0].Blob)), contentOf(i)) {
				t.Fatalf("entry %d is wrong", i)
			}
		}
	}
	return found
}

func filled(t *testing.T, count int) (dir string) {
	dir = t.TempDir()
	c := open(t, dir, Options{})
	for i := range count {
		add(c, i)
	}
	must(0, c.Close())
	return dir
}

func TestEntriesOutliveTheProcessAndTheFolder(t *testing.T) {
	copied := filepath.Join(t.TempDir(), "copy")
	must(0, os.CopyFS(copied, os.DirFS(filled(t, 20))))
	if got := hits(t, open(t, copied, Options{ReadOnly: true}), 30); got != 20 {
		t.Errorf("%d entries were found", got)
	}
}

func TestReadingMakesNoCache(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none")
	if got := hits(t, open(t, dir, Options{ReadOnly: true}), 3); got != 0 {
		t.Error(got)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}

func TestDamagedIndexNeverGivesAWrongEntry(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("bbolt leaves a damaged file mapped, which Windows cannot replace until the process ends")
	}
	const count = 60
	dir, random := filled(t, count), rand.New(rand.NewPCG(1, 1))
	path := filepath.Join(dir, indexFile)
	sound, warned := must(os.ReadFile(path)), 0
	used := len(bytes.TrimRight(sound, "\x00"))
	for trial := range 40 {
		damaged := bytes.Clone(sound)
		if trial%2 == 0 {
			damaged = damaged[:random.IntN(used)]
		}
		for range trial % 2 * 20 {
			// Half of the flips fall on the heads of pages, where bbolt keeps its own structure.
			damaged[random.IntN(used)/4096*4096+random.IntN(max(64, random.IntN(2)*4096))] ^= 1 << random.IntN(8)
		}
		os.Remove(path)
		must(0, os.WriteFile(path, damaged, 0o666))
		c := open(t, dir, Options{Warn: func(string) { warned++ }})
		hits(t, c, count)
		add(c, 0)
		must(0, c.Flush())
		if hits(t, c, 1) != 1 {
			t.Fatalf("trial %d: the cache takes no more entries", trial)
		}
		must(0, c.Close())
	}
	if warned == 0 {
		t.Error("no damage was reported")
	}
}

func TestDamagedBlobIsAMiss(t *testing.T) {
	for _, keepTime := range []bool{false, true} {
		c := open(t, t.TempDir(), Options{})
		part := add(c, 1)
		path := c.blobPath(part.Hash)
		before := must(os.Stat(path))
		must(0, os.WriteFile(path, contentOf(3), 0o666))
		if keepTime { // as when the disk itself flips a bit, which only reading can find
			must(0, os.Chtimes(path, time.Time{}, before.ModTime()))
			if _, err := c.Read(part.Blob); !errors.Is(err, ErrDamaged) {
				t.Errorf("reading gave %v", err)
			}
		}
		if hits(t, c, 2) != 0 {
			t.Error("the entry was found")
		}
		if add(c, 1); hits(t, c, 2) != 1 {
			t.Error("storing it again did not mend it")
		}
	}
}

func TestVerifyAndCollect(t *testing.T) {
	dir := filled(t, 10)
	c := open(t, dir, Options{})
	must(0, c.AppendLog([]byte("a run")))
	must(0, os.Remove(c.blobPath(HashOf(contentOf(9)))))
	if entries, dropped, err := c.Verify(); entries != 10 || dropped != 1 || err != nil {
		t.Error(entries, dropped, err)
	}
	keep := func() (map[Key]bool, error) { return map[Key]bool{keyOf(0): true, keyOf(1): true}, nil }
	other := open(t, dir, Options{})
	if err := c.Collect(keep); err == nil {
		t.Error("gc ran beside another user")
	}
	must(0, other.Close())
	must(0, c.Collect(keep))
	must(0, c.Close())
	c = open(t, dir, Options{})
	if stats := must(c.Stats()); hits(t, c, 10) != 2 || stats.Blobs.Files != 1 || len(must(c.Log())) != 1 {
		t.Errorf("%+v", stats)
	}
}

func TestManyUsersShareACache(t *testing.T) {
	const users, each = 4, 25
	dir := t.TempDir()
	var group sync.WaitGroup
	for user := range users {
		group.Go(func() {
			c := open(t, dir, Options{})
			for i := range each {
				if add(c, user*each+i); i%10 == 0 {
					must(0, c.Flush())
				}
			}
			must(0, c.Close())
		})
	}
	group.Wait()
	if got := hits(t, open(t, dir, Options{}), users*each); got != users*each {
		t.Errorf("%d entries were found", got)
	}
}

func TestFoldersThatAreNotThisCacheAreRefused(t *testing.T) {
	later, foreign := t.TempDir(), t.TempDir()
	must(0, os.WriteFile(filepath.Join(later, formatFile), []byte("2 2\n"), 0o666))
	must(0, os.Mkdir(filepath.Join(foreign, scratchDir), 0o777))
	must(0, os.Mkdir(filepath.Join(foreign, historyDir), 0o777))
	for dir, want := range map[string]string{later: "has format 2", foreign: "is not a cache"} {
		if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestASettledFileIsNotReadAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table")
	must(0, os.WriteFile(path, []byte("one"), 0o666))
	stamp := StampOf(path)
	if stamp == (Stamp{}) {
		t.Skip("this system has no stamps")
	}
	if stamp.settled(time.Unix(0, stamp.Changed)) {
		t.Error("a stamp as recent as the hashing vouches for its file")
	}
	c, remembered := open(t, t.TempDir(), Options{}), Fingerprint{Hash: HashOf([]byte("never read")), Stamp: stamp}
	if c.Remember(remembered); must(c.Fingerprint(path)) != remembered {
		t.Error("the file was read")
	}
	for StampOf(path) == stamp { // until the file system's clock has moved
		must(0, os.WriteFile(path, []byte("two"), 0o666))
		must(0, os.Chtimes(path, time.Time{}, time.Unix(0, stamp.Modified)))
	}
	if must(c.Fingerprint(path)).Hash != HashOf([]byte("two")) {
		t.Error("an edit that kept the size and the time went unnoticed")
	}
}

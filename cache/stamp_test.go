//go:build unix

package cache

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestEachWriteThroughAMemoryMapIsNoticed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table")
	must(0, os.WriteFile(path, []byte("0"), 0o666))
	file := must(os.OpenFile(path, os.O_RDWR, 0))
	memory := must(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	defer unix.Munmap(memory)
	file.Close()
	c := open(t, t.TempDir(), Options{})
	for _, content := range []byte("123") {
		memory[0] = content
		for !StampOf(path).settled(time.Now()) {
			time.Sleep(5 * time.Millisecond)
		}
		if must(c.Fingerprint(path)).Hash != HashOf([]byte{content}) {
			t.Errorf("the write of %c went unnoticed", content)
		}
	}
}

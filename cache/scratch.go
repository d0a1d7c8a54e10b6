package cache

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// mostSpares bounds the empty folders that are kept for later work.
const mostSpares = 64

// spares are empty folders in the scratch folder. Removing a folder frees a block, which on many disks
// costs more than starting a small program does, so they are moved to where the next one is needed.
type spares struct {
	mu   sync.Mutex
	dirs []string
}

func (s *Store) scratchPath() string {
	return filepath.Join(s.scratch, s.scratchPrefix+strconv.FormatUint(rand.Uint64(), 36))
}

// createScratch is os.CreateTemp, but leaves the mode to the umask so that a group can share a cache.
func (s *Store) createScratch() (*os.File, error) {
	return os.OpenFile(s.scratchPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// TempDir makes an empty folder, which the caller gives to Recycle or removes.
func (s *Store) TempDir() (string, error) {
	dir := s.scratchPath()
	return dir, s.Mkdir(dir)
}

// Mkdir makes an empty folder below one from TempDir.
func (s *Store) Mkdir(dir string) error {
	s.spares.mu.Lock()
	spare := ""
	if last := len(s.spares.dirs) - 1; last >= 0 {
		spare, s.spares.dirs = s.spares.dirs[last], s.spares.dirs[:last]
	}
	s.spares.mu.Unlock()
	if spare != "" && os.Rename(spare, dir) == nil {
		return nil
	}
	return os.Mkdir(dir, 0o777)
}

// Recycle removes a folder from TempDir that no process uses any more. What will not go is cleared when the cache is next opened.
func (s *Store) Recycle(dir string) {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		os.Remove(dir)
		return
	}
	if info.Mode().Perm()&0o700 != 0o700 {
		os.Chmod(dir, 0o700)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
			s.Recycle(path)
		} else {
			os.Remove(path)
		}
	}
	if !s.keepSpare(dir) {
		os.Remove(dir)
	}
}

func (s *Store) keepSpare(dir string) bool {
	s.spares.mu.Lock()
	defer s.spares.mu.Unlock()
	if len(s.spares.dirs) == mostSpares {
		return false
	}
	spare := s.scratchPath()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 || os.Rename(dir, spare) != nil {
		return false
	}
	s.spares.dirs = append(s.spares.dirs, spare)
	return true
}

func (s *Store) dropSpares() {
	s.spares.mu.Lock()
	defer s.spares.mu.Unlock()
	for _, dir := range s.spares.dirs {
		os.Remove(dir)
	}
	s.spares.dirs = nil
}

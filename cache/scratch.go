package cache

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// mostSpareFolders bounds the empty folders that are kept for later work.
const mostSpareFolders = 1024

// A Workspace is a folder for one piece of work.
type Workspace struct {
	Dir     string
	folders []string
}

// spares are emptied workspaces that still have their folders. Making and removing a folder
// takes and frees a block, which on many disks costs more than starting a small program does.
type spares struct {
	mu      sync.Mutex
	list    []Workspace
	folders int
}

func (s *Store) scratchPath() string {
	return filepath.Join(s.scratch, s.scratchPrefix+strconv.FormatUint(rand.Uint64(), 36))
}

// createScratch is os.CreateTemp, but leaves the mode to the umask so that a group can share a cache.
func (s *Store) createScratch() (*os.File, error) {
	return os.OpenFile(s.scratchPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// NewWorkspace makes a folder that holds only the empty folders named, each after the one that holds it.
// The caller gives it to Recycle, or leaves it until the cache is next opened.
func (s *Store) NewWorkspace(folders []string) (Workspace, error) {
	w := Workspace{s.scratchPath(), folders}
	// A new name keeps it from whatever remembers the old one.
	if spare, found := s.spares.take(folders); found && syscall.Rename(spare.Dir, w.Dir) == nil {
		return w, nil
	}
	err := os.Mkdir(w.Dir, 0o777)
	for _, folder := range folders {
		err = cmp.Or(err, os.Mkdir(filepath.Join(w.Dir, folder), 0o777))
	}
	return w, err
}

// Recycle removes a workspace that no process uses any more. What will not go is cleared when the cache is next opened.
func (s *Store) Recycle(w Workspace) {
	if info, err := os.Lstat(w.Dir); err != nil || !info.IsDir() {
		os.Remove(w.Dir)
		return
	}
	if len(w.folders) < mostSpareFolders && w.empty(".") == len(w.folders) && s.spares.put(w) {
		return
	}
	removeAll(w.Dir)
}

// empty removes all below one of the workspace's folders but the others, and counts those. It is negative if something stays.
func (w Workspace) empty(folder string) (kept int) {
	dir := filepath.Join(w.Dir, folder)
	if !isOpenToOwner(dir) {
		return -mostSpareFolders
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch below := filepath.Join(folder, entry.Name()); {
		case !entry.IsDir():
			err = cmp.Or(err, os.Remove(filepath.Join(w.Dir, below)))
		case slices.Contains(w.folders, below):
			kept += 1 + w.empty(below)
		default:
			err = cmp.Or(err, removeAll(filepath.Join(w.Dir, below)))
		}
	}
	if err != nil {
		return -mostSpareFolders
	}
	return kept
}

func isOpenToOwner(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.Mode().Perm()&0o700 == 0o700
}

// removers is how many files and folders are removed at once. Much of that is waiting for the disk.
const removers = 32

// removeAll removes a folder, even one that its program has closed to writing.
func removeAll(dir string) error {
	if removeOpen(dir) == nil {
		return nil
	}
	if !isOpenToOwner(dir) && os.Chmod(dir, 0o700) == nil {
		return removeOpen(dir)
	}
	return os.Remove(dir) // Windows removes no folder that is open
}

// removeOpen holds a folder open while it removes it. Its block is then freed on closing, and not under its parent's lock.
func removeOpen(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(0) // what is missed keeps the folder from going
	if len(entries) > removers {
		var group sync.WaitGroup
		for share := range slices.Chunk(entries, len(entries)/removers+1) {
			group.Go(func() { removeEntries(dir, share) })
		}
		group.Wait()
	} else {
		removeEntries(dir, entries)
	}
	return syscall.Rmdir(dir)
}

func removeEntries(dir string, entries []os.DirEntry) {
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
			removeAll(path)
		} else {
			os.Remove(path)
		}
	}
}

func (s *spares) take(folders []string) (w Workspace, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.list, func(w Workspace) bool { return slices.Equal(w.folders, folders) })
	if i < 0 {
		return w, false
	}
	w = s.list[i]
	s.list, s.folders = slices.Delete(s.list, i, i+1), s.folders-1-len(folders)
	return w, true
}

func (s *spares) put(w Workspace) (kept bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.folders+1+len(w.folders) > mostSpareFolders {
		return false
	}
	s.list, s.folders = append(s.list, w), s.folders+1+len(w.folders)
	return true
}

func (s *spares) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.list {
		removeAll(w.Dir)
	}
	s.list, s.folders = nil, 0
}

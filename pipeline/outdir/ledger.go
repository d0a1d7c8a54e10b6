package outdir

import (
	"bytes"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

const tempPrefix = ".tmp-"

// A ledger records what was written into one stage's folder. A lost one only makes its files the user's.
type ledger struct {
	Dir
	file    string
	records map[string]record
	changed bool
}

// A record lists the contents that are ours at a path: two while a file is being replaced, so that a kill orphans neither.
type record struct {
	Seen cache.Fingerprint
	Next cache.Hash
}

func openLedger(d Dir, stage string) *ledger {
	l := &ledger{Dir: d, file: filepath.Join(d.Path, pipeline.LedgersDir, stage), records: map[string]record{}}
	if data, err := os.ReadFile(l.file); err == nil {
		gob.NewDecoder(bytes.NewReader(data)).Decode(&l.records)
		maps.DeleteFunc(l.records, func(name string, _ record) bool { return !filepath.IsLocal(name) })
	}
	return l
}

func (l *ledger) pathOf(name string) string { return filepath.Join(l.Path, filepath.FromSlash(name)) }

func (l *ledger) tempPath() string {
	return filepath.Join(l.Path, pipeline.LedgersDir, tempPrefix+rand.Text())
}

func (l *ledger) set(name string, r record) {
	l.changed = l.changed || l.records[name] != r
	l.records[name] = r
}

func (l *ledger) update(w *wanted) error {
	for name := range l.records {
		if w.excludes(name) && !w.isInput(l.pathOf(name)) {
			l.remove(name)
		}
	}
	var due []string
	for name, part := range w.files {
		if l.needsWriting(name, part.Hash) {
			due = append(due, name)
		}
	}
	if err := l.save(); err != nil {
		return err
	}
	slices.Sort(due)
	var damage error
	for _, name := range due {
		if err := l.write(name, w.files[name]); errors.Is(err, cache.ErrDamaged) {
			damage = err // go on, so that one more pass can mend them all
		} else if err != nil {
			return fmt.Errorf("copying out %s: %w", l.pathOf(name), err)
		}
	}
	return errors.Join(damage, l.save())
}

// look returns what is at a path now, and whether it may be replaced or removed.
func (l *ledger) look(name string) (now cache.Fingerprint, ours bool) {
	if info, err := os.Lstat(l.pathOf(name)); err == nil && !info.Mode().IsRegular() {
		return now, false // only plain files are written, so a link is the user's
	}
	r := l.records[name]
	now, err := r.Seen.Refresh(l.pathOf(name))
	if err != nil {
		return now, errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	}
	return now, now.Hash == r.Seen.Hash || now.Hash == r.Next
}

func (l *ledger) remove(name string) {
	if _, ours := l.look(name); ours {
		os.Remove(l.pathOf(name))
		l.removeEmptyFolders(path.Dir(name))
	} else {
		l.Warn(fmt.Sprintf("%s is no longer a result, but you have edited it, so it is kept", l.pathOf(name)))
	}
	delete(l.records, name)
	l.changed = true
}

// removeEmptyFolders goes up from a folder, and stops at one that holds something or is a link.
func (l *ledger) removeEmptyFolders(name string) {
	for ; name != "."; name = path.Dir(name) {
		info, err := os.Lstat(l.pathOf(name))
		if err != nil || !info.IsDir() || os.Remove(l.pathOf(name)) != nil {
			return
		}
	}
}

func (l *ledger) needsWriting(name string, content cache.Hash) bool {
	switch now, ours := l.look(name); {
	case now.Hash == content:
		if _, written := l.records[name]; written { // a file of the user's stays theirs, whatever it holds
			l.set(name, record{Seen: now})
		}
	case ours:
		l.set(name, record{now, content})
		return true
	default:
		l.Warn(fmt.Sprintf("%s is kept, since ngpipe did not write it as it stands; move it away to get the current result", l.pathOf(name)))
	}
	return false
}

func (l *ledger) write(name string, part cache.Part) error {
	temp, target := l.tempPath(), l.pathOf(name)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	err := l.land(part, temp, target)
	if errors.Is(err, syscall.EXDEV) { // the user has linked the folder to another disk
		err = l.land(part, filepath.Join(filepath.Dir(target), filepath.Base(temp)), target)
	}
	if err != nil {
		return err
	}
	l.set(name, record{Seen: cache.Fingerprint{Hash: part.Hash}})
	return nil
}

// land puts a part at target all at once. Who may read and write a file that it replaces stays the same.
func (l *ledger) land(part cache.Part, temp, target string) error {
	if err := l.Store.Extract(part, temp); err != nil {
		return err
	}
	if earlier, err := os.Stat(target); err == nil {
		mode := earlier.Mode().Perm() &^ 0o111
		if part.Executable {
			mode |= mode & 0o444 >> 2
		}
		os.Chmod(temp, mode) // some file systems have no modes
	}
	err := os.Rename(temp, target)
	if err != nil {
		os.Remove(temp)
	}
	return err
}

func (l *ledger) save() error {
	if !l.changed {
		return nil
	}
	if l.changed = false; len(l.records) == 0 {
		return os.RemoveAll(l.file)
	}
	var data bytes.Buffer
	temp := l.tempPath()
	if err := errors.Join(gob.NewEncoder(&data).Encode(l.records), os.WriteFile(temp, data.Bytes(), 0o666)); err != nil {
		return err
	}
	return os.Rename(temp, l.file)
}

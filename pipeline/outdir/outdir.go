// Package outdir copies the files of a run out of the cache, to where people look for them.
// It replaces or removes only files that it wrote and that nobody has edited.
package outdir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// A Dir is the folder of one recipe's files.
type Dir struct {
	Path  string
	Store *cache.Store
	// Warn is told of each file that is left alone.
	Warn func(message string)
}

// Publish brings the files of the selected steps up to date. With wholeStages, files of nodes that those
// stages no longer have are removed; with wholeRecipe, those of stages that are gone too.
func (d Dir) Publish(run *pipeline.Run, wholeStages, wholeRecipe bool) error {
	stages, hasFiles := map[string]*wanted{}, false
	folders := run.Plan.Folders()
	for _, step := range run.Selected() {
		w := stages[folders.OfStage(step)]
		if w == nil {
			w = &wanted{files: map[string]cache.Part{}}
			stages[folders.OfStage(step)] = w
		}
		if kind := step.Kind(); kind != nil && kind.View && !step.HasOutput() {
			w.spared = append(w.spared, folders.Of(step)+"/")
		}
		if files := step.Files(); len(files) > 0 || !wholeStages {
			w.add(folders.Of(step), files, !wholeStages)
			hasFiles = hasFiles || len(files) > 0
		}
	}
	ledgers := filepath.Join(d.Path, pipeline.LedgersDir)
	known, err := os.ReadDir(ledgers)
	if errors.Is(err, fs.ErrNotExist) && !hasFiles {
		return nil
	} else if err := os.MkdirAll(ledgers, 0o777); err != nil {
		return err
	}
	// Where the file system cannot lock, each file still lands whole. NFS locks only what is open for writing.
	lock := flock.New(filepath.Join(ledgers, ".lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	lock.Lock()
	defer lock.Unlock()
	for _, entry := range known {
		if name := entry.Name(); strings.HasPrefix(name, tempPrefix) {
			os.Remove(filepath.Join(ledgers, name))
		} else if wholeRecipe && stages[name] == nil && !strings.HasPrefix(name, ".") {
			stages[name] = &wanted{}
		}
	}
	var failures []error
	inputs := sync.OnceValue(run.Plan.Files)
	for stage, w := range stages {
		w.inputs = inputs
		failures = append(failures, openLedger(d, stage).update(w))
	}
	return errors.Join(failures...)
}

// wanted is the files that one stage's folder should hold.
type wanted struct {
	files map[string]cache.Part
	// within, unless it is nil, limits what may be removed to these folders.
	within map[string]bool
	// spared are the folders of reports that could not be drawn, whose last pages stay.
	spared []string
	// inputs lists, in order, the files that the recipe names. One of them may be an earlier result.
	inputs func() []string
}

func (w *wanted) isInput(path string) bool {
	path, _ = filepath.Abs(path) // it fails only if the current folder is gone
	_, found := slices.BinarySearch(w.inputs(), path)
	return found
}

func (w *wanted) add(folder string, files []cache.Part, limit bool) {
	if limit && w.within == nil {
		w.within = map[string]bool{}
	}
	if limit {
		w.within[folder] = true
	}
	for _, file := range files {
		w.files[folder+"/"+file.Name] = file
	}
}

// excludes reports whether a file that was written earlier should go.
func (w *wanted) excludes(name string) bool {
	if slices.ContainsFunc(w.spared, func(folder string) bool { return strings.HasPrefix(name, folder) }) {
		return false
	}
	if _, stays := w.files[name]; stays || w.within == nil {
		return !stays
	}
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		if w.within[name] {
			return true
		}
	}
	return false
}

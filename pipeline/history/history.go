// Package history records each run beside the cache, in plain files that outlive its index.
package history

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// A Request is what a user asked to run.
type Request struct {
	Recipe string `json:"recipe"`
	// Path is the recipe's file, relative to the cache's folder, or "" for a built-in recipe.
	Path string `json:"path,omitempty"`
	// Folder is the current folder, likewise.
	Folder    string   `json:"folder,omitempty"`
	Overrides []string `json:"set,omitempty"`
	Stages    []string `json:"stages,omitempty"`
	Where     []string `json:"where,omitempty"`
}

// A Run is one line of the history.
type Run struct {
	// Number counts the runs of a cache from 1.
	Number  int       `json:"number,omitempty"`
	ID      string    `json:"id"`
	Start   time.Time `json:"start"`
	Version string    `json:"version"`
	Request
	// Ended is false for a run that was killed or is still going, which has none of what follows.
	Ended       bool                    `json:"ended"`
	Interrupted bool                    `json:"interrupted,omitempty"`
	Seconds     float64                 `json:"seconds,omitempty"`
	Counts      map[pipeline.Status]int `json:"counts,omitempty"`
	Manifest    cache.Key               `json:"manifest,omitzero"`
}

// Begin records that a run has started.
func Begin(store *cache.Store, request Request) (*Run, error) {
	r := &Run{ID: rand.Text()[:12], Start: time.Now(), Version: pipeline.Version(), Request: request}
	return r, r.append(store)
}

// End records what became of a run.
func (r *Run) End(store *cache.Store, run *pipeline.Run, interrupted bool) (err error) {
	r.Ended, r.Interrupted, r.Seconds, r.Counts = true, interrupted, time.Since(r.Start).Seconds(), map[pipeline.Status]int{}
	for _, step := range run.Steps {
		if !step.Excused() {
			r.Counts[step.Status]++
		}
	}
	if r.Manifest, err = saveManifest(store, run); err != nil {
		return err
	}
	return r.append(store)
}

func (r *Run) append(store *cache.Store) error {
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return store.AppendLog(line)
}

// List returns the runs of a recipe, or of all if it is "", oldest first.
func List(store *cache.Store, recipe string) (runs []*Run, err error) {
	lines, err := store.Log()
	byID := map[string]*Run{}
	for _, line := range lines {
		run := &Run{}
		if json.Unmarshal(line, run) != nil { // a crash tore it
			continue
		}
		if begun := byID[run.ID]; begun != nil {
			run.Number = begun.Number
			*begun = *run
		} else {
			run.Number, byID[run.ID], runs = len(runs)+1, run, append(runs, run)
		}
	}
	return slices.DeleteFunc(runs, func(run *Run) bool { return recipe != "" && run.Recipe != recipe }), err
}

package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/scripting"
)

// An Input is what a node gets under one name: one result, or one for each point of the gathered axes.
type Input struct {
	Name string
	// Results are sorted by their labels; for a view, they are in the recipe's order.
	Results []*Result
	// Gathered lists the axes along which the results differ.
	Gathered []string

	// Only views are told the stage or loop that the input names, and its axes.
	Stage string
	Axes  []Axis
}

// A Result is the output of another node, cut down to the groups that its reader declared.
// Parts are loaded when they are read. It is safe for concurrent use.
type Result struct {
	// Point has only the gathered axes, unless the input's spec has Many or its kind GatherAll.
	Point Point

	// Failure says why there is no output, or is "". Of an input that may fail, it is only "failed".
	Failure string
	// Seconds is how long the node took when it ran. A reader of Times is told it.
	Seconds float64
	// Tuned is nil unless the result is of a trial. A reader of Settings is told it.
	Tuned *Tuned

	// Only views and commands are told these.
	Stage  string
	Kind   string
	Stream string // the name of its random stream
	Round  int    // from 1 inside a loop; for a loop itself, how many rounds it took

	// Only views are told these.
	Inputs []Input   // what the node was given; for a loop, the input "start"
	Rounds []*Result // for a loop, whose parts are its final state's: the nodes of each round in turn
	Trail  []*Result // those of Rounds that the loop's result rests on
	Search *Search   // that the result is a trial of

	store *partStore
	parts []cache.Part // sorted by name
	setup *Setup

	// scriptSetup is what only a script may see of the setup, and scriptReads where its reading is noted.
	scriptSetup *Setup
	scriptReads *ScriptReads
	// reading is that of the node which has the result as an input, if any.
	reading *reading
}

// A Setup is all that a recipe says of how to run one node.
type Setup struct {
	Kind string
	// Settings is an object with each of the kind's keys, defaults included.
	Settings json.RawMessage
	Args     json.RawMessage   `json:",omitempty"`
	Script   *scripting.Bundle `json:",omitempty"`
}

// bare drops what only serves error messages, so that a comment in the script changes nothing.
func (s *Setup) bare() *Setup {
	bare := *s
	if s.Script != nil {
		bare.Script = s.Script.Bare()
	}
	return &bare
}

// Setup returns the setup of the node, or nil if Settings is not among the groups read.
func (r *Result) Setup() *Setup { return r.setup }

func (r *Result) part(name string) (cache.Part, bool) {
	i, found := slices.BinarySearchFunc(r.parts, name, func(part cache.Part, name string) int { return cmp.Compare(part.Name, name) })
	if !found {
		return cache.Part{}, false
	}
	return r.parts[i], true
}

func (r *Result) member(group Group, name string) (cache.Part, error) {
	part, found := r.part(string(group) + "/" + name)
	if !found {
		return part, fmt.Errorf("%q is not among the input's %s%s", name, group, Suggest(name, r.names(group)))
	}
	r.note(group)
	return part, nil
}

func (r *Result) names(group Group) (names []string) {
	for _, part := range r.parts {
		if groupOf(part) == group {
			names = append(names, strings.TrimPrefix(part.Name, string(group)+"/"))
		}
	}
	return names
}

// Has reports whether the result has any part of a group.
func (r *Result) Has(group Group) bool {
	return slices.ContainsFunc(r.parts, func(part cache.Part) bool { return groupOf(part) == group })
}

// read returns a part's content, or nil if there is no such part.
func (r *Result) read(name string) ([]byte, error) {
	part, _ := r.part(name)
	return r.store.Read(part.Blob)
}

func (r *Result) decodeJSON(name string, into any) error {
	data, err := r.read(name)
	if err != nil || len(data) == 0 {
		return err
	}
	return json.Unmarshal(data, into)
}

// Metrics returns the result's metrics.
func (r *Result) Metrics() (map[string]float64, error) {
	r.note(Metrics)
	metrics := map[string]float64{}
	return metrics, r.decodeJSON(string(Metrics), &metrics)
}

// Notes returns the texts that stand beside the metrics.
func (r *Result) Notes() (map[string]string, error) {
	r.note(Metrics)
	notes := map[string]string{}
	return notes, r.decodeJSON(notesPart, &notes)
}

// TableNames lists the result's tables, sorted.
func (r *Result) TableNames() []string { return r.names(Tables) }

// Table loads a table.
func (r *Result) Table(name string) (Table, error) {
	part, err := r.member(Tables, name)
	if err != nil {
		return nil, err
	}
	data, err := r.store.Read(part.Blob)
	if err != nil {
		return nil, err
	}
	return decodeTable(data), nil
}

// FileNames lists the result's files, sorted.
func (r *Result) FileNames() []string { return r.names(Files) }

// CopyFile writes a file's content to w. If that fails, what was written is not to be used.
func (r *Result) CopyFile(w io.Writer, name string) error {
	part, err := r.member(Files, name)
	if err != nil {
		return err
	}
	return r.store.Copy(w, part.Blob)
}

// ExtractFile writes a file under its own name into the folder dir, which must exist.
func (r *Result) ExtractFile(dir, name string) error {
	part, err := r.member(Files, name)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, filepath.FromSlash(name))
	if strings.Contains(name, "/") {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
	}
	return r.store.Extract(part, path)
}

// Messages returns what the node said. Only views and commands are told.
func (r *Result) Messages() (messages []string, err error) {
	err = r.decodeJSON(messagesPart, &messages)
	return messages, err
}

// Log returns the node's log. Only views and commands are told.
func (r *Result) Log() (string, error) {
	log, err := r.read(logPart)
	return string(log), err
}

// Timing returns a series of times that the node recorded, or none. Only views, commands and readers of Times are told.
func (r *Result) Timing(name string) ([]float64, error) {
	data, err := r.read(timingPrefix + name)
	return decodeNumbers(data), err
}

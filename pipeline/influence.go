package pipeline

import (
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ngpipe/ngpipe/cache"
)

// This file follows which rows have shaped each part of an output. A kind that makes a dataset states a record of
// its rows. From there on no kind has to do anything: what a node gives is influenced by all that it really read.
// The records are parts named influence/GROUP/HASH, which go wherever GROUP goes. The pipeline never looks inside one.

const (
	influenceGroup = Group("influence")
	// choiceInfluence is read in place of a Choice by a stage that inherits it, whose key holds the setup already.
	choiceInfluence = influenceGroup + "/" + Choice
	offeredSuffix   = "/offered"
)

// An Influence is a record of rows that shaped a part of a result.
type Influence struct {
	Record []byte
	// Offered says that the rows were only handed to a program, which may or may not have used them.
	Offered bool
}

// Influence states that the only rows behind a group of the output are those of the records that it writes.
func (o *Output) Influence(group Group, records ...func(io.Writer) error) {
	o.forgetInfluences(group)
	o.stated[group] = true
	for _, write := range records {
		blob, err := o.store.Put(write)
		o.fail(err)
		o.addInfluence(group, blob.Hash.String(), blob)
	}
}

// Offer says that the node reads a group of its inputs only to hand it to a program.
func (n *Node) Offer(group Group) { n.reading.offered = group }

// Influences lists the records of the rows that shaped a group of the result.
func (r *Result) Influences(group Group) (influences []Influence, err error) {
	for _, part := range r.parts {
		if of, name := influenceOf(part); of == bearer(group) {
			record, err := r.store.Read(part.Blob)
			if err != nil {
				return nil, err
			}
			influences = append(influences, Influence{record, strings.HasSuffix(name, offeredSuffix)})
		}
	}
	return influences, nil
}

// bearer is the group whose records stand for a group. Tables share the metrics', which keeps entries small.
func bearer(group Group) Group {
	if group == Tables {
		return Metrics
	}
	return group
}

// influenceOf gives the group that a record belongs to and its name there, or "" for any other part.
func influenceOf(part cache.Part) (of Group, name string) {
	rest, isRecord := strings.CutPrefix(part.Name, string(influenceGroup)+"/")
	if !isRecord {
		return "", ""
	}
	group, name, _ := strings.Cut(rest, "/")
	return Group(group), name
}

func (o *Output) addInfluence(group Group, name string, blob cache.Blob) {
	name = string(influenceGroup) + "/" + string(group) + "/" + name
	o.parts[name] = cache.Part{Name: name, Blob: blob}
}

func (o *Output) forgetInfluences(group Group) {
	maps.DeleteFunc(o.parts, func(_ string, part cache.Part) bool {
		of, _ := influenceOf(part)
		return of == group
	})
}

// A reading collects the records behind all that one node has read. It is safe for concurrent use.
type reading struct {
	offered Group

	mu      sync.Mutex
	records map[string]cache.Blob
}

// note marks a group of the result as read.
func (r *Result) note(group Group) {
	if r.reading == nil {
		return
	}
	r.reading.mu.Lock()
	defer r.reading.mu.Unlock()
	for _, part := range r.parts {
		of, name := influenceOf(part)
		if of != bearer(group) {
			continue
		}
		if group == r.reading.offered {
			name = strings.TrimSuffix(name, offeredSuffix) + offeredSuffix
		}
		if r.reading.records == nil {
			r.reading.records = map[string]cache.Blob{}
		}
		r.reading.records[name] = part.Blob
	}
}

// spread gives what a node has read to each group of its output. A group that it passed on unchanged keeps its own
// records. So does a model, unless the node had several to choose from.
func (o *Output) spread(n *Node) {
	if len(n.reading.records) == 0 {
		return
	}
	influenced := map[Group]bool{Metrics: len(o.metrics) > 0}
	for _, part := range o.parts {
		group := groupOf(part)
		if group != influenceGroup && group != recordGroup && (!o.passed[part.Name] || group == Model && n.hasSeveralModels()) {
			influenced[bearer(group)] = true
		}
	}
	for group, is := range influenced {
		if !is || o.stated[group] {
			continue
		}
		for name, blob := range n.reading.records {
			o.addInfluence(group, name, blob)
		}
	}
}

func (n *Node) hasSeveralModels() bool {
	var models []cache.Hash
	for _, in := range n.inputs {
		for _, r := range in.Results {
			if part, found := r.part(string(Model)); found {
				models = append(models, part.Hash)
			}
		}
	}
	return len(slices.Compact(models)) > 1
}

package pipeline

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/scripting"
)

// The scripts of a loop share an object, `memory`. A node stores what its script changed there. It is shown the memory that
// its round began with and the changes of the nodes that it rests on, so what it sees does not depend on which ran first.

const (
	memoryPart = "record/memory"
	// maxMemoryBytes bounds what one node may write, since each later node is sent all of it.
	maxMemoryBytes = 16 << 20
)

// A LoopMemory is what the scripts of a loop have noted so far.
type LoopMemory struct {
	Values scripting.Literals `json:",omitempty"`
	// Influences are the records of the rows behind the nodes that wrote it, by name.
	Influences map[string]cache.Blob `json:",omitempty"`
}

// after returns the memory with the changes of some steps, in their order.
func (m LoopMemory) after(steps []*Step) (LoopMemory, error) {
	for _, step := range steps {
		if step.entry == nil || step.variant.Script == nil {
			continue
		}
		var changes scripting.Literals
		if err := step.Result().decodeJSON(memoryPart, &changes); err != nil {
			return m, err
		}
		if len(changes) == 0 {
			continue
		}
		influences := map[string]cache.Blob{}
		maps.Copy(influences, m.Influences)
		for _, part := range step.entry.Parts {
			if of, name := influenceOf(part); of != "" {
				influences[name] = part.Blob
			}
		}
		m = LoopMemory{m.Values.With(changes), influences}
	}
	return m, nil
}

// memoryFor is the memory once a step's sources within its branch have run, and any others that are listed.
func (b *branch) memoryFor(step *Step, others ...*Step) (LoopMemory, error) {
	needed := map[*Step]bool{step: true}
	var sources []*Step
	for _, s := range slices.Backward(b.steps) {
		if !needed[s] && !slices.Contains(others, s) {
			continue
		}
		sources = append(sources, s)
		for _, source := range slices.Concat(s.inputs...) {
			needed[source] = true
		}
	}
	slices.Reverse(sources)
	return b.from.memory.after(sources)
}

// appendMemoryLine gives a step with a script its memory, and adds that to its origin.
func (s *Step) appendMemoryLine(origin []byte) (_ []byte, err error) {
	if s.branch == nil || s.variant.Script == nil {
		return origin, nil
	}
	s.memory, err = s.branch.memoryFor(s)
	if err != nil || len(s.memory.Values) == 0 {
		return origin, err
	}
	text, err := json.Marshal(s.memory)
	return fmt.Appendf(origin, "memory\t%v\n", cache.HashOf(text)), err
}

// showMemory gives a node's script the memory.
func (n *Node) showMemory() (any, error) {
	if len(n.task.Memory.Values) > 0 {
		n.reading.add(n.task.Memory.Influences)
	}
	return n.memory.Show(n.script)
}

// keepMemory records what a node's script has changed in the memory.
func (n *Node) keepMemory(out *Output) error {
	if n.task.Stream.Round == 0 {
		return nil
	}
	changes, err := n.memory.Changes(n.script)
	if err != nil || len(changes) == 0 {
		return err
	}
	size := 0
	for _, literal := range changes {
		size += len(literal)
	}
	if size > maxMemoryBytes {
		return fmt.Errorf("the script left %d MB in memory, and the limit is %d; give large data as a table or a file", size>>20, maxMemoryBytes>>20)
	}
	out.putJSON(memoryPart, changes)
	return nil
}

// add counts more records as read.
func (r *reading) add(records map[string]cache.Blob) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.records == nil {
		r.records = map[string]cache.Blob{}
	}
	maps.Copy(r.records, records)
}

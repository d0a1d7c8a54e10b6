package pipeline

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

// A Lineage is the nodes that differ only in their kind's [Kind.Length], so that each is the beginning of the longer
// ones. The final state of the longest so far is kept among the checkpoints, for a longer one to go on from.
type Lineage struct {
	Key    cache.Key
	Length int64 // this node's
	// Fresh says not to go on from another node.
	Fresh bool `json:",omitempty"`
}

// lineage gives nil for a step whose kind has no Length, or whose recipe leaves it open.
func (s *Step) lineage(fresh bool) *Lineage {
	name := s.stage.kind.Length
	if name == "" {
		return nil
	}
	l, settings := &Lineage{Fresh: fresh}, map[string]json.RawMessage{}
	if json.Unmarshal(s.variant.Settings, &settings) != nil || json.Unmarshal(settings[name], &l.Length) != nil {
		return nil
	}
	delete(settings, name)
	hash := sha256.New()
	json.NewEncoder(hash).Encode(settings) // each value is valid
	for line := range bytes.Lines(s.origin) {
		if !bytes.HasPrefix(line, []byte("settings\t")) {
			hash.Write(line)
		}
	}
	l.Key = cache.Key(hash.Sum(nil))
	return l
}

// An ancestor is a finished node's state.
type ancestor struct {
	length  int64
	seconds float64 // that all the work up to it took
	state   []byte
}

const ancestorHead = 16

// ancestor gives the one that is kept, or one of length 0.
func (l *Lineage) ancestor(store *cache.Store) ancestor {
	stored := store.Checkpoint(l.Key)
	if len(stored) <= ancestorHead {
		return ancestor{}
	}
	return ancestor{int64(binary.LittleEndian.Uint64(stored)), math.Float64frombits(binary.LittleEndian.Uint64(stored[8:])), stored[ancestorHead:]}
}

func (l *Lineage) goesOnFrom(a ancestor) bool {
	return !l.Fresh && 0 < a.length && a.length <= l.Length
}

// worthKeeping is the least work that is kept for longer nodes. Less is done again about as soon as its state is written and read.
const worthKeeping = 5 * time.Millisecond

// Keep stores the state in which a node ends, for one with a higher [Kind.Length] to Load. It calls
// state only if that is worth storing, and stores nothing if it gives nil.
func (c *Checkpoint) Keep(state func() ([]byte, error)) error {
	seconds := c.earlier + time.Since(c.began).Seconds()
	if c.lineage == nil || c.lineage.Length <= c.longest && !c.lineage.Fresh || seconds < worthKeeping.Seconds() {
		return nil
	}
	final, err := state()
	if final == nil || err != nil {
		return err
	}
	head := binary.LittleEndian.AppendUint64(nil, uint64(c.lineage.Length))
	head = binary.LittleEndian.AppendUint64(head, math.Float64bits(seconds))
	return c.store.SaveCheckpoint(c.lineage.Key, append(head, c.reads.appendTo(final)...))
}

// GoesOnFrom says of a stale step which shorter run it would go on from, as in "epochs = 500", or is "".
func (s *Step) GoesOnFrom() string {
	if l := s.lineage(false); l != nil {
		if a := l.ancestor(s.run.store.Store); l.goesOnFrom(a) {
			return fmt.Sprint(s.stage.kind.Length, " = ", a.length)
		}
	}
	return ""
}

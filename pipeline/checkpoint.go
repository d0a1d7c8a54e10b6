package pipeline

import (
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

// checkpointInterval is the most work that a kill loses, unless saving is so slow that it would take over 2% of the time.
const checkpointInterval = time.Second

// A Checkpoint keeps a long node's state, so that it resumes after an interrupt or a kill.
// It is stored under the node's key, checksummed, and dropped when the node ends.
type Checkpoint struct {
	store *cache.Store
	key   cache.Key
	next  time.Time
	reads *ScriptReads // nil without a script

	lineage *Lineage
	began   time.Time
	longest int64   // the length of the ancestor that Load found
	earlier float64 // its seconds, if the node goes on from it
}

// Checkpoint returns the node's checkpoint.
func (n *Node) Checkpoint() *Checkpoint {
	if n.checkpoint == nil {
		n.checkpoint = &Checkpoint{store: n.store.Store, key: n.task.Key, next: time.Now().Add(checkpointInterval)}
		n.checkpoint.lineage, n.checkpoint.began = n.task.Lineage, time.Now()
		if n.task.Setup.Script != nil {
			n.checkpoint.reads = &n.scriptReads
		}
	}
	return n.checkpoint
}

// Load returns the state last saved, or else what a shorter node gave to Keep, or nil.
func (c *Checkpoint) Load() []byte {
	state := c.store.Checkpoint(c.key)
	if c.lineage != nil {
		a := c.lineage.ancestor(c.store)
		c.longest = a.length
		if state == nil && c.lineage.goesOnFrom(a) {
			state, c.earlier = a.state, a.seconds
		}
	}
	return c.reads.restore(state)
}

// Due reports whether it is time to Save. A stage should also save when its context ends.
func (c *Checkpoint) Due() bool { return time.Until(c.next) <= 0 }

// Save stores the state.
func (c *Checkpoint) Save(state []byte) error {
	start := time.Now()
	err := c.store.SaveCheckpoint(c.key, c.reads.appendTo(state))
	c.next = time.Now().Add(max(checkpointInterval, 50*time.Since(start)))
	return err
}

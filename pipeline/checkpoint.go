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
	reads *ScriptReads
}

// Checkpoint returns the node's checkpoint.
func (n *Node) Checkpoint() *Checkpoint {
	if n.checkpoint == nil {
		n.checkpoint = &Checkpoint{store: n.store.Store, key: n.task.Key, next: time.Now().Add(checkpointInterval), reads: &n.scriptReads}
	}
	return n.checkpoint
}

// Load returns the state last saved, or nil.
func (c *Checkpoint) Load() []byte {
	state := c.store.Checkpoint(c.key)
	if state != nil {
		c.reads.note(readSettings) // what the script read before is not known
	}
	return state
}

// Due reports whether it is time to Save. A stage should also save when its context ends.
func (c *Checkpoint) Due() bool { return time.Until(c.next) <= 0 }

// Save stores the state.
func (c *Checkpoint) Save(state []byte) error {
	start := time.Now()
	err := c.store.SaveCheckpoint(c.key, state)
	c.next = time.Now().Add(max(checkpointInterval, 50*time.Since(start)))
	return err
}

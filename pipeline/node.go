package pipeline

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/reads"
	"github.com/ngpipe/ngpipe/scripting"
)

// A Node is a stage at one point of its axes, as its Run sees it. It offers nothing that its key does not cover.
type Node struct {
	task    *Task
	store   *partStore
	watcher Watcher
	inputs  []Input
	script  *scripting.Runtime
	library scripting.Library
	memory  scripting.Lasting
	log     nodeLog
	// scriptReads is what the script has read of the inputs so far.
	scriptReads ScriptReads
	// reading has the rows behind all that the node has read so far.
	reading reading

	files        []*File
	declared     map[[2]string]int // the task's files by key and name
	used         []reads.Access
	tempDirs     []cache.Workspace
	lastProgress time.Time
	checkpoint   *Checkpoint
	reserved     int64 // bytes of memory
}

// Inputs returns the node's inputs, sorted by name.
func (n *Node) Inputs() []Input { return n.inputs }

// Gathered returns the results of an input, or nil if the recipe does not give it.
func (n *Node) Gathered(name string) []*Result {
	if i := slices.IndexFunc(n.inputs, func(in Input) bool { return in.Name == name }); i >= 0 {
		return n.inputs[i].Results
	}
	return nil
}

// Input returns the one result of an input that cannot be gathered, or nil if the recipe does not give it.
func (n *Node) Input(name string) *Result {
	if results := n.Gathered(name); results != nil {
		return results[0]
	}
	return nil
}

// Position is the node's place, from 1, on the axis that its kind added with [Check.Axis], or 0 if it added none.
func (n *Node) Position() int { return n.task.Position }

// Args returns the stage's `args` as a JSON object.
func (n *Node) Args() []byte {
	if n.task.Setup.Args == nil {
		return []byte("{}")
	}
	return n.task.Setup.Args
}

// Hook returns the hook of that name, or nil if the stage has none. A nil Hook can be called, and gives its default.
func (n *Node) Hook(name string) *scripting.Hook { return n.script.Hook(name) }

// SetHookTimeLimit changes how long one call of a hook may take.
func (n *Node) SetHookTimeLimit(limit time.Duration) { n.script.SetTimeLimit(limit) }

// Log returns the node's log, which `ngpipe show` prints and a failure ends with.
func (n *Node) Log() io.Writer { return &n.log }

// Cores is how many cores the node may use now. It grows as other nodes finish, so results must not depend on it.
func (n *Node) Cores() int { return max(n.watcher.Cores(), 1) }

// progressInterval is how often a node's progress is passed on.
const progressInterval = 100 * time.Millisecond

// Progress says what share of the work is done. It costs a reading of the clock, and calls
// detail, which may be nil, only when the progress is about to be shown.
func (n *Node) Progress(share float64, detail func() string) {
	if time.Since(n.lastProgress) < progressInterval {
		return
	}
	n.lastProgress = time.Now()
	text := ""
	if detail != nil {
		text = detail()
	}
	n.watcher.Progress(share, text)
}

// TempDir makes a folder that holds only the empty folders named. When the node ends it is emptied
// and used again, so no program may still be running in it.
func (n *Node) TempDir(folders ...string) (string, error) {
	w, err := n.store.NewWorkspace(folders)
	n.tempDirs = append(n.tempDirs, w)
	return w.Dir, err
}

// Keep leaves a folder from TempDir as it is, until the cache is next opened.
func (n *Node) Keep(dir string) {
	n.tempDirs = slices.DeleteFunc(n.tempDirs, func(w cache.Workspace) bool { return w.Dir == dir })
}

// Provenance tells a view what made the run. It is nil for other kinds.
func (n *Node) Provenance() *Provenance {
	if n.task.view == nil {
		return nil
	}
	return n.task.view.provenance
}

// A Provenance is all that went into a run.
type Provenance struct {
	Recipe    string // its name
	Title     string
	Text      string
	Overrides []string // as given to --set
	Seed      int64
	Version   string // of ngpipe
	// Scripts are the hook files and their imports. Inline hooks are in Text.
	Scripts []scripting.Source
	Files   []UsedFile
}

// A UsedFile is a file that a stage read.
type UsedFile struct {
	Stage, Path string
	SHA256      string
}

// close gives up what the node holds, and reports a file that changed while it was read.
func (n *Node) close() (err error) {
	n.script.Close()
	n.releaseMemory()
	for _, dir := range n.tempDirs {
		n.store.Recycle(dir)
	}
	for _, file := range n.files {
		if changed := file.Close(); changed != nil {
			err = changed
		}
	}
	return err
}

// logLimit is how much of the start of a log is kept, and how much of its end.
const logLimit = 512 << 10

// nodeLog keeps the two ends of what is written.
type nodeLog struct {
	mu      sync.Mutex
	text    []byte
	dropped int
}

func (l *nodeLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text = append(l.text, data...); len(l.text) > 3*logLimit {
		l.trim()
	}
	return len(data), nil
}

func (l *nodeLog) trim() {
	if excess := len(l.text) - 2*logLimit; excess > 0 {
		l.text, l.dropped = slices.Delete(l.text, logLimit, logLimit+excess), l.dropped+excess
	}
}

func (l *nodeLog) bytes() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trim(); l.dropped == 0 {
		return slices.Clone(l.text)
	}
	return slices.Concat(l.text[:logLimit], fmt.Appendf(nil, "\n[%d bytes left out]\n", l.dropped), l.text[logLimit:])
}

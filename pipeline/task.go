package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// A Task is all that it takes to run one node, here or, as JSON, on another machine.
type Task struct {
	Key      cache.Key
	Origin   []byte // the text of the key, for the node's entry
	Name     string // for people, as in "fit optimizer=sngl"
	Stage    string
	Setup    *Setup
	Stream   Stream
	Position int               `json:",omitempty"`
	Files    []NamedFile       `json:",omitempty"`
	Inputs   []TaskInput       `json:",omitempty"`
	Memory   LoopMemory        `json:",omitzero"`
	Places   map[string]string `json:",omitempty"` // for a KeyError
	// Project is the recipe's folder.
	Project string `json:",omitempty"`
	// Fresh says to start from the beginning, whatever checkpoint there is.
	Fresh   bool     `json:",omitempty"`
	Lineage *Lineage `json:",omitempty"`
	// Proposal is the work of a task that is no node.
	Proposal *Proposal `json:"-"`

	CPUs      int
	Resources Resources
	// Environment tells apart the values of the variables in the key. The task must run in a process that has the planner's.
	Environment string `json:",omitempty"`

	view *view
}

// A TaskInput is an [Input] whose parts lie in the store.
type TaskInput struct {
	Name     string
	Gathered []string `json:",omitempty"`
	// Reads are the groups that the stage's Run may read. The sources also have those that its script may.
	Reads []Group `json:",omitempty"`
	// AllLabels says that Run, and not only the script, may see the axes that are not gathered.
	AllLabels bool `json:",omitempty"`
	Sources   []TaskSource
}

// A TaskSource is a [Result] whose parts lie in the store.
type TaskSource struct {
	Point Point
	Parts []cache.Part `json:",omitempty"`
	Setup *Setup       `json:",omitempty"`
	Tuned *Tuned       `json:",omitempty"`
	// Failed is for an input that may fail, and Seconds for a reader of Times.
	Failed  bool    `json:",omitempty"`
	Seconds float64 `json:",omitempty"`
}

// An Outcome is how a task ended.
type Outcome struct {
	// Parts are in the store, if there is no Failure.
	Parts   []cache.Part `json:",omitempty"`
	Seconds float64
	// Earlier is the seconds of the shorter nodes that it went on from.
	Earlier float64 `json:",omitempty"`
	Failure string  `json:",omitempty"`
	// Used is what the node read without declaring it.
	Used *reads.Trace `json:",omitempty"`
	// Cause says whether the failure is worth another try.
	Cause Cause `json:",omitempty"`
	// Own says that the stage itself failed, as it would again.
	Own bool `json:",omitempty"`
	// Log is the end of a failed node's log.
	Log string `json:",omitempty"`
	// ScriptReads says which lines of the key the result depends on.
	ScriptReads ScriptReads `json:",omitempty"`
}

// A Cause is a sort of failure that is not the node's own.
type Cause string

// The causes.
const (
	Interrupted  Cause = "interrupted"
	FileChanged  Cause = "file changed"
	InputDamaged Cause = "input damaged"
	// Killed is what the system does to a process when memory runs out, perhaps through other nodes.
	Killed Cause = "killed"
)

func causeOf(ctx context.Context, err error) Cause {
	switch {
	case ctx.Err() != nil:
		return Interrupted
	case errors.Is(err, errChanged):
		return FileChanged
	case errors.Is(err, cache.ErrDamaged):
		return InputDamaged
	}
	return ""
}

// A Watcher follows a task while it runs.
type Watcher interface {
	// Progress says what share of the work is done.
	Progress(share float64, detail string)
	// Cores is how many cores the task may use now.
	Cores() int
}

func (c *coordinator) newTask(step *Step) *Task {
	s, v := step.stage, step.variant
	task := &Task{
		Key: step.Key, Origin: step.origin, Name: step.String(), Stage: s.name, Setup: &v.Setup, Stream: c.plan.streamOf(step), Files: step.files,
		Position: s.position(step.point, v.kindAxis.name), Fresh: c.forces(step) || c.mode == verifying, CPUs: v.cpus, Resources: v.resources,
		Environment: v.environment, Places: v.places, Project: c.plan.Recipe.Dir, Memory: step.memory,
	}
	task.Lineage = step.lineage(task.Fresh)
	if s.kind.View {
		task.view = c.plan.viewOf(step)
		return task
	}
	for i, l := range s.links {
		in := TaskInput{Name: l.name, Gathered: l.gathered, Reads: step.reads(l), AllLabels: s.seesLabels(l), Sources: make([]TaskSource, len(step.inputs[i]))}
		groups := in.Reads
		if v.Script != nil {
			groups = slices.Concat(groups, scriptGroups)
		}
		for j, source := range step.inputs[i] {
			in.Sources[j] = source.asSource(groups, v.Script != nil)
		}
		task.Inputs = append(task.Inputs, in)
	}
	return task
}

// reads lists the groups of an input that the step's Run can read.
func (s *Step) reads(l *link) []Group {
	return append(slices.Clip(s.stage.reads(l)), s.variant.alsoReads...)
}

// asSource cuts the step's output down to some groups.
func (s *Step) asSource(groups []Group, scripted bool) TaskSource {
	if s.entry == nil {
		return TaskSource{Point: s.stage.point(s.point), Failed: true}
	}
	source := TaskSource{Point: s.stage.point(s.point), Parts: partsOf(s.entry.Parts, groups)}
	if covers(groups, Settings) {
		source.Setup, source.Tuned = s.variant.bare(), s.Tuned()
	} else if scripted {
		source.Setup = &Setup{Settings: s.variant.Settings, Args: s.variant.Args}
	}
	if covers(groups, Times) {
		source.Seconds = s.elapsed()
	}
	return source
}

func (p *Plan) streamOf(step *Step) Stream {
	return Stream{p.Seed, step.variant.stream, cmp.Or(step.stage.position(step.point, ReplicateAxis), 1), step.Round, max(0, step.beam()-1)}
}

package pipeline

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
)

// A Status is what became of a node.
type Status string

// A run leaves each node with one of the first four, and an inspection with Cached, Stale, Waiting or Failed.
const (
	Ran     Status = "ran"
	Cached  Status = "cached"
	Failed  Status = "failed"
	Blocked Status = "blocked"
	Stale   Status = "stale"
	Waiting Status = "waiting"
)

// A Step is a node, or one whole loop, in one run.
type Step struct {
	// Status is "" until the step has ended.
	Status Status
	// Round counts from 1 inside a loop. For a loop itself it is how many rounds were started.
	Round int
	// Key is zero if the step's inputs were never known.
	Key cache.Key
	// Failure says why the step failed, or what it waits for or was blocked by.
	Failure string
	// Log is the end of a failed node's log.
	Log string

	run     *Run
	stage   *plannedStage
	point   int
	variant *variant
	entry   *cache.Entry // of a step that has an output
	seconds float64      // of one that ran or failed in this run
	origin  []byte       // kept until it is stored in the entry
	files   []NamedFile
	// outdated is an entry under the same key whose undeclared files have had these changes.
	outdated *cache.Entry
	changes  string
	// narrowOrigins are the lengths of the origin for a script that reads less than it is shown, by ScriptReads.
	narrowOrigins []int

	inputs     [][]*Step // for each link of the stage
	dependents []*Step
	waiting    int // for how many steps
	tries      int
	wanted     bool // it is selected, and not just needed
	lost       bool // it has no output because it failed, or something that it needs did
	loop       *iteration
	branch     *branch    // of a step inside a loop
	memory     LoopMemory // that its script is shown

	blockedBy *Step // the first cause
	// ownFailure is as Outcome.Own, and recalled says that the failure is from the cache.
	ownFailure, recalled bool
	trial                *trial
	rung                 *rung // of a step that runs a part of its trial's length
	// act is the work of a step that is no node, but serves a search.
	act    func()
	search *search
}

// Stage is the name of the step's stage or loop.
func (s *Step) Stage() string { return s.stage.name }

// Kind is the kind of the step's stage, or nil for a loop.
func (s *Step) Kind() *Kind { return s.stage.kind }

// Point is the step's place on its axes, and in its loop's beam.
func (s *Step) Point() Point {
	point := s.stage.point(s.point)
	if s.beam() > 0 {
		return append(slices.Clip(point), Coordinate{BeamAxis, NumberLabel(s.beam())})
	}
	return point
}

// beam is the step's place in its loop's beam, from 1, or 0 if there is none.
func (s *Step) beam() int {
	if s.branch == nil {
		return 0
	}
	return s.branch.number
}

// InLoop reports whether the step is a node of one round of a loop.
func (s *Step) InLoop() bool { return s.stage.within != nil }

// Setup is what the node ran with, or nil if that was never known.
func (s *Step) Setup() *Setup {
	if s.variant == nil {
		return nil
	}
	return &s.variant.Setup
}

// Seconds is the node's wall time when it ran, which for a cached one was in an earlier run.
func (s *Step) Seconds() float64 {
	if s.Status == Ran && s.seconds > 0 {
		return s.seconds
	}
	return s.cost()
}

// cost is Seconds with those of the shorter nodes that the node went on from.
func (s *Step) cost() float64 {
	if s.entry != nil {
		return s.entry.Seconds
	}
	return s.seconds
}

// elapsed is cost, or for a loop those of all its rounds.
func (s *Step) elapsed() (seconds float64) {
	if s.loop == nil {
		return s.cost()
	}
	for _, step := range s.loop.steps {
		seconds += step.cost()
	}
	return seconds
}

// String names the step, as in "fit optimizer=sngl replicate=2".
func (s *Step) String() string {
	if s.search != nil {
		return strings.TrimSpace("the tuning of " + s.stage.name + " " + s.search.point().String())
	}
	name := s.stage.name
	if len(s.stage.axes) > 0 || s.beam() > 0 {
		name += " " + s.Point().String()
	}
	if s.InLoop() {
		name += " round=" + strconv.Itoa(s.Round)
	}
	if s.rung != nil && s.variant != nil {
		length, _ := s.variant.length(s.stage.kind)
		name += fmt.Sprintf(" (to %s = %d)", s.stage.kind.Length, length)
	}
	return name
}

// HasOutput reports whether the step ran or was cached.
func (s *Step) HasOutput() bool { return s.entry != nil }

// HasMessages reports whether the node said anything.
func (s *Step) HasMessages() bool {
	return s.entry != nil && slices.ContainsFunc(s.entry.Parts, func(part cache.Part) bool { return part.Name == messagesPart })
}

// Result returns all of the step's output. It is empty if the step has none.
func (s *Step) Result() *Result {
	r := &Result{Point: s.Point(), Stage: s.stage.name, Round: s.Round, Seconds: s.cost(), store: s.run.store, setup: s.Setup()}
	r.Tuned, r.Search = s.Tuned(), s.searchSummary()
	if s.variant != nil {
		r.Stream = s.variant.stream
	}
	if s.stage.kind != nil {
		r.Kind = s.stage.kind.Name
	} else if r.setup != nil { // a loop has the kind of its final state
		r.Kind = r.setup.Kind
	}
	if s.entry != nil {
		r.parts = s.entry.Parts
	} else {
		r.Failure = s.Failure
	}
	return r
}

// Digest is one hash of all the parts of the step's output, without its log and timings.
func (s *Step) Digest() cache.Hash {
	var data []byte
	for _, part := range partsOf(s.Result().parts, []Group{Everything}) {
		data = append(appendText(data, part.Name), part.Hash[:]...)
	}
	return cache.HashOf(data)
}

// RawMetrics returns the step's metrics as a JSON object.
func (s *Step) RawMetrics() ([]byte, error) {
	if s.entry != nil {
		for _, part := range s.entry.Parts {
			if part.Name == string(Metrics) {
				return s.run.store.Read(part.Blob)
			}
		}
	}
	return []byte("{}"), nil
}

// Files lists the parts of the step's output that are files, each under its own name.
func (s *Step) Files() []cache.Part {
	if s.entry == nil {
		return nil
	}
	files := partsOf(s.entry.Parts, []Group{Files})
	for i := range files {
		files[i].Name = files[i].Name[len(Files)+1:]
	}
	return files
}

// NamedFiles lists the files that the node's key covers.
func (s *Step) NamedFiles() []NamedFile { return s.files }

// after makes the step wait for another.
func (s *Step) after(other *Step) {
	if other.Status == "" {
		s.waiting++
		other.dependents = append(other.dependents, s)
	}
}

// blame words why a step that needs s cannot run, naming the first cause.
func (s *Step) blame() string {
	if s.Status == Blocked || s.Status == Waiting {
		return s.Failure
	}
	if s.Status == Stale {
		return fmt.Sprintf("needs %v, which is stale", s)
	}
	return fmt.Sprintf("needs %v, which failed", s)
}

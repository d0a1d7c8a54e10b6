package report

import (
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/thin"
)

// A training run is one with this table, which has an epoch and at least one of the errors.
const (
	curveTable       = "curve"
	epochColumn      = "epoch"
	sseColumn        = "sse"
	validationColumn = "validation_error"
)

// finestOctave is the detail that is kept of each run: 2^6 cells to a doubling of its epochs.
const finestOctave = 6

// A trace is what the report keeps of a training curve, which may be too long to hold for every run at once.
type trace struct {
	// judged is the column that stop_at applies to.
	judged   string
	byEpoch  map[string]thin.Curve
	byTime   thin.Curve
	arrivals map[level]pipeline.Arrival
}

// A level is a value of one of the errors.
type level struct {
	column string
	value  float64
}

func (s *study) isTraining() bool {
	return slices.ContainsFunc(s.runs, func(r *run) bool { return r.trace != nil })
}

// readTrace gives a training run its trace, and the metrics of its way to the goal.
func (s *study) readTrace(r *run) error {
	curve, err := r.Curve()
	if curve == nil || err != nil {
		return err
	}
	t := &trace{judged: curve.Judged, byEpoch: map[string]thin.Curve{}, arrivals: map[level]pipeline.Arrival{}}
	for _, column := range curve.Table {
		if !column.IsText() && column.Name != epochColumn && column.Name != seconds {
			t.byEpoch[column.Name] = thin.Keep(thin.Curve{X: curve.Epochs, Y: column.Numbers}, thin.Octaves(finestOctave))
		}
	}
	t.byTime = thin.Keep(thin.Curve{X: curve.Seconds, Y: numbers(curve.Table, t.judged)}, thin.Octaves(finestOctave))
	for _, l := range s.levels(r, t.judged) {
		t.arrivals[l] = curve.Arrival(l.column, l.value)
	}
	if s.goal != nil {
		curve.Race(r.figures, *s.goal)
	}
	r.trace = t
	return nil
}

// levels lists the goal, and the errors that references give for this run.
func (s *study) levels(r *run, judged string) (levels []level) {
	if s.goal != nil {
		levels = append(levels, level{judged, *s.goal})
	}
	for _, ref := range s.References {
		if l, found := ref.level(); found && ref.Where.matches(r.point) {
			levels = append(levels, l)
		}
	}
	return levels
}

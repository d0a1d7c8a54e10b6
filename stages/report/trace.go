package report

import (
	"encoding/json"
	"math"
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
	arrivals map[level]arrival
}

// A level is a value of one of the errors.
type level struct {
	column string
	value  float64
}

// An arrival is when an error was first at or below a level. It is infinite if that never happened.
type arrival struct{ epoch, seconds float64 }

func (s *study) isTraining() bool {
	return slices.ContainsFunc(s.runs, func(r *run) bool { return r.trace != nil })
}

// readTrace gives nil for a run that is not training.
func (s *study) readTrace(r *run) (*trace, error) {
	if !slices.Contains(r.TableNames(), curveTable) {
		return nil, nil
	}
	table, err := r.Table(curveTable)
	if err != nil {
		return nil, err
	}
	t := &trace{judged: validationColumn, byEpoch: map[string]thin.Curve{}, arrivals: map[level]arrival{}}
	if numbers(table, validationColumn) == nil {
		t.judged = sseColumn
	}
	epochs, judged := numbers(table, epochColumn), numbers(table, t.judged)
	if len(epochs) == 0 || len(judged) == 0 || !slices.IsSorted(epochs) {
		return nil, nil
	}
	times, err := timesOf(r, table)
	if err != nil {
		return nil, err
	}
	for _, column := range table {
		if !column.IsText() && column.Name != epochColumn && column.Name != seconds {
			t.byEpoch[column.Name] = thin.Keep(thin.Curve{X: epochs, Y: column.Numbers}, thin.Octaves(finestOctave))
		}
	}
	t.byTime = thin.Keep(thin.Curve{X: times, Y: judged}, thin.Octaves(finestOctave))
	for _, l := range s.levels(r, t.judged) {
		t.arrivals[l] = arrival{math.Inf(1), math.Inf(1)}
		if row := slices.IndexFunc(numbers(table, l.column), func(v float64) bool { return v <= l.value }); row >= 0 {
			t.arrivals[l] = arrival{epochs[row], times[row]}
		}
	}
	return t, nil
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

// timesOf gives the seconds at each row of a curve. Without a record of them, epochs are taken to be equally long.
func timesOf(r *run, curve pipeline.Table) ([]float64, error) {
	if times := numbers(curve, seconds); times != nil && slices.IsSorted(times) {
		return times, nil
	}
	times, err := r.Timing(curveTable)
	if err != nil || len(times) == curve.Len() {
		return times, err
	}
	times = slices.Clone(numbers(curve, epochColumn))
	perEpoch := r.Seconds / max(times[len(times)-1], 1)
	for i := range times {
		times[i] *= perEpoch
	}
	return times, nil
}

// sharedStopAt is the stop_at of the runs that have one, if they agree.
func sharedStopAt(runs []*run) (shared *float64) {
	for _, r := range runs {
		var keys struct {
			StopAt *float64 `json:"stop_at"`
		}
		// Another kind's stop_at may be no number, and is then no goal.
		if r.Setup() == nil || json.Unmarshal(r.Setup().Settings, &keys) != nil || keys.StopAt == nil {
			continue
		}
		if shared != nil && *shared != *keys.StopAt {
			return nil
		}
		shared = keys.StopAt
	}
	return shared
}

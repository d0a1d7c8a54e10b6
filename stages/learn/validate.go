package learn

// A Validator measures weights on rows that take no part in the steps.
type Validator interface {
	// Len is the number of rows.
	Len() int
	Validate(weights []float64) (Validation, error)
	// Estimate gives about what Validate's Error would be, quickly, from n of the rows. It may be NaN.
	Estimate(weights []float64, n int) float64
}

// A Validation is what a Validator finds. Lower is better.
type Validation struct {
	// Error is the figure in which a goal is given.
	Error float64
	// Criterion is the figure by which epochs are compared if there is no goal. It may be the Error.
	Criterion float64
	// Loss is the mean over the rows of what training lowers.
	Loss float64
}

// sampleRows is how many of a table's rows an error is estimated from, where measuring all would slow training down.
func sampleRows(rows int) int {
	if rows <= 2048 {
		return rows
	}
	return min(max(rows/8, 1024), 4096)
}

// A goalWatch looks within an epoch for the moment that the goal is met, since on a large table that may come in the
// first. It estimates the error, and measures it only when the estimate says that it is time.
type goalWatch struct {
	rows         Validator
	goal         float64
	pauses, next int     // how many there have been, and at which to look again
	excess       float64 // of the error over its estimate
	excessKnown  bool
	// found is the last measurement, and met whether it ended the epoch.
	found Validation
	met   bool
}

// sampleMargin is how far above the goal an estimate may be while the error may still meet it.
const sampleMargin = 1.05

// due reports whether to look in this pause. Looks grow rarer, so that they stay a small share of the work.
func (w *goalWatch) due() bool {
	w.pauses++
	if w.pauses < w.next {
		return false
	}
	w.next = w.pauses + 1 + w.pauses/8
	return true
}

// look sets met if the weights meet the goal.
func (w *goalWatch) look(weights []float64) (err error) {
	estimate := w.rows.Estimate(weights, sampleRows(w.rows.Len()))
	if promising := estimate+w.excess <= w.goal || !w.excessKnown && estimate <= sampleMargin*w.goal; !promising {
		return nil
	}
	w.found, err = w.rows.Validate(weights)
	w.excess, w.excessKnown, w.met = w.found.Error-estimate, true, err == nil && w.found.Error <= w.goal
	return err
}

package learn

// A Validator measures weights on rows that take no part in the steps.
type Validator interface {
	// Len is the number of rows.
	Len() int
	Validate(weights []float64) (Validation, error)
	// Sample gives a Validator of n of the rows, evenly spread, where n is below Len.
	Sample(n int) (Validator, error)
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
// first. It measures a sample of the validation rows, and all of them only when the sample says that it is time.
type goalWatch struct {
	all, sample  Validator
	goal         float64
	pauses, next int     // how many there have been, and at which to look again
	excess       float64 // of the error on all rows over that on the sample, once that is known
	// found is the last measurement of all rows, and met whether it ended the epoch.
	found Validation
	met   bool
}

// sampleMargin is how far above the goal a sample's error may be while that of all rows may still meet it.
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
	rows := sampleRows(w.all.Len())
	if rows == w.all.Len() {
		return w.confirm(weights)
	}
	if w.sample == nil {
		if w.sample, err = w.all.Sample(rows); err != nil {
			return err
		}
	}
	estimate, err := w.sample.Validate(weights)
	promising := estimate.Error+w.excess <= w.goal || w.excess == 0 && estimate.Error <= sampleMargin*w.goal
	if err != nil || !promising {
		return err
	}
	err = w.confirm(weights)
	w.excess = w.found.Error - estimate.Error
	return err
}

func (w *goalWatch) confirm(weights []float64) (err error) {
	w.found, err = w.all.Validate(weights)
	w.met = err == nil && w.found.Error <= w.goal
	return err
}

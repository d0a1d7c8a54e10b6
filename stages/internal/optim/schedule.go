package optim

import "math"

// A schedule watches the errors from epoch to epoch. A stall is a stretch of epochs without progress; several in
// a row end training. It answers each with a firmer prior if the model is overfitting, and
// else with a lower rate, for the settings that follow its advice.
type schedule struct {
	stepsPerEpoch int
	leastWindow   int // the epochs of the shortest stall
	patience      int // epochs without progress that end training, in place of the stalls
	lastStall     int // the stall that ends training, or 0 if none does
	rated         bool
	trivialSSE    float64 // per row, of predicting the mean
	floor         float64 // a loss per row that is as good as none

	best              reading // the lowest watched errors so far, and the training loss at the last progress
	progressAt, since int     // the epochs of the last progress, and of that or the last stall
	stalls            int
	cooling, firmness float64
	noiseLevel        float64
	stalled           bool
}

// A reading is an epoch's errors per row. Without validation rows, the training rows are the watched ones.
type reading struct {
	err, loss           float64 // on the watched rows
	trainLoss, trainSSE float64
}

const (
	leastProgress = 0.002 // as a share of the error or the loss
	searchWindow  = 5     // the epochs of a stall, where each epoch searches for its step
	roundStalls   = 6     // after so many in a row, the rate and the prior start again
	plateauSteps  = 3000
	leastCooling  = 1.0 / 64
	firstFirmness = 0.04
	mostFirmness  = 3
	// classNoise stands in for the variance of the errors, which classes lack and numbers lack at first.
	classNoise = 0.25
)

func newSchedule(s Settings, stepsPerEpoch int, trivialSSE float64) schedule {
	c := schedule{
		stepsPerEpoch: stepsPerEpoch, patience: s.Patience, rated: s.Method.Rated(),
		trivialSSE: trivialSSE, best: reading{err: math.MaxFloat64, loss: math.MaxFloat64}, cooling: 1, firmness: firstFirmness, noiseLevel: classNoise,
	}
	// A goal calls for haste, and for more tries before giving up.
	steps, rounds := 300, 2
	if s.StopAt != Unset {
		steps, rounds = 120, 3
	}
	if c.leastWindow = max(1, steps/stepsPerEpoch); !c.rated {
		c.leastWindow = searchWindow
	}
	if s.Epochs == Unset {
		c.lastStall = rounds * roundStalls
	}
	if s.Method.Batched() {
		c.floor = 1e-7
	}
	return c
}

// suitLM restarts the count of stalls for LM. It has no noise of batches to keep it from overfitting, so its prior starts firmer.
func (c *schedule) suitLM() {
	c.leastWindow, c.stalls, c.stalled, c.firmness = searchWindow, 0, false, 4*firstFirmness
}

// rate is the share of the first rate that an epoch has.
func (c *schedule) rate(epoch int) float64 {
	steps := float64(epoch-1) * float64(c.stepsPerEpoch)
	return c.cooling / math.Sqrt(1+steps/10_000)
}

// shrink is the strength of the adaptive prior. As in a Bayesian fit, it is in proportion to the errors' variance.
func (c *schedule) shrink() float64 { return c.firmness * c.noiseLevel }

func (c *schedule) observe(epoch int, now reading) {
	const enough = 1 - leastProgress
	switch {
	case now.err < c.best.err*enough || now.loss+c.floor < c.best.loss*enough:
		c.best = reading{err: min(c.best.err, now.err), loss: min(c.best.loss, now.loss), trainLoss: now.trainLoss}
		c.progressAt, c.since, c.stalls = epoch, epoch, 0
	case now.trainSSE > 0.9*c.trivialSSE && epoch*c.stepsPerEpoch < plateauSteps && c.rated:
		c.since = epoch // Nothing has been learned yet, as is usual for a while with parities and the like.
	case epoch-c.since >= min(max(c.leastWindow, epoch/10), 5*c.leastWindow):
		c.since = epoch
		c.stall(now)
	}
	if c.stalled = c.lastStall > 0 && c.stalls >= c.lastStall; c.patience > 0 {
		c.stalled = epoch-c.progressAt >= c.patience
	}
}

func (c *schedule) stall(now reading) {
	switch c.stalls++; {
	case c.stalls%roundStalls == 0 && c.lastStall > c.stalls:
		c.cooling, c.firmness = 1, firstFirmness
	case now.loss > 1.005*c.best.loss && now.trainLoss < c.best.trainLoss:
		c.cooling, c.firmness = max(0.7*c.cooling, leastCooling), min(3*c.firmness, mostFirmness)
	default:
		c.cooling = max(c.cooling/2, leastCooling)
	}
}

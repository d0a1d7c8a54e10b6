// Package auto is all that training decides for the user: which method to take, how the rate and the prior answer
// stalls, when Levenberg-Marquardt takes over, and how to stop without validation rows.
package auto

import (
	"math"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
)

// tuned holds the constants. A change to any of them is a change to the Version of the kind train.
var tuned = struct {
	// The schedule. Its constants come from one random search over twenty tables, together with those of EKFAC.
	coolingSteps            float64 // the rate falls as 1/√(1 + steps/coolingSteps)
	stuckCooling            float64 // what a stall multiplies the rate by
	overfitCooling          float64 // the same for one that is put down to overfitting
	leastCooling            float64
	firstShrink, mostShrink float64 // the adaptive prior's strength, as a multiple of the errors' variance
	// On ramps it is so many times firmer, as most are idle. That cut the log loss on a table of churn by a third.
	rampsShrink   float64
	overfitShrink float64 // what overfitting multiplies that by
	classVariance float64 // stands in for the variance of classes, and for that of numbers at first

	// LM. On a target with hardly any noise it reached in 0.04 s an error that took EKFAC 8 s. Without the
	// adaptive prior it overfitted small tables; with it, it can take over at a few percent of the variance.
	cheapWork        float64 // the most multiplications in an epoch of LM, where the user did not ask for it
	handOverVariance float64 // the share of the targets' variance below which it takes over
	handOverWait     float64 // EKFAC first spends what so many epochs of LM would, in case that is enough
	handOverDamping  float64 // LM's first, for each row: it begins near a minimum
	handOverShrink   float64 // in place of firstShrink, as LM has no noise of batches to keep it from overfitting

	// The rehearsal. It cut the test error of five tables by up to 13%, against holding a fifth of the rows out for good.
	leastRows    int // of which some can be spared
	spareEvery   int // one row in so many is spared,
	sparePerRoot int // but at most this many times the root of their number
}{
	coolingSteps: 10_000, stuckCooling: 0.5, overfitCooling: 0.7, leastCooling: 1.0 / 64,
	firstShrink: 0.04, mostShrink: 3, rampsShrink: 6, overfitShrink: 3, classVariance: 0.25,
	cheapWork: 2e9, handOverVariance: 0.04, handOverWait: 2, handOverDamping: 1e-4, handOverShrink: 0.16,
	leastRows: 50, spareEvery: 5, sparePerRoot: 20,
}

// A Wish is what a recipe says that bears on the choices.
type Wish struct {
	// Method is nil to have one chosen.
	Method *learn.Method
	// SetsSteps says that a rate, a batch or another key is set that of auto's methods only EKFAC has.
	SetsSteps   bool
	SetsDamping bool
	Stopping    learn.Stopping
	Validates   bool // whether there are validation rows
	// Complete says that the rows hold every possible input, so that there is no other row to predict.
	Complete bool
	Squared  bool // whether the loss is the squared error of numbers
	Ramps    bool // whether the numbers are encoded piecewise
	Smooth   bool // whether it has no kink, at which LM would stick
}

// A Choice is how to train.
type Choice struct {
	Method learn.Method
	// Settings are the method's defaults, which the caller may change.
	Settings learn.Settings
	Stopping learn.Stopping
	Ramps    bool // as in the Wish
	// HandsOver lets LM go on from where EKFAC has come to.
	HandsOver bool
	// Rehearses says to hold rows out first, in order to find how long to train on all of them: see [Spare].
	Rehearses bool
}

// Choose picks LM where an exact fit is wanted and its epochs are cheap, and else EKFAC, which also generalises better.
// It decides the shape's Exact itself.
func Choose(shape learn.Shape, w Wish) Choice {
	shape.Exact = !w.Validates && (w.Stopping.Goal != learn.Unset || shape.Rows < tuned.leastRows || w.Complete)
	c := Choice{Method: methods.EKFAC, Stopping: w.Stopping, Ramps: w.Ramps}
	free := w.Method == nil && !w.SetsSteps && !shape.Noisy
	if w.Method != nil {
		c.Method = *w.Method
	} else if free && shape.Exact && w.Smooth && learn.FisherWork(shape.Net, shape.Rows) < tuned.cheapWork {
		c.Method = methods.LM
	}
	c.Settings = c.Method.Defaults(shape)
	openEnded := c.Method.Name == methods.EKFAC.Name && w.Stopping.Epochs == learn.Unset
	c.HandsOver = openEnded && free && w.Squared && !w.SetsDamping
	c.Rehearses = openEnded && !w.Validates && !shape.Exact
	return c
}

// Spare divides so many training rows at random, for a rehearsal.
func Spare(rows int, random *rand.Rand) (train, validation []int) {
	order := make([]int, rows)
	learn.Shuffle(order, random)
	spared := min(rows/tuned.spareEvery, int(math.Sqrt(float64(rows)))*tuned.sparePerRoot)
	return order[spared:], order[:spared]
}

package learn

import "math"

// Stopping says when training ends.
type Stopping struct {
	Epochs   int     // after exactly this many, unless Unset
	Patience int     // after this many without progress, or 0 to count stalls
	Stalls   int     // after this many short ones in a row, or 0 for as many as suit the other settings
	Goal     float64 // at this validation error, or without validation rows this SSE, unless Unset
}

// Unset marks a setting that is left open.
const Unset = -1

// A Stall is a stretch of epochs without progress. Several in a row end training, and a schedule may answer each.
type Stall int

// How an epoch may end.
const (
	NoStall     Stall = iota
	Stuck             // in a stall without a sign of its cause
	Overfitting       // in one where the training loss still falls, while that of the validation rows has risen
	NewRound          // in the last of a round of stalls, after which a schedule had best start again
)

// The constants of stopping, which were chosen together with those of the package auto.
const (
	leastProgress = 0.002 // as a share of the criterion or the loss
	overfitMargin = 1.005 // how far the watched loss must be above its lowest to count as risen
	stallSteps    = 300   // the shortest stall; a long run's grow to a tenth of its epochs, up to longestStall times this
	goalSteps     = 120   // the same with a goal or a given number of stalls, which call for haste
	searchEpochs  = 5     // the same for a method without a rate, which searches for each step
	longestStall  = 5
	roundStalls   = 6
	rounds        = 2 // that end training; with a goal there is one more
	// Parities and the like learn nothing for a while, so no stall is counted within plateauSteps
	// as long as the squared error is above plateauShare of that of predicting the mean.
	plateauSteps = 3000
	plateauShare = 0.9
	// With a given number of stalls the wait is shorter, since a rare class keeps the error up there for good.
	hastyPlateauSteps = 600
	// batchFloor is a loss per row that is as good as none, beside the noise of batches.
	batchFloor = 1e-7
)

// These end an open-ended training sooner where more epochs would only overfit. They were chosen on 18 small tables.
// On 13 others they took the epochs to about half, and the test error 2% down.
const (
	// A stall lasts only shortStall of its usual length if the watched loss is so far above its lowest, while the training loss falls.
	clearOverfit = 1.02
	shortStall   = 0.1
	// Not so if less than this share of the variance is unexplained: small tables of smooth laws then lost 8%.
	closeFit = 0.04
	// classFloor, as a share of the error of always guessing, is a fall in the log loss of classes that counts as none.
	// Where the validation rows are all right, that loss falls for ever as the model grows too sure.
	classFloor = 0.002
)

// progress counts stalls.
type progress struct {
	stepsPerEpoch int
	window        int // the epochs of the shortest stall
	patience      int
	lastStall     int // the stall that ends training, or 0 if none does
	rated         bool
	hasty         bool    // whether the number of stalls is given
	plateau       int     // in steps
	meanSSE       float64 // per row, of predicting the mean
	floor         float64 // of the loss
	openEnded     bool    // whether there is neither a goal nor a number of stalls
	classes       bool    // whether the watched rows are held out, and their target is a class
	classFloor    float64 // of the criterion and the loss

	best              standing // the lowest watched figures so far, and the training loss at the last progress
	progressAt, since int      // the epochs of the last progress, and of that or the last stall
	stalls            int
	stalled           bool
}

// A standing is an epoch's errors per row. Without validation rows, the training rows are the watched ones.
type standing struct {
	criterion, loss     float64 // on the watched rows
	trainLoss, trainSSE float64
}

func newProgress(stop Stopping, meanSSE float64, batched, validatesClasses bool) progress {
	p := progress{patience: stop.Patience, lastStall: stop.Stalls, meanSSE: meanSSE, best: standing{criterion: math.MaxFloat64, loss: math.MaxFloat64}}
	if stop.Epochs == Unset && stop.Stalls == 0 {
		p.lastStall = rounds * roundStalls
		if stop.Goal != Unset {
			p.lastStall += roundStalls
		}
	}
	p.hasty, p.plateau = stop.Stalls > 0, plateauSteps
	if p.hasty {
		p.plateau = hastyPlateauSteps
	}
	if batched {
		p.floor = batchFloor
	}
	p.openEnded, p.classes = !p.hasty && stop.Goal == Unset, validatesClasses
	if p.openEnded && p.classes {
		p.classFloor = classFloor * meanSSE
	}
	return p
}

// suit starts the count of stalls for a method.
func (p *progress) suit(m Method, stepsPerEpoch int, hasGoal bool) {
	p.stepsPerEpoch, p.rated, p.stalls, p.stalled = stepsPerEpoch, m.Uses(Rate), 0, false
	switch {
	case !p.rated:
		p.window = searchEpochs
	case hasGoal || p.hasty:
		p.window = max(1, goalSteps/stepsPerEpoch)
	default:
		p.window = max(1, stallSteps/stepsPerEpoch)
	}
}

func (p *progress) observe(epoch int, now standing) (stall Stall) {
	const enough = 1 - leastProgress
	switch {
	case now.criterion+p.classFloor < p.best.criterion*enough || now.loss+p.floor+p.classFloor < p.best.loss*enough:
		p.best = standing{criterion: min(p.best.criterion, now.criterion), loss: min(p.best.loss, now.loss), trainLoss: now.trainLoss}
		p.progressAt, p.since, p.stalls = epoch, epoch, 0
	case p.rated && now.trainSSE > plateauShare*p.meanSSE && epoch*p.stepsPerEpoch < p.plateau:
		p.since = epoch
	case epoch-p.since >= p.stallEpochs(epoch, now):
		p.since = epoch
		p.stalls++
		stall = p.diagnose(now)
	}
	if p.patience > 0 {
		p.stalled = epoch-p.progressAt >= p.patience
	} else {
		p.stalled = p.lastStall > 0 && p.stalls >= p.lastStall
	}
	return stall
}

// stallEpochs is how many epochs without progress make a stall.
func (p *progress) stallEpochs(epoch int, now standing) int {
	shortest := p.window
	if p.openEnded && p.rated && p.overfits(now, clearOverfit) && !p.fitsClosely(now) {
		shortest = int(math.Ceil(shortStall * float64(p.window)))
	}
	return min(max(shortest, epoch/10), longestStall*p.window)
}

// fitsClosely reports whether little of some numbers' variance is left on the watched rows. The training rows give the SSE for a loss.
func (p *progress) fitsClosely(now standing) bool {
	return !p.classes && p.best.loss*now.trainSSE < closeFit*p.meanSSE*now.trainLoss
}

// overfits reports whether the training loss has fallen since the last progress, while the watched one has risen by a factor.
func (p *progress) overfits(now standing, factor float64) bool {
	return now.loss > factor*p.best.loss && now.trainLoss < p.best.trainLoss
}

func (p *progress) diagnose(now standing) Stall {
	switch {
	case p.stalls%roundStalls == 0 && p.stalls < p.lastStall:
		return NewRound
	case p.overfits(now, overfitMargin):
		return Overfitting
	}
	return Stuck
}

func (p *progress) checkpoint(s *State) {
	s.Floats(&p.best.criterion, &p.best.loss, &p.best.trainLoss)
	s.Ints(&p.progressAt, &p.since, &p.stalls)
	s.Bools(&p.stalled)
}

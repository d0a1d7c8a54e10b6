package smlp

import (
	"math"
	"math/rand/v2"
)

// A Fit is a model with its measures on some data.
type Fit struct {
	*Perceptron
	// LogLikelihood is summed over the rows, and Objective adds the prior to it.
	LogLikelihood, Objective float64
	// Iterations is how many were taken, and Converged whether more would be of no use.
	Iterations int
	Converged  bool

	misfit, penalty float64
}

// loss is how far the objective falls short of a perfect fit's.
func (f Fit) loss() float64 { return f.misfit + f.penalty }

// Criterion is an information criterion's value on the data that was fitted. Lower is better.
func (f Fit) Criterion(penalty Penalty, d *Data) float64 {
	return 2 * (penalty.prices(d, f.Shape).of(f.Perceptron) - f.LogLikelihood)
}

func (f *fitter) result() Fit {
	logLikelihood, penalty := f.data.saturated-f.misfit, f.penalty()
	return Fit{Perceptron: f.model, LogLikelihood: logLikelihood, Objective: logLikelihood - penalty, misfit: f.misfit, penalty: penalty}
}

// Measure returns p's measures as it stands.
func Measure(p *Perceptron, d *Data, cores int) Fit {
	f := newFitter(d, cores)
	defer f.release()
	f.loadWith(p, false)
	return f.result()
}

// Options say how to fit a model.
type Options struct {
	// EM asks for the EM algorithm, which takes at most MaxEnumerated units,
	// in place of Fisher scoring.
	EM bool
	// Iterations is the most to take.
	Iterations int
	Cores      int
	// Temperature, if set, gives EM's temperature for the iteration that follows a fit.
	Temperature func(last Fit) (float64, error)
	// Stop, if set, sees the start and each iteration's result, and decides in place of Converged whether to end.
	Stop func(Fit) (bool, error)
	// Between, if set, is called before each iteration but the first, and may ask for the fit's progress.
	Between func(func() *Progress) error
	// Resume, if set, is the progress of the same fit, from which it goes on to the same bits.
	Resume *Progress
}

// Progress is all that a fit carries from one iteration to the next.
type Progress struct {
	Iterations                int
	Weights, Before, Gradient []float64
	Curvature                 matrix
	Pace                      pace
	Stride                    stride
}

// Maximize fits a copy of p to d from its present weights.
func Maximize(p *Perceptron, d *Data, o Options) (Fit, error) {
	f := newFitter(d, o.Cores)
	defer f.release()
	a := ascent{Options: o, scorer: f.scorer()}
	f.load(p.Clone())
	if o.Resume != nil {
		a.resume(o.Resume)
	} else if stop, err := a.ends(); stop || err != nil {
		return a.fit(), err
	}
	for {
		if err := a.iterate(); err != nil {
			return a.fit(), err
		}
		if stop, err := a.ends(); stop || err != nil {
			return a.fit(), err
		}
		if o.Between == nil {
			continue
		}
		if err := o.Between(a.progress); err != nil {
			return a.fit(), err
		}
	}
}

// An ascent is one call of Maximize.
type ascent struct {
	Options
	scorer
	pace       pace
	iterations int
}

func (a *ascent) fit() Fit {
	fit := a.result()
	fit.Iterations, fit.Converged = a.iterations, a.pace.stalled()
	return fit
}

func (a *ascent) ends() (stop bool, err error) {
	stop = a.pace.stalled()
	if a.Stop != nil {
		stop, err = a.Stop(a.fit())
	}
	return stop || a.iterations == a.Iterations, err
}

// progress shares the fit's memory.
func (a *ascent) progress() *Progress {
	p := &Progress{Iterations: a.iterations, Weights: a.model.Weights, Before: a.before, Gradient: a.gradient, Pace: a.pace, Stride: a.stride}
	if a.Reuses > 0 {
		p.Curvature = a.fisher
	}
	return p
}

func (a *ascent) resume(p *Progress) {
	a.iterations, a.pace, a.stride, a.fisher = p.Iterations, p.Pace, p.Stride, p.Curvature
	copy(a.model.Weights, p.Weights)
	copy(a.before, p.Before)
	copy(a.gradient, p.Gradient)
	a.misfit = a.measure(&a.now, !a.EM)
}

// A pace follows the gains of a fit's iterations.
type pace struct {
	Last float64
	Idle int
}

// record notes a gain. A small one that grows is progress, as when the damping eases or a saddle is left.
func (p *pace) record(gain, negligible float64) {
	p.Idle++
	if gain > max(negligible, 0) || gain > p.Last && p.Last > 0 {
		p.Idle = 0
	}
	p.Last = gain
}

func (p *pace) stalled() bool { return p.Idle >= 2 }

// tolerance is the gain, as a share of the distance from a perfect fit, below which
// an iteration counts as no progress. EM still has far to go when its steps are small.
// Where iterations are costly, scoring is no more exact than the fits that a search compares.
func (o Options) tolerance(d *Data) float64 {
	if o.EM {
		return 1e-11
	}
	thousands := float64(d.Distinct()) / 1000
	return min(1e-8*max(1, thousands*thousands*thousands), leastShare)
}

func (a *ascent) iterate() (err error) {
	var gain float64
	if a.EM {
		gain, err = a.stepEM()
	} else {
		gain = a.advance()
	}
	a.iterations++
	a.pace.record(gain, a.tolerance(a.data)*a.scale())
	return err
}

// stepEM returns the objective's gain, which is infinite while annealing goes on.
func (a *ascent) stepEM() (gain float64, err error) {
	last, temperature := a.fit(), 1.0
	if a.Temperature != nil {
		if temperature, err = a.Temperature(last); err != nil {
			return 0, err
		}
	}
	expect(a.model, a.data, temperature).maximize(a.model, a.data)
	if temperature > 1 {
		a.data.revive(a.model, rand.New(rand.NewPCG(uint64(last.Iterations), 0)))
	}
	a.misfit = a.measure(&a.now, false)
	if temperature != 1 {
		return math.Inf(1), nil
	}
	return last.loss() - a.loss(), nil
}

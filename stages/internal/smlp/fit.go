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

// AIC is Akaike's information criterion. Lower is better.
func (f Fit) AIC() float64 { return 2*float64(f.Parameters()) - 2*f.LogLikelihood }

// BIC is the Bayesian information criterion for a number of rows. Lower is better.
func (f Fit) BIC(rows float64) float64 {
	return math.Log(rows)*float64(f.Parameters()) - 2*f.LogLikelihood
}

func (f *fitter) result() Fit {
	logLikelihood, penalty := f.data.saturated-f.misfit, f.penalty()
	return Fit{Perceptron: f.model, LogLikelihood: logLikelihood, Objective: logLikelihood - penalty, misfit: f.misfit, penalty: penalty}
}

// Measure returns p's measures as it stands.
func Measure(p *Perceptron, d *Data, cores int) Fit {
	f := newFitter(d, cores)
	defer f.release()
	f.model, f.free = p, p.existing()
	f.precision = resize(f.precision, len(f.free))
	fill(f.precision, p.Prior)
	f.misfit = f.measure(&f.now, false)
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
}

// Maximize fits a copy of p to d from its present weights.
func Maximize(p *Perceptron, d *Data, o Options) (fit Fit, err error) {
	f := newFitter(d, o.Cores)
	defer f.release()
	f.load(p.Clone())
	s := f.scorer()
	var pace pace
	for iteration := 0; ; iteration++ {
		fit = f.result()
		fit.Iterations, fit.Converged = iteration, pace.stalled()
		stop := fit.Converged
		if o.Stop != nil {
			stop, err = o.Stop(fit)
		}
		if stop || err != nil || iteration == o.Iterations {
			return fit, err
		}
		gain, err := o.iterate(&s, fit)
		if err != nil {
			return fit, err
		}
		pace.record(gain, o.tolerance()*f.loss())
	}
}

// A pace follows the gains of a fit's iterations.
type pace struct {
	last float64
	idle int
}

// record notes a gain. A small one that grows is progress, as when the damping eases or a saddle is left.
func (p *pace) record(gain, negligible float64) {
	if p.idle++; gain > max(negligible, 0) || gain > p.last && p.last > 0 {
		p.idle = 0
	}
	p.last = gain
}

func (p *pace) stalled() bool { return p.idle >= 2 }

// tolerance is the gain, as a share of the distance from a perfect fit, below which
// an iteration counts as no progress. EM still has far to go when its steps are small.
func (o Options) tolerance() float64 {
	if o.EM {
		return 1e-11
	}
	return 1e-8
}

// iterate returns the objective's gain, which is infinite while annealing goes on.
func (o Options) iterate(s *scorer, last Fit) (gain float64, err error) {
	if !o.EM {
		return s.advance(), nil
	}
	temperature := 1.0
	if o.Temperature != nil {
		if temperature, err = o.Temperature(last); err != nil {
			return 0, err
		}
	}
	expect(s.model, s.data, temperature).maximize(s.model, s.data)
	if temperature > 1 {
		s.data.revive(s.model, rand.New(rand.NewPCG(uint64(last.Iterations), 0)))
	}
	s.misfit = s.measure(&s.now, false)
	if temperature != 1 {
		return math.Inf(1), nil
	}
	return last.loss() - s.loss(), nil
}

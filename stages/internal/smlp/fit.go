package smlp

import "math"

// A Fit is a model with its measures on some data.
type Fit struct {
	*Perceptron
	// LogLikelihood is summed over the rows, and Objective adds the prior to it.
	LogLikelihood, Objective float64
	// Iterations is how many were taken, and Converged whether more would be of no use.
	Iterations int
	Converged  bool

	misfit float64
}

// AIC is Akaike's information criterion. Lower is better.
func (f Fit) AIC() float64 { return 2*float64(f.Parameters()) - 2*f.LogLikelihood }

// BIC is the Bayesian information criterion for a number of rows. Lower is better.
func (f Fit) BIC(rows float64) float64 {
	return math.Log(rows)*float64(f.Parameters()) - 2*f.LogLikelihood
}

func (f *fitter) result() Fit {
	logLikelihood := f.data.saturated - f.misfit
	return Fit{Perceptron: f.model, LogLikelihood: logLikelihood, Objective: logLikelihood - f.penalty(), misfit: f.misfit}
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
	// Tolerance is the gain, as a share of the distance from a perfect fit,
	// below which an iteration counts as no progress.
	Tolerance float64
	Cores     int
	// Temperature, if set, gives EM's temperature for an iteration, counted from 1.
	Temperature func(iteration int) (float64, error)
	// Observe, if set, sees each iteration's result and may end the fit.
	Observe func(Fit) (stop bool, err error)
}

// Maximize fits a copy of p to d from its present weights.
func Maximize(p *Perceptron, d *Data, o Options) (Fit, error) {
	f := newFitter(d, o.Cores)
	defer f.release()
	f.load(p.Clone())
	s, fit, idle := f.scorer(), f.result(), 0
	for iteration := 1; iteration <= o.Iterations && !fit.Converged; iteration++ {
		gain, err := o.iterate(&s, iteration)
		if err != nil {
			return Fit{}, err
		}
		if idle++; gain > o.Tolerance*(f.misfit+f.penalty()) {
			idle = 0
		}
		fit = f.result()
		fit.Iterations, fit.Converged = iteration, idle == 2
		if o.Observe != nil {
			if stop, err := o.Observe(fit); stop || err != nil {
				return fit, err
			}
		}
	}
	return fit, nil
}

// iterate returns the objective's gain, which is infinite while annealing goes on.
func (o Options) iterate(s *scorer, iteration int) (gain float64, err error) {
	if !o.EM {
		return s.advance(), nil
	}
	temperature := 1.0
	if o.Temperature != nil {
		if temperature, err = o.Temperature(iteration); err != nil {
			return 0, err
		}
	}
	loss := s.misfit + s.penalty()
	expect(s.model, s.data, temperature).maximize(s.model, s.data)
	s.misfit = s.measure(&s.now, false)
	if temperature != 1 {
		return math.Inf(1), nil
	}
	return loss - s.misfit - s.penalty(), nil
}

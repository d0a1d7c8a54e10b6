// Package optim trains multilayer perceptrons. A method only takes steps: one Trainer owns the
// schedule, the measurements, the stopping and the best weights for all of them.
package optim

import (
	"math"
	"unsafe"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Method names an optimizer.
type Method string

// The methods.
const (
	OGL   Method = "ogl"
	SNGL  Method = "sngl"
	ANGL  Method = "angl"
	LM    Method = "lm"
	LBFGS Method = "lbfgs"
	Adam  Method = "adam"
	EKFAC Method = "ekfac"
)

// Rated reports whether the method has a learning rate.
func (m Method) Rated() bool { return m != LM && m != LBFGS }

// Damped reports whether the method has a damping.
func (m Method) Damped() bool { return m == SNGL || m == LM || m == EKFAC }

// Batched reports whether the method steps by mini-batches. Those that do not need float64.
func (m Method) Batched() bool { return m == Adam || m == EKFAC }

// HasEffectiveRate reports whether section 3.2 of Bastian, Gunther and Moon defines one for the method.
func (m Method) HasEffectiveRate() bool { return m == OGL || m == SNGL || m == ANGL }

// Bytes is the memory for what the method keeps besides the weights and their gradient. It is a float
// because it may be asked of a network that is far too large.
func (m Method) Bytes(net mlp.Network) float64 {
	weights, blocks, bases := float64(net.Size()), 0.0, 0.0
	for _, l := range net {
		blocks += float64(l.Units) * float64(l.Units)
		for _, bounds := range [][]int{blocksOf(l.Fan()), blocksOf(l.Units)} {
			for i, to := range bounds[1:] {
				bases += float64((to - bounds[i]) * (to - bounds[i]))
			}
		}
	}
	return map[Method]float64{
		SNGL:  8 * blocks,
		ANGL:  8 * weights * weights,
		LM:    8 * weights * weights,
		LBFGS: 8 * 2 * lbfgsPairs * weights,
		Adam:  4 * 3 * weights,
		EKFAC: 4 * 3 * (weights + bases),
	}[m]
}

// MaxBytes is the limit on Bytes. The Fisher matrices are held twice, and SNGL's once for each shard.
func (m Method) MaxBytes() float64 {
	switch m {
	case SNGL:
		return 2e8
	case ANGL, LM:
		return 1e9
	}
	return math.Inf(1)
}

// A problem is what a method lowers: the rows' loss plus prior/2 times the squared weights.
type problem[T kernel.Float] struct {
	*meter[T]
	rows  Rows[T] // noise rewrites them between epochs
	noisy bool
	prior float64
	// pause is called now and then within a long epoch, which ends early if it returns true.
	pause func() bool
}

// objective is the value that the problem's methods lower.
func (p *problem[T]) objective(e errorSums, weights []T) float64 {
	return e.loss + float64(p.prior/2*float64(kernel.Dot(weights, weights)))
}

// An outcome is what a method says of an epoch.
type outcome struct {
	converged bool    // no further epoch could change the weights
	damping   float64 // for the next epoch
}

// An optimizer takes a method's steps.
type optimizer[T kernel.Float] interface {
	epoch(Controls) outcome
	// model is the weights to predict with.
	model() []T
	// state is the memory that a checkpoint must hold.
	state() [][]byte
}

// An effectiveRater gives the smallest eigenvalue of the inverse Fisher matrix of its last epoch.
// It must be asked after every epoch, or never.
type effectiveRater interface{ leastGain() float64 }

// memoryOf is a slice's own memory. Its elements must hold no pointers.
func memoryOf[E any](values []E) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

func memoryAt[E any](value *E) []byte { return memoryOf(unsafe.Slice(value, 1)) }

package learn

import (
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A Method is a way to take steps, which a recipe names under `optimizer`.
type Method struct {
	Name string
	// Version is part of a node's key: raise it whenever the steps or the checkpoint change.
	// With 0, any change to the binary reruns the method's nodes.
	Version int
	// Keys lists those of the common keys that the method uses.
	Keys []Key
	// Options are the method's own keys with their defaults, which a recipe sets under `options`.
	Options map[string]float64
	// Defaults gives the settings that hold unless the recipe sets them.
	Defaults func(Shape) Settings

	// Memory is the bytes that the method keeps besides the weights and their gradient. It may be nil for none.
	// It is a float because it may be asked of a network that is far too large.
	Memory func(mlp.Network) float64
	// MemoryLimit, unless it is 0, is the Memory above which a network is refused.
	MemoryLimit float64
	// Work is about how many multiplications an epoch takes beyond [EpochWork]. It may be nil for few.
	Work func(net mlp.Network, rows int, s Settings) float64

	// New makes an Optimizer, which takes the weights for its own.
	New func(p *Problem[float64], weights []float64) Optimizer[float64]
	// NewSingle, if set, is New for float32, in which training then runs.
	NewSingle func(p *Problem[float32], weights []float32) Optimizer[float32]
}

// A Key is a recipe key of the kind train that only some methods use.
type Key string

// The keys. With Rate goes `anneal`.
const (
	Rate          Key = "learning_rate"
	Damping       Key = "damping"
	Batch         Key = "batch"
	Momentum      Key = "momentum"
	Beta2         Key = "beta2"
	Average       Key = "average"
	Form          Key = "angl_form"
	EffectiveRate Key = "effective_rate"
)

// Uses reports whether a key means anything to the method.
func (m Method) Uses(key Key) bool { return slices.Contains(m.Keys, key) }

// Bytes is the method's Memory for a network.
func (m Method) Bytes(net mlp.Network) float64 {
	if m.Memory == nil {
		return 0
	}
	return m.Memory(net)
}

// A Shape is what the choice of a method and of its defaults may depend on.
type Shape struct {
	Net   mlp.Network
	Rows  int
	Total float64 // the rows' counts, summed
	Noisy bool
	// Exact says that the aim is to fit the training rows themselves, and not to predict others.
	Exact bool

	// The recipe's values of the keys that other defaults follow, or nil.
	Batch           *int
	Momentum, Prior *float64
}

// StepRows is how many rows' gradients add up in one step: those of a batch, and with momentum those of earlier ones.
// The rate of a method that steps by their sum must fall as this grows.
func (s Shape) StepRows() float64 {
	rows := s.Total
	if s.Batch != nil {
		rows /= float64(batchesOf(s.Rows, *s.Batch))
	}
	if s.Momentum != nil {
		rows /= 1 - *s.Momentum
	}
	return rows
}

// Settings say how a method steps. Those that it lacks are 0.
type Settings struct {
	Rate    float64 // η₀
	Anneal  float64 // τ of the rate min(η₀, τ/epoch); 0 for none
	Cools   bool    // whether the rate falls as progress does, unless it is annealed
	Prior   float64 // α, of the term α/2 times the squared weights
	Shrinks bool    // whether there is also a prior that adapts: see [Controls]
	Damping float64
	Batch   int // about how many rows a step takes; 0 for all, in their order

	Momentum, Beta2 float64
	Average         bool // whether the model is a running average of the weights
	Form            string
	Options         map[string]float64
	Seed            uint64 // of the batches
}

// Controls are what a schedule or a hook may change from epoch to epoch.
type Controls struct {
	Epoch                       int // from 1
	Rate, Damping, BitErrorRate float64
	Shrink                      float64 // the strength of the adaptive prior
}

// An Optimizer takes a method's steps on one problem.
type Optimizer[T kernel.Float] interface {
	// Epoch passes once over the rows. It reports convergence if no further epoch could change the weights.
	Epoch(Controls) (converged bool, err error)
	// Weights gives the weights to predict with.
	Weights() []T
	// Checkpoint hands s all that one epoch leaves to the next, the weights included.
	Checkpoint(s *State)
}

// An Adapter is an Optimizer with a rule of its own for its controls.
type Adapter interface {
	// Adapt changes what the schedule proposes for an epoch. Hooks have the last word.
	Adapt(proposed Controls, last Reading) Controls
}

// An EffectiveRater is an Optimizer that has an effective rate, as in section 3.2 of Bastian, Gunther and Moon.
type EffectiveRater interface {
	// LeastGain is the smallest eigenvalue of the inverse Fisher matrix of the last step. It is asked after every epoch, or never.
	LeastGain() float64
}

// EpochWork is about what an epoch of passes forward and back costs, in multiplications within one large product.
func EpochWork(net mlp.Network, rows int) float64 { return 16 * float64(rows) * float64(net.Size()) }

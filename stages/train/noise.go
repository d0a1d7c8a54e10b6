package train

import (
	"errors"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/codes"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
)

// noise is what training adds to its rows. Each epoch has a stream of its own, so a checkpoint needs none of this.
type noise struct {
	inputs, targets []data.Bit // that may flip
	deviations      []float64  // of each input's Gaussian noise, or nil for none
	seed            uint64
}

// newNoise returns nil if neither the dataset nor a hook asks for noise.
func newNoise(node *pipeline.Node, d *data.Dataset, e data.Encoding) (*noise, error) {
	n := &noise{seed: node.Source(pipeline.Noise).Uint64()}
	if c := d.Coding; c != nil && c.Channel.EbN0 != nil && !c.Received {
		for _, f := range e.Inputs {
			n.deviations = append(n.deviations, c.Channel.Deviation(c.Code)*f.Factor())
		}
	}
	if d.Noise.BitErrorRate == 0 && node.Hook(bitErrorRateHook) == nil {
		if n.deviations == nil {
			return nil, nil
		}
		return n, nil
	}
	if d.Noise.FlipsInputs() {
		n.inputs = e.Inputs.Bits(d.Train.Inputs)
	}
	if d.Noise.FlipsTargets() {
		n.targets = e.Targets.Bits(d.Train.Targets)
	}
	if n.inputs == nil && n.targets == nil {
		return nil, errors.New("the bit error rate has nothing to flip: none of the columns that the dataset's flip names has exactly two values")
	}
	return n, nil
}

// corrupt adds an epoch's noise to clean rows.
func corrupt[T kernel.Float](n *noise, rows learn.Rows[T], at learn.Controls, crew *learn.Crew) {
	random := rand.New(rand.NewPCG(n.seed, uint64(at.Epoch)))
	flip(rows.Inputs, n.inputs, at.BitErrorRate, random)
	flip(rows.Targets, n.targets, at.BitErrorRate, random)
	if n.deviations != nil {
		blur(rows.Inputs, n.deviations, random.Uint64(), crew)
	}
}

// blur adds Gaussian noise, with a stream for each piece of the rows so that cores can share the work.
func blur[T kernel.Float](rows kernel.Matrix[T], deviations []float64, seed uint64, crew *learn.Crew) {
	const pieceRows = 1024
	crew.Do((rows.Rows+pieceRows-1)/pieceRows, func(_, piece int) {
		random := rand.New(rand.NewPCG(seed, uint64(piece)))
		for r := piece * pieceRows; r < min((piece+1)*pieceRows, rows.Rows); r++ {
			row := rows.Row(r)
			for i, deviation := range deviations {
				row[i] += T(codes.Gaussian(deviation, random))
			}
		}
	})
}

func flip[T kernel.Float](rows kernel.Matrix[T], bits []data.Bit, rate float64, random *rand.Rand) {
	for r := range rows.Rows {
		for _, bit := range bits {
			if random.Float64() < rate {
				data.FlipBit(rows.Row(r), bit)
			}
		}
	}
}

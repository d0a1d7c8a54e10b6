package train

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/optim"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// maxFeatures is the most numbers that the encoded rows may hold.
const maxFeatures = 2_000_000_000

func (j *job) checkSize() error {
	width := j.encoding.Inputs.Width() + j.encoding.Targets.Width()
	if rows := j.data.Train.Len() + j.data.Validation.Len(); rows > maxFeatures/width {
		return fmt.Errorf("%d rows of %d features pass the limit of %d numbers: ignore a column that has many categories, or use fewer rows", rows, width, maxFeatures)
	}
	if method := j.settings.Method; method.Bytes(j.net) > method.MaxBytes() {
		return fmt.Errorf("%s would need a Fisher matrix of %.1f GB for this network of %d weights, and its limit is %.1f GB: use optimizer = \"ekfac\", which needs %.0f MB, or fewer units",
			method, method.Bytes(j.net)/1e9, j.net.Size(), method.MaxBytes()/1e9, 1+optim.EKFAC.Bytes(j.net)/1e6)
	}
	return nil
}

func newTask[T kernel.Float](j *job) optim.Task[T] {
	task := optim.Task[T]{Net: j.net, Reach: j.reach, Train: encode[T](j.encoding, j.data.Train, &j.crew), Validation: encode[T](j.encoding, j.data.Validation, &j.crew)}
	if j.encoding.Classes() == nil {
		for _, f := range j.encoding.Targets {
			task.Units = append(task.Units, f.Spread)
		}
	}
	if j.noise != nil {
		task.Corrupt = func(rows optim.Rows[T], at optim.Controls) {
			j.noise.source.Seed(j.noise.seed, uint64(at.Epoch))
			flip(rows.Inputs, j.noise.inputs, at.BitErrorRate, j.noise.random)
			flip(rows.Targets, j.noise.targets, at.BitErrorRate, j.noise.random)
		}
	}
	return task
}

func encode[T kernel.Float](e data.Encoding, raw data.Rows, c *crew.Crew) (rows optim.Rows[T]) {
	if raw.Len() == 0 {
		return rows
	}
	rows.Inputs, rows.Targets = kernel.New[T](raw.Len(), e.Inputs.Width()), kernel.New[T](raw.Len(), e.Targets.Width())
	inputs, targets := data.NewEncoder[T](e.Inputs, raw.Inputs), data.NewEncoder[T](e.Targets, raw.Targets)
	piece := max(1<<14/rows.Inputs.Cols, 256)
	c.Do((raw.Len()+piece-1)/piece, func(_, task int) {
		from, to := task*piece, min((task+1)*piece, raw.Len())
		inputs.Encode(rows.Inputs.RowRange(from, to).Data, rows.Inputs.Cols, from, to)
		targets.Encode(rows.Targets.RowRange(from, to).Data, rows.Targets.Cols, from, to)
	})
	if e.Classes() != nil {
		for row, class := range e.Targets[0].Indexes(raw.Targets[0]) {
			if class == data.Unseen {
				clear(rows.Targets.Row(row))
			}
		}
	}
	if raw.Weights != nil {
		rows.Counts = make([]T, raw.Len())
		kernel.Convert(rows.Counts, raw.Weights)
	}
	return rows
}

// noise is the bit flips of training. Each epoch has a stream of its own, so a checkpoint needs none of this.
type noise struct {
	inputs, targets []data.Bit
	seed            uint64
	source          rand.PCG
	random          *rand.Rand
}

// newNoise returns nil if neither the dataset nor a hook asks for noise.
func newNoise(node *pipeline.Node, d *data.Dataset, e data.Encoding) (*noise, error) {
	if d.Noise.BitErrorRate == 0 && node.Hook(bitErrorRateHook) == nil {
		return nil, nil
	}
	n := &noise{seed: node.Source(pipeline.Noise).Uint64()}
	n.random = rand.New(&n.source)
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

func flip[T kernel.Float](rows kernel.Matrix[T], bits []data.Bit, rate float64, random *rand.Rand) {
	for r := range rows.Rows {
		for _, bit := range bits {
			if random.Float64() < rate {
				data.FlipBit(rows.Row(r), bit)
			}
		}
	}
}

// isTruthTable reports whether the rows hold every combination of their inputs, all of two values, just once.
// There is then no other row to predict.
func isTruthTable(rows data.Rows) bool {
	if len(rows.Inputs) > 30 || rows.Len() != 1<<len(rows.Inputs) {
		return false
	}
	patterns := make([]int, rows.Len())
	for bit, column := range rows.Inputs {
		if column = column.AsCategories(); len(column.Labels) != 2 {
			return false
		}
		for row, code := range column.Codes {
			patterns[row] |= int(code&1) << bit
		}
	}
	seen := make([]bool, rows.Len())
	for _, pattern := range patterns {
		if seen[pattern] {
			return false
		}
		seen[pattern] = true
	}
	return true
}

package train

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
)

// maxFeatures is the most numbers that the encoded rows may hold.
const maxFeatures = 2_000_000_000

// worthReserving spares a small job the look at the system's limits, which can take a tenth of its time.
const worthReserving = 8 << 20

// reserve refuses a job that is too large, and waits until there is memory for one that is not.
func reserve[T kernel.Float](ctx context.Context, j *job) error {
	const advice = "ignore a column that has many categories, or use fewer rows"
	width := j.encoding.Inputs.Width() + j.encoding.Targets.Width()
	train, validation := j.data.Train.Len(), j.data.Validation.Len()
	if train+validation > maxFeatures/width {
		return fmt.Errorf("%d rows of %d features pass the limit of %d numbers: %s", train+validation, width, maxFeatures, advice)
	}
	method := j.choice.Method
	if method.MemoryLimit > 0 && method.Bytes(j.net) > method.MemoryLimit {
		return fmt.Errorf("%s would need %.1f GB for this network of %d weights, and its limit is %.1f GB: use optimizer = \"ekfac\", which needs %.0f MB, or fewer units",
			method.Name, method.Bytes(j.net)/1e9, j.net.Size(), method.MemoryLimit/1e9, 1+methods.EKFAC.Bytes(j.net)/1e6)
	}
	if j.noise != nil {
		train *= 2 // for the copy that it flips
	}
	rowBytes := float64(width) * float64(binary.Size(T(0))*train+8*validation)
	bytes := rowBytes + 2*method.Bytes(j.net)
	if bytes < worthReserving {
		return nil
	}
	if err := j.node.Reserve(ctx, bytes); err != nil {
		return fmt.Errorf("%w: for rows of %d features, %s", err, width, advice)
	}
	return nil
}

// units is the size of each output's unit in its target's own, or nil for classes.
func (j *job) units() (units []float64) {
	if j.encoding.Classes() == nil {
		for _, f := range j.encoding.Targets {
			units = append(units, f.Spread)
		}
	}
	return units
}

func newTask[T kernel.Float](j *job, train, validation rowSet) (task learn.Task[T], err error) {
	task = learn.Task[T]{Net: j.net, Loss: j.loss, Units: j.units(), Reach: j.reach, Train: encode[T](j, train)}
	if j.noise != nil {
		task.Corrupt = func(rows learn.Rows[T], at learn.Controls) { corrupt(j.noise, rows, at, &j.crew) }
	}
	if validation.Len() > 0 {
		task.Validation, err = newValidator(j, validation)
	}
	return task, err
}

// A rowSet is raw rows with the fields that encode their inputs. Those are the model's, except where its training rows need others.
type rowSet struct {
	data.Rows
	fields data.Fields
}

func (s rowSet) subset(rows []int) rowSet { return rowSet{s.Select(rows), s.fields} }

func encode[T kernel.Float](j *job, raw rowSet) (rows learn.Rows[T]) {
	e := j.encoding
	rows.Inputs, rows.Targets = kernel.New[T](raw.Len(), e.Inputs.Width()), kernel.New[T](raw.Len(), e.Targets.Width())
	inputs, targets := data.NewEncoder[T](raw.fields, raw.Inputs), data.NewEncoder[T](e.Targets, raw.Targets)
	piece := max(1<<14/rows.Inputs.Cols, 256)
	j.crew.Do((raw.Len()+piece-1)/piece, func(_, task int) {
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

// Package explain is the kind that tells how much each input matters to a model of any sort, and in what way.
package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// Kinds lists the kind explain.
func Kinds() []pipeline.Kind {
	return []pipeline.Kind{{
		Name: "explain", Version: 4,
		Doc: "Tells what a model goes by. Gives the table `importance`, of how much the error rises when a column is shuffled, its first five rows as `most_important`, and the table `effects`, of the mean prediction as one column changes.",
		New: func() pipeline.Stage { return &stage{Sample: 1000} },
		Inputs: []pipeline.InputSpec{
			{Name: "model", Doc: "A model of any sort.", Needs: parts.Model.Group},
			{
				Name: "data", Doc: "A dataset with the model's columns. Its test rows are used, or else its validation rows, or else its training rows.",
				Needs: parts.Dataset.Group, Reads: []pipeline.Group{parts.Test.Group}, Gathers: []string{parts.FoldAxis},
			},
		},
	}}
}

type stage struct {
	Sample int `toml:"sample" min:"100" max:"1000000" doc:"About how many predictions each column gets in each table. Fewer rows are shuffled several times."`
}

// A study is a model with the rows that it is questioned on.
type study struct {
	model     *model.Model
	predictor *model.Predictor
	rows      data.Rows // whose inputs are the model's, in its order
	columns   []column
	cores     func() int
}

func (s *stage) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	m, err := parts.Model.Get(node.Input("model"))
	if err != nil {
		return err
	}
	d, err := parts.GetDataset(node.Gathered("data")...)
	if err != nil {
		return err
	}
	which, rows := "train", d.Train
	if d.Test.Len() > 0 {
		which, rows = "test", d.Test
		out.Withhold("they were measured on test rows")
	} else if d.Validation.Len() > 0 {
		which, rows = "validation", d.Validation
	}
	tame, _ := (&data.Dataset{Train: rows, Source: d.Source}).WithoutWildTargets() // one would drown out every column
	rows = tame.Train.Sample(s.Sample)
	if rows.Inputs, err = m.Encoding.Inputs.Bind(rows.Columns()); err != nil {
		return err
	}
	columns, err := columnsOf(m.Encoding, rows.Inputs)
	if err != nil {
		return err
	}
	st := study{m, m.Predictor(), rows, columns, node.Cores}
	ranking, err := st.importance(ctx, s.Sample, node.Rand("shuffles"))
	if err != nil {
		return err
	}
	slices.SortStableFunc(ranking, func(a, b importance) int { return cmp.Compare(b.Importance, a.Importance) })
	all, err := st.effects(ctx, ranking, s.Sample, func(share float64) { node.Progress(0.5+share/2, nil) })
	if err != nil {
		return err
	}
	out.Note("measured_on", which+" rows")
	out.Note("importance", "rise in "+st.lossName())
	out.Table("importance", pipeline.TableOf(ranking))
	out.Table("most_important", pipeline.TableOf(ranking[:min(len(ranking), headlineColumns)]))
	out.Table("effects", pipeline.TableOf(all))
	return nil
}

// headlineColumns are few enough to end a run with, however wide its table.
const headlineColumns = 5

// mostPredicted bounds the numbers that are predicted at once, and so their memory and the wait for a run to be stopped.
const mostPredicted = 1 << 19

// atOnce is how many columns of some rows are varied together.
func (s study) atOnce(rows data.Rows) int {
	return max(1, mostPredicted/(rows.Len()*s.model.Encoding.Targets.Width()))
}

// repeated has the rows so many times over.
func repeated(rows data.Rows, times int) data.Rows {
	return data.Join(slices.Repeat([]data.Rows{rows}, times)...)
}

// Package boost is the kind that fits gradient-boosted trees, which follow the steps and corners that networks round off.
// The trees are oblivious, as those of Prokhorenkova et al., "CatBoost" (2018).
package boost

import (
	"context"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// Kinds lists the kind boost.
func Kinds() []pipeline.Kind {
	return []pipeline.Kind{{
		Name: "boost", Version: 3,
		Doc:    "Fits gradient-boosted trees. Gives the model, the table `growth`, and the metrics `trees`, `parameters` and `validation_error`.",
		New:    func() pipeline.Stage { return &stage{Defaults()} },
		Inputs: []pipeline.InputSpec{parts.DataInput},
		Gives:  []pipeline.Group{pipeline.Model},
	}}
}

type stage struct{ Settings }

func (s *stage) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	d, err := parts.GetDataset(node.Gathered(parts.DataInput.Name)...)
	if err != nil {
		return err
	}
	d, _ = d.WithoutWildTargets()
	m, curve, err := s.Fit(ctx, d, node.Rand(pipeline.Weights), func(share float64) { node.Progress(share, nil) })
	if err != nil {
		return err
	}
	if curve != nil {
		out.Table("growth", pipeline.TableOf(curve))
	}
	out.Metric("trees", float64(m.Body.(model.Trees).Len()))
	return parts.PutFitted(out, m, d.Validation, node.Cores())
}

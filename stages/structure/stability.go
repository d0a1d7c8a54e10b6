package structure

import (
	"context"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/internal/readable"
	"github.com/ngpipe/ngpipe/stages/model"
)

// stability is the kind that counts what repeated searches agree on.
type stability struct{}

func (*stability) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	var models []*model.Model
	for _, result := range node.Gathered("models") {
		m, err := loadModel(result, "models")
		if err != nil {
			return err
		}
		models = append(models, m)
	}
	out.Metric("searches", float64(len(models)))
	if len(models) == 1 {
		return nil
	}
	agreement := readable.Compare(models)
	out.Metric("input_sets", float64(agreement.InputSets))
	out.Table("inputs", pipeline.TableOf(agreement.Inputs))
	out.Table("connections", pipeline.TableOf(agreement.Connections))
	return nil
}

package structure

import (
	"context"
	"reflect"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
)

const (
	criterionHook = "criterion"
	acceptHook    = "accept"
)

var aicHooks = []pipeline.HookSpec{
	{
		Name: criterionHook, Arg: reflect.TypeFor[measures](), Returns: "number",
		Doc: "Gives a model's criterion; lower is better. It is called for the current model, then for the proposed one.",
	},
	{
		Name: acceptHook, Arg: reflect.TypeFor[acceptArg](), Returns: "boolean",
		Doc: "Says whether to keep a proposed model whose structure is new. Its value is whether the criterion fell.",
	},
}

type measures struct {
	LogLikelihood float64  `json:"logLikelihood" doc:"Summed over the training rows, without the prior."`
	Parameters    int      `json:"parameters" doc:"The number of weights, biases included."`
	Rows          float64  `json:"rows" doc:"The number of training rows."`
	Units         int      `json:"units" doc:"The number of hidden units."`
	Connections   int      `json:"connections" doc:"The number of input connections."`
	AIC           float64  `json:"aic" doc:"2 × parameters − 2 × logLikelihood."`
	BIC           float64  `json:"bic" doc:"ln(rows) × parameters − 2 × logLikelihood."`
	EBIC          float64  `json:"ebic" doc:"The extended BIC, which also charges for each column in use."`
	Structure     string   `json:"structure" doc:"A short text that is the same for models with the same connections."`
	Columns       []string `json:"columns" doc:"The columns that the model uses."`
}

// A rival is one of the two models that the check compares.
type rival struct {
	measures
	Criterion float64 `json:"criterion" doc:"The value of the criterion in force."`

	input string
	task  *task
	fit   smlp.Fit
}

type acceptArg struct {
	Current  rival `json:"current" doc:"The model so far."`
	Proposed rival `json:"proposed" doc:"The model that would replace it."`
}

type aic struct {
	Criterion smlp.Penalty `toml:"criterion" enum:"aic,bic,ebic" doc:"What a parameter costs: 2 in AIC, and the logarithm of the number of rows in BIC, which keeps fewer connections that only fit noise. EBIC also charges for each column in use, which keeps idle ones out."`
}

func (a *aic) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	current, err := a.measure(ctx, node, "current")
	if err != nil {
		return err
	}
	proposed, err := a.measure(ctx, node, "proposed")
	if err != nil {
		return err
	}
	accepted := false
	if !proposed.fit.SameStructure(current.fit.Perceptron) {
		if accepted, err = node.Hook(acceptHook).Bool(acceptArg{current, proposed}, proposed.Criterion < current.Criterion); err != nil {
			return err
		}
	}
	kept := current
	if accepted {
		kept = proposed
	}
	// A loop ends when the bytes of its model stay the same.
	out.Pass(node.Input(kept.input), pipeline.Model)
	out.Metric("accepted", flag(accepted))
	out.Metric("current", current.Criterion)
	out.Metric("proposed", proposed.Criterion)
	out.Metric("criterion", kept.Criterion)
	out.Declare("criterion", metric.Metric{Label: "Criterion", Goal: metric.Min, Additive: true})
	if node.Hook(criterionHook) == nil {
		out.Note("criterion", string(a.Criterion))
	} else {
		out.Note("criterion", "hook")
	}
	return kept.task.describe(out, kept.fit, node.Cores())
}

func (a *aic) measure(ctx context.Context, node *pipeline.Node, input string) (rival, error) {
	t, p, err := loadTask(ctx, node, input)
	if err != nil {
		return rival{}, err
	}
	fit := smlp.Measure(p, t.rows, node.Cores())
	by := func(criterion smlp.Penalty) float64 { return fit.Criterion(criterion, t.rows) }
	m := measures{fit.LogLikelihood, p.Parameters(), t.rows.Rows, p.Units, p.Connections(), by(smlp.AIC), by(smlp.BIC), by(smlp.EBIC), structureOf(p), t.columns(p)}
	value, err := node.Hook(criterionHook).Number(m, by(a.Criterion), scripting.Finite)
	return rival{m, value, input, t, fit}, err
}

func structureOf(p *smlp.Perceptron) string { return cache.HashOf([]byte(p.Structure())).String()[:16] }

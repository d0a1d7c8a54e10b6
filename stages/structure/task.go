package structure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// A task is a dataset's training rows in one model's encoding.
type task struct {
	dataset  *data.Dataset
	encoding data.Encoding
	rows     *smlp.Data
}

// loadTask reads the input "data", and the perceptron of another input.
func loadTask(node *pipeline.Node, input string) (*task, *smlp.Perceptron, error) {
	m, err := loadModel(node, input)
	if err != nil {
		return nil, nil, err
	}
	d, err := parts.GetDataset(node.Gathered("data")...)
	if err != nil {
		return nil, nil, err
	}
	t, err := newTask(d, m.Encoding, m.Perceptron().Units)
	return t, m.Perceptron(), err
}

func loadModel(node *pipeline.Node, input string) (*model.Model, error) {
	m, err := parts.Model.Get(node.Input(input))
	if err == nil && m.Perceptron() == nil {
		err = fmt.Errorf("the input %q is a trained network, and must be a stochastic perceptron: start from a `structure` stage", input)
	}
	return m, err
}

func newTask(d *data.Dataset, encoding data.Encoding, units int) (*task, error) {
	if d.Noise.BitErrorRate > 0 {
		return nil, errors.New("a stochastic perceptron has no epochs in which to draw the dataset's bit_error_rate afresh: give the dataset `copies` to draw it once")
	}
	features := encoding.Inputs.Width()
	if err := smlp.CheckSize(units, features, d.Train.Len()); err != nil {
		return nil, withWidestColumn(err, encoding)
	}
	columns, err := slices.Concat(encoding.Inputs, encoding.Targets).Bind(d.Train.Columns())
	if err != nil {
		return nil, err
	}
	inputs, target := columns[:len(columns)-1], columns[len(columns)-1]
	outputs := make([]float64, target.Len())
	for row, class := range encoding.Targets[0].Indexes(target) {
		if class == data.Unseen {
			return nil, fmt.Errorf("the target %q holds %q, but the model's classes are %s", target.Name, target.Text(row), quoted(encoding.Classes()))
		}
		outputs[row] = float64(class)
	}
	return &task{d, encoding, smlp.NewData(features, data.Encode[float64](encoding.Inputs, inputs), outputs, d.Train.Weights)}, nil
}

// withWidestColumn adds to a complaint about size the column to blame, if one makes most of the features.
func withWidestColumn(err error, encoding data.Encoding) error {
	widest := slices.MaxFunc(encoding.Inputs, func(a, b data.Field) int { return cmp.Compare(a.Width(), b.Width()) })
	if 2*widest.Width() <= encoding.Inputs.Width() {
		return err
	}
	return fmt.Errorf("%w; the column %q alone has %d categories, so consider `ignore`", err, widest.Name, widest.Width())
}

// quoted lists the first few texts.
func quoted(texts []string) string {
	var items []string
	for _, text := range texts[:min(len(texts), 5)] {
		items = append(items, fmt.Sprintf("%.30q", text))
	}
	if len(texts) > len(items) {
		items = append(items, "…")
	}
	return strings.Join(items, ", ")
}

func (t *task) model(p *smlp.Perceptron) *model.Model {
	return &model.Model{Encoding: t.encoding, Body: model.Stochastic{Perceptron: p}}
}

// distance is how many connections p has wrong, if a teacher made the data. Nothing but metrics may use it.
func (t *task) distance(p *smlp.Perceptron) (_ int, known bool) {
	truth := t.dataset.Truth
	if truth == nil || truth.Features != p.Features {
		return 0, false
	}
	return truth.Distance(p), true
}

// describe records a fitted model's measures and its network.
func (t *task) describe(out *pipeline.Output, fit smlp.Fit, cores int) error {
	m := t.model(fit.Perceptron)
	describeNetwork(out, m)
	out.Metric("log_likelihood", fit.LogLikelihood)
	out.Metric("aic", fit.AIC())
	out.Metric("bic", fit.BIC(t.rows.Rows))
	if distance, known := t.distance(fit.Perceptron); known {
		out.Metric("distance", float64(distance))
	}
	if t.dataset.Validation.Len() == 0 {
		return nil
	}
	wrong, err := m.Error(t.dataset.Validation, cores)
	out.Metric("validation_error", wrong)
	out.Declare("validation_error", metric.Error("Validation", true))
	return err
}

type edge struct {
	Layer  int     `json:"layer"`
	From   string  `json:"from"`
	To     string  `json:"to"`
	Weight float64 `json:"weight"`
}

func describeNetwork(out *pipeline.Output, m *model.Model) {
	const bias = "(bias)"
	p, features := m.Perceptron(), append(m.Encoding.Inputs.Features(), data.Feature{Name: bias})
	var hidden, output []edge
	for unit := range p.Units {
		name := fmt.Sprint("h", unit+1)
		for i, feature := range features {
			if at := p.At(unit, i); p.Links[at].Exists() {
				hidden = append(hidden, edge{1, feature.Name, name, p.Weights[at]})
			}
		}
		output = append(output, edge{2, name, m.Encoding.Targets[0].Name, p.Output()[unit]})
	}
	if p.Bias {
		output = append(output, edge{2, bias, m.Encoding.Targets[0].Name, p.Output()[p.Units]})
	}
	out.Table("network", pipeline.TableOf(append(hidden, output...)))
	out.Metric("units", float64(p.Units))
	out.Metric("connections", float64(p.Connections()))
	out.Metric("parameters", float64(p.Parameters()))
}

func flag(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}

package structure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/readable"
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
func loadTask(ctx context.Context, node *pipeline.Node, input string) (*task, *smlp.Perceptron, error) {
	m, err := loadModel(node.Input(input), input)
	if err != nil {
		return nil, nil, err
	}
	d, err := parts.GetDataset(node.Gathered("data")...)
	if err != nil {
		return nil, nil, err
	}
	t, err := taskFor(ctx, node, d, m.Encoding, m.Perceptron().Shape)
	return t, m.Perceptron(), err
}

func loadModel(from *pipeline.Result, input string) (*model.Model, error) {
	m, err := parts.Model.Get(from)
	if err == nil && m.Perceptron() == nil {
		err = fmt.Errorf("the input %q is a trained model, which has no structure to search: start from a `structure` stage", input)
	}
	return m, err
}

// tasks holds the latest task of each dataset until it is collected, since every node of a search needs the same one.
var tasks sync.Map // from *data.Dataset to weak.Pointer[task]

func taskFor(ctx context.Context, node *pipeline.Node, d *data.Dataset, encoding data.Encoding, shape smlp.Shape) (*task, error) {
	if d.Noise.BitErrorRate > 0 {
		return nil, errors.New("a search has no epochs in which to draw the dataset's bit_error_rate afresh: give the dataset `copies` to draw it once")
	}
	if err := smlp.CheckSize(shape, d.Train.Len()); err != nil {
		return nil, withWidestColumn(err, encoding)
	}
	if known, found := tasks.Load(d); found {
		if t := known.(weak.Pointer[task]).Value(); t != nil && reflect.DeepEqual(t.encoding, encoding) {
			return t, nil
		}
	}
	if err := node.Reserve(ctx, shape.Bytes(d.Train.Len())); err != nil {
		return nil, withWidestColumn(err, encoding)
	}
	rows, err := encodeRows(d, encoding)
	if err != nil {
		return nil, err
	}
	t := &task{d, encoding, rows}
	pointer := weak.Make(t)
	tasks.Store(d, pointer)
	runtime.AddCleanup(t, func(d *data.Dataset) { tasks.CompareAndDelete(d, pointer) }, d)
	return t, nil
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

func (t *task) model(p *smlp.Perceptron) *model.Model { return model.OfPerceptron(t.encoding, p) }

// columns lists those of the table that p uses.
func (t *task) columns(p *smlp.Perceptron) []string { return readable.Columns(t.model(p)) }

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
	for _, criterion := range []smlp.Penalty{smlp.AIC, smlp.BIC, smlp.EBIC} {
		out.Metric(string(criterion), fit.Criterion(criterion, t.rows))
	}
	if distance, known := t.distance(fit.Perceptron); known {
		out.Metric("distance", float64(distance))
	}
	if t.dataset.Validation.Len() == 0 {
		return nil
	}
	trial, err := m.Try(t.dataset.Validation, cores)
	if err != nil {
		return err
	}
	out.Metric("validation_error", trial.Error())
	out.Declare("validation_error", metric.Error("Validation", trial.Classes != nil))
	if trial.Classes != nil {
		out.Metric(metric.ValidationLogLoss, trial.LogLoss())
	}
	return nil
}

type edge struct {
	Layer  int     `json:"layer"`
	From   string  `json:"from"`
	To     string  `json:"to"`
	Weight float64 `json:"weight"`
}

func describeNetwork(out *pipeline.Output, m *model.Model) {
	const bias = "(bias)"
	p := m.Perceptron()
	inputs, outputs := append(names(m.Encoding.Inputs.Features()), bias), readable.Outputs(m)
	var edges []edge
	for at, link := range p.Links {
		switch place := p.Locate(at); {
		case !link.Exists():
		case place.Output == smlp.None:
			edges = append(edges, edge{1, inputs[place.Feature], readable.Unit(place.Unit), p.Weights[at]})
		case place.Unit == p.Units:
			edges = append(edges, edge{2, bias, outputs[place.Output], p.Weights[at]})
		default:
			edges = append(edges, edge{2, readable.Unit(place.Unit), outputs[place.Output], p.Weights[at]})
		}
	}
	out.Table("network", pipeline.TableOf(edges))
	out.Table("formulas", pipeline.TableOf(readable.Formulas(m)))
	out.Metric("units", float64(p.Units))
	out.Metric("inputs", float64(len(readable.Columns(m))))
	out.Metric("connections", float64(p.Connections()))
	out.Metric("parameters", float64(p.Parameters()))
}

func flag(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}

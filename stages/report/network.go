package report

import (
	"fmt"
	"math"
	"strconv"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
)

const (
	// mostEdges is the size of the largest network that is drawn. Its table has the weights of any.
	mostEdges = 4000
	// fewInputs are few enough to draw those that nothing uses.
	fewInputs = 16
)

// networkBlocks draws a run's stochastic perceptron, beside its teacher if it had one.
func networkBlocks(r *run) ([]page.Block, error) {
	if !r.Has(pipeline.Model) {
		return nil, nil
	}
	model, err := parts.Model.Get(r.Result)
	if err != nil || model.Perceptron() == nil || model.Perceptron().Connections() > mostEdges {
		return nil, err
	}
	chart := figure.Networks{Panels: []figure.Network{panel("Found", model.Perceptron())}}
	for _, feature := range model.Encoding.Inputs.Features() {
		chart.Inputs = append(chart.Inputs, feature.Name)
	}
	outputs := model.Encoding.Targets.Features()
	block := page.Block{Name: "structure", Title: "The network"}
	block.Caption = "The output gives the probability that " + outputs[len(outputs)-1].Name + ". A heavier line is a larger weight; biases show on hover."
	teacher, err := teacherOf(r)
	if teacher != nil && teacher.Features == model.Perceptron().Features {
		chart.Panels = append(chart.Panels, panel("Teacher", teacher.AlignedTo(model.Perceptron())))
		block.Title += ", beside its teacher"
		if model.Perceptron().Bias {
			block.Caption += " A unit with all of its signs reversed does the same job."
		}
	} else {
		chart.Panels[0].Title = ""
	}
	if all := len(chart.Inputs); all > fewInputs && model.Perceptron().Connections() > 0 {
		if chart.DropIdleInputs(); len(chart.Inputs) < all {
			block.Caption += " It leaves out the " + number.Count(all-len(chart.Inputs), "input") + " without a connection."
		}
	}
	block.Figure, block.Folded = chart, r.Has(parts.Dataset.Group) // a teacher is drawn beside its student already
	return []page.Block{block}, err
}

// teacherOf loads a dataset only for a run that was measured against a teacher, since a user's table may be large.
func teacherOf(r *run) (*smlp.Perceptron, error) {
	if math.IsNaN(r.value("distance")) {
		return nil, nil
	}
	for _, ancestor := range lineage(r.Result) {
		if ancestor.Has(parts.Dataset.Group) {
			dataset, err := parts.Dataset.Get(ancestor)
			if err != nil {
				return nil, err
			}
			return dataset.Truth, nil
		}
	}
	return nil, nil
}

// teacherRemark says how often a setting's runs found their teacher's structure.
func teacherRemark(g *group) string {
	measured, exact := 0, 0
	for _, r := range g.runs {
		if r.value("distance") >= 0 && len(r.Rounds) > 0 {
			measured++
		}
		if r.value("distance") == 0 {
			exact++
		}
	}
	if measured == 0 {
		return ""
	}
	return fmt.Sprintf(" It found exactly the teacher's structure in %d of %s.", exact, number.Count(len(g.runs), "run"))
}

func panel(title string, p *smlp.Perceptron) figure.Network {
	weight := func(unit, feature int) float64 {
		if !p.Links[p.At(unit, feature)].Exists() {
			return math.NaN()
		}
		return p.Weights[p.At(unit, feature)]
	}
	network := figure.Network{Title: title, OutputBias: weight(p.Units, p.Units)}
	for u := range p.Units {
		unit := figure.Unit{Name: strconv.Itoa(u + 1), Bias: weight(u, p.Features), Output: p.Output()[u]}
		for feature := range p.Features {
			unit.Weights = append(unit.Weights, weight(u, feature))
		}
		network.Units = append(network.Units, unit)
	}
	return network
}

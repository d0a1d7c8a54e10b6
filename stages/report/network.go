package report

import (
	"fmt"
	"math"
	"strconv"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/internal/readable"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/model"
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

// searchedModel loads a run's model if that is a perceptron, and else gives nil.
func searchedModel(r *run) (*model.Model, error) {
	if !r.Has(pipeline.Model) || math.IsNaN(r.value("connections")) {
		return nil, nil
	}
	m, err := parts.Model.Get(r.Result)
	if err != nil || m.Perceptron() == nil {
		return nil, err
	}
	return m, nil
}

// networkBlocks draws a run's perceptron, beside its teacher if it had one, and spells it out.
func (s structure) networkBlocks(r *run) ([]page.Block, error) {
	m, err := searchedModel(r)
	if m == nil || m.Perceptron().Connections() > mostEdges {
		return nil, err
	}
	p, outputs := m.Perceptron(), readable.Outputs(m)
	chart := figure.Networks{Panels: []figure.Network{panel("Found", p, outputs)}}
	for _, feature := range m.Encoding.Inputs.Features() {
		chart.Inputs = append(chart.Inputs, feature.Name)
	}
	block := page.Block{Name: networkBlock, Title: "The network", Caption: "A heavier line is a larger weight."}
	if p.Bias {
		block.Caption += " Hover over a unit for its bias."
	}
	if len(m.Encoding.Classes()) == 2 {
		block.Caption = "The output gives the probability that " + m.Encoding.Targets.Features()[1].Name + ". " + block.Caption
	}
	teacher, err := teacherOf(r)
	if teacher != nil && teacher.Features == p.Features {
		chart.Panels = append(chart.Panels, panel("Teacher", teacher.AlignedTo(p), m.Encoding.Targets.Names()))
		block.Title += ", beside its teacher"
		if p.Bias {
			block.Caption += " A unit with all of its signs reversed does the same job."
		}
	} else {
		chart.Panels[0].Title = ""
	}
	if all := len(chart.Inputs); all > fewInputs && p.Connections() > 0 {
		if chart.DropIdleInputs(); len(chart.Inputs) < all {
			block.Caption += " It leaves out the " + number.Count(all-len(chart.Inputs), "input") + " without a connection."
		}
	}
	blocks := []page.Block{block, formulasBlock(m)}
	blocks[0].Figure = chart
	if r.Has(parts.Dataset.Group) {
		blocks[0].Title, blocks[0].Folded, blocks[1].Folded = "The teacher", s.hasLoop, true
	}
	return blocks, err
}

func formulasBlock(m *model.Model) page.Block {
	formulas := readable.Formulas(m)
	table := &page.Table{Columns: []page.Column{{Name: "Name"}, {Name: "Formula"}}}
	for _, f := range formulas {
		table.Rows = append(table.Rows, []page.Cell{{Text: f.Name}, {Text: f.Formula}})
	}
	const caption = "Weights apply to the columns in their own units, and are rounded to four digits. " +
		"A term in brackets is 1 where it holds and else 0, and sigmoid(a) is 1 / (1 + exp(-a))."
	return tableBlock("as-formulas", "The network as formulas", table, pipeline.TableOf(formulas), caption)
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

func panel(title string, p *smlp.Perceptron, outputs []string) figure.Network {
	weight := func(at int) float64 {
		if !p.Links[at].Exists() {
			return math.NaN()
		}
		return p.Weights[at]
	}
	first := 0
	if p.Form == smlp.Softmax && p.Outputs == 2 {
		first = 1 // the first class has no weights
	}
	network := figure.Network{Title: title}
	for output := first; output < p.Outputs; output++ {
		network.Outputs = append(network.Outputs, figure.Output{Name: outputs[output], Bias: weight(p.OutputAt(output, p.Units))})
	}
	for u := range p.Units {
		unit := figure.Unit{Name: strconv.Itoa(u + 1), Bias: weight(p.At(u, p.Features))}
		for feature := range p.Features {
			unit.Weights = append(unit.Weights, weight(p.At(u, feature)))
		}
		for output := first; output < p.Outputs; output++ {
			unit.Outputs = append(unit.Outputs, weight(p.OutputAt(output, u)))
		}
		network.Units = append(network.Units, unit)
	}
	return network
}

package readable

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/model"
)

// An Agreement says how often some searches chose the same things, the commonest first.
type Agreement struct {
	// InputSets counts the different sets of columns.
	InputSets   int
	Inputs      []InputCount
	Connections []ConnectionCount
	// Typical is the place of the model whose units the others' were paired with.
	Typical int
}

// An InputCount is how many searches used a column, and their share of all.
type InputCount struct {
	Column   string  `json:"column"`
	Searches int     `json:"searches"`
	Share    float64 `json:"share"`
}

// A ConnectionCount is how many searches connected a feature to a unit.
type ConnectionCount struct {
	From     string  `json:"from"`
	To       string  `json:"to"`
	Searches int     `json:"searches"`
	Share    float64 `json:"share"`
}

// Compare counts the choices of models that have perceptrons.
func Compare(models []*model.Model) Agreement {
	var a Agreement
	columns, sets := map[string]int{}, map[string]bool{}
	for _, m := range models {
		used := slices.Sorted(slices.Values(Columns(m)))
		sets[strings.Join(used, "\x00")] = true
		for _, column := range used {
			columns[column]++
		}
	}
	a.InputSets = len(sets)
	for column, count := range columns {
		a.Inputs = append(a.Inputs, InputCount{column, count, float64(count) / float64(len(models))})
	}
	slices.SortFunc(a.Inputs, func(x, y InputCount) int { return cmp.Or(y.Searches-x.Searches, cmp.Compare(x.Column, y.Column)) })
	a.countConnections(models)
	return a
}

// countConnections pairs each model's units with those of a typical one, since the order of units means nothing.
func (a *Agreement) countConnections(models []*model.Model) {
	features, perceptrons := onSharedFeatures(models)
	a.Typical = typical(perceptrons)
	counts := map[smlp.Place]int{}
	for _, p := range perceptrons {
		for unit, own := range p.Partners(perceptrons[a.Typical]) {
			for feature := range features {
				if own < p.Units && p.Links[p.At(own, feature)].Exists() {
					counts[smlp.Place{Unit: unit, Feature: feature}]++
				}
			}
		}
	}
	for place, count := range counts {
		a.Connections = append(a.Connections, ConnectionCount{features[place.Feature], Unit(place.Unit), count, float64(count) / float64(len(models))})
	}
	slices.SortFunc(a.Connections, func(x, y ConnectionCount) int {
		return cmp.Or(y.Searches-x.Searches, cmp.Compare(x.To, y.To), cmp.Compare(x.From, y.From))
	})
}

// onSharedFeatures gives the models' connections over the features that any uses. Models of other rows may have other categories.
func onSharedFeatures(models []*model.Model) (features []string, perceptrons []*smlp.Perceptron) {
	places := map[string]int{}
	for _, m := range models {
		uses := m.Perceptron().Uses()
		for i, feature := range m.Encoding.Inputs.Features() {
			if _, known := places[feature.Name]; !known && uses[i] > 0 {
				places[feature.Name], features = len(features), append(features, feature.Name)
			}
		}
	}
	for _, m := range models {
		p := m.Perceptron()
		shared := smlp.New(p.Units, len(features), p.Bias)
		for i, feature := range m.Encoding.Inputs.Features() {
			for unit := range p.Units {
				if p.Links[p.At(unit, i)].Exists() {
					shared.Links[shared.At(unit, places[feature.Name])] = smlp.Present
				}
			}
		}
		perceptrons = append(perceptrons, shared)
	}
	return features, perceptrons
}

// typical picks, from the first few perceptrons, the one that differs least from all.
func typical(perceptrons []*smlp.Perceptron) int {
	const few = 20
	distances := make([]int, min(few, len(perceptrons)))
	for i := range distances {
		for _, other := range perceptrons {
			distances[i] += perceptrons[i].Distance(other)
		}
	}
	return slices.Index(distances, slices.Min(distances))
}

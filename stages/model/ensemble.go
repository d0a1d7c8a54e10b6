package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// An Ensemble is the weighted mean of other models' predictions: of their numbers, or of their probabilities.
// Each member has an encoding of its own, and may lack some inputs or classes.
type Ensemble struct {
	Members []*Model  `json:"members"`
	Weights []float64 `json:"weights"`
	// Sharpness, unless it is 0, calibrates the probabilities: they are raised to this power and divided by their sum.
	Sharpness float64 `json:"sharpness,omitempty"`
}

// LeastProbability is the least that counts of a class when probabilities are calibrated.
const LeastProbability = 1e-6

func (Ensemble) key() string { return "ensemble" }

// Parameters counts those of all members.
func (n Ensemble) Parameters() (count int) {
	for _, m := range n.Members {
		count += m.Body.Parameters()
	}
	return count
}

func (n Ensemble) check(e data.Encoding) error {
	if len(n.Members) == 0 || len(n.Weights) != len(n.Members) || slices.Contains(n.Members, nil) {
		return errors.New("an ensemble needs members, and a weight for each")
	}
	if n.Sharpness < 0 || n.Sharpness != 0 && e.Classes() == nil {
		return errors.New("sharpness must be positive, and is for classes")
	}
	for i, m := range n.Members {
		err := m.Check()
		if err == nil {
			err = m.FitsWithin(e)
		}
		if err != nil {
			return fmt.Errorf("member %d: %w", i+1, err)
		}
	}
	return nil
}

// FitsWithin reports why the model cannot be a member of an ensemble with the given encoding.
func (m *Model) FitsWithin(whole data.Encoding) error {
	own := m.Encoding
	if !slices.Equal(own.Targets.Names(), whole.Targets.Names()) {
		return fmt.Errorf("it predicts %q, and not %q", own.Targets.Names(), whole.Targets.Names())
	}
	if (own.Classes() == nil) != (whole.Classes() == nil) || slices.Contains(placesAmong(whole.Classes(), own.Classes()), -1) {
		return fmt.Errorf("it has other classes for %q", own.Targets[0].Name)
	}
	for i, at := range placesAmong(whole.Inputs.Names(), own.Inputs.Names()) {
		if at < 0 || whole.Inputs[at].IsNumber() != own.Inputs[i].IsNumber() {
			return fmt.Errorf("it needs the column %q, which is missing or of another type", own.Inputs[i].Name)
		}
	}
	return nil
}

// placesAmong gives each name's index in all, or -1.
func placesAmong(all, names []string) []int {
	index := make(map[string]int, len(all))
	for i, name := range all {
		index[name] = i + 1
	}
	places := make([]int, len(names))
	for i, name := range names {
		places[i] = index[name] - 1
	}
	return places
}

// outputPlaces gives the place of each of a member's outputs among the ensemble's.
func (m *Model) outputPlaces(whole data.Encoding) []int {
	if whole.Classes() == nil {
		return placesAmong(whole.Targets.Names(), m.Encoding.Targets.Names())
	}
	return placesAmong(whole.Classes(), m.Encoding.Classes())
}

func (n Ensemble) prepare(e data.Encoding) binder {
	type member struct {
		bind            binder
		inputs, outputs []int
	}
	members, width := make([]member, len(n.Members)), e.Targets.Width()
	for i, m := range n.Members {
		members[i] = member{m.Body.prepare(m.Encoding), placesAmong(e.Inputs.Names(), m.Encoding.Inputs.Names()), m.outputPlaces(e)}
	}
	return func(inputs []data.Column, changes []change) blockFunc {
		blocks := make([]blockFunc, len(members))
		for i, m := range members {
			own, places := make([]data.Column, len(m.inputs)), slices.Repeat([]int{-1}, len(inputs))
			for k, at := range m.inputs {
				own[k], places[at] = inputs[at], k
			}
			ownChanges := slices.Clone(changes)
			for k, c := range changes {
				if c.input >= 0 {
					ownChanges[k].input = places[c.input]
				}
			}
			blocks[i] = m.bind(own, ownChanges)
		}
		var mean, scratch kernel.Matrix[float64]
		return func(from, to int) kernel.Matrix[float64] {
			mean.Resize((1+len(changes))*(to-from), width)
			clear(mean.Data)
			for i, block := range blocks {
				answers := block(from, to)
				n.Members[i].decode(answers)
				for k, place := range members[i].outputs {
					addColumn(mean.Data[place:], width, n.Weights[i], answers.Data[k:], answers.Stride, answers.Rows)
				}
			}
			if e.Classes() == nil {
				for i, y := range mean.Data {
					f := &e.Targets[i%width]
					mean.Data[i] = (y - f.Center) * f.Factor()
				}
			} else if n.Sharpness != 0 {
				Sharpen(mean, n.Sharpness, &scratch)
			}
			return mean
		}
	}
}

func addColumn(sums []float64, sumsStride int, weight float64, values []float64, stride, rows int) {
	for row := range rows {
		sums[row*sumsStride] += float64(weight * values[row*stride])
	}
}

// Sharpen calibrates rows of probabilities in place, as [Ensemble.Sharpness] says.
func Sharpen(probabilities kernel.Matrix[float64], sharpness float64, scratch *kernel.Matrix[float64]) {
	p := probabilities.Data
	for i := range p {
		p[i] = max(p[i], LeastProbability)
	}
	kernel.Log(p, p)
	kernel.Scale(p, sharpness, p)
	kernel.Softmax(probabilities, scratch)
}

func (n Ensemble) graph(g *Graph, e data.Encoding) string {
	width := e.Targets.Width()
	var terms []string
	for i, m := range n.Members {
		outputs := m.Body.graph(g, m.Encoding)
		if e.Classes() == nil {
			terms = append(terms, g.Op("Mul", g.reencoded(m, outputs, e.Targets), g.Scalar(n.Weights[i])))
			continue
		}
		places := m.outputPlaces(e)
		spread := kernel.New[float64](len(places), width)
		for k, place := range places {
			spread.Row(k)[place] = n.Weights[i]
		}
		terms = append(terms, g.Op("MatMul", g.probabilities(m, outputs), g.Constant(spread.Data, spread.Rows, width)))
	}
	mean := terms[0]
	for _, term := range terms[1:] {
		mean = g.Op("Add", mean, term)
	}
	if n.Sharpness == 0 {
		return mean
	}
	return g.Op("Softmax", g.Op("Mul", g.Op("Log", g.Op("Max", mean, g.Scalar(LeastProbability))), g.Scalar(n.Sharpness)))
}

func (n Ensemble) arrays(_ data.Encoding, put PutArray) {
	put("member_weights", n.Weights)
	put("sharpness", n.Sharpness)
	for i, m := range n.Members {
		m.Arrays(func(name string, array any) { put(fmt.Sprintf("member_%d/%s", i+1, name), array) })
	}
}

package model

import (
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/onnx"
	"github.com/ngpipe/ngpipe/stages/kernel"
)

// Trees is a sum of oblivious decision trees, each of which asks all rows the same Depth questions.
// Question q adds 2^q to the number of a row's leaf if its feature is above its threshold.
type Trees struct {
	Depth      int       `json:"depth"`
	Features   []int32   `json:"features"`   // Depth for each tree
	Thresholds []float64 `json:"thresholds"` // likewise
	// Base is where the sums start. There is one for each target or class, but of two classes only the second has one,
	// and the first's is 0. The classes' sums go through softmax.
	Base   []float64 `json:"base"`
	Leaves []float64 `json:"leaves"` // for each tree and each of its 2^Depth leaves, a value for each sum
}

// MostDepth lets a byte hold the number of a leaf.
const MostDepth = 8

// SumsFor is how many sums trees have for some targets.
func SumsFor(e data.Encoding) int {
	if len(e.Classes()) == 2 {
		return 1
	}
	return e.Targets.Width()
}

func (Trees) key() string { return "trees" }

// Len is the number of trees.
func (t Trees) Len() int { return len(t.Features) / t.Depth }

// Parameters counts the leaves' values.
func (t Trees) Parameters() int { return len(t.Base) + len(t.Leaves) }

func (t Trees) check(e data.Encoding) error {
	sums, width := SumsFor(e), e.Inputs.Width()
	switch {
	case t.Depth < 1 || t.Depth > MostDepth:
		return fmt.Errorf("its trees need a depth from 1 to %d", MostDepth)
	case len(t.Features) == 0 || len(t.Features)%t.Depth != 0 || len(t.Thresholds) != len(t.Features):
		return fmt.Errorf("each tree needs %d features and %[1]d thresholds", t.Depth)
	case len(t.Base) != sums || len(t.Leaves) != t.Len()*sums<<t.Depth:
		return fmt.Errorf("its trees need a base of %d and leaves of %d numbers", sums, t.Len()*sums<<t.Depth)
	case slices.Min(t.Features) < 0 || int(slices.Max(t.Features)) >= width:
		return fmt.Errorf("its trees' features must be from 0 to %d", width-1)
	}
	return nil
}

// treeQuestions has each distinct question of the trees once, as most are asked by many trees.
type treeQuestions struct {
	features   []int32
	thresholds []float64
	asked      []int32 // for each tree and level
}

func (t Trees) questions() (q treeQuestions) {
	type question struct {
		feature   int32
		threshold float64
	}
	known := map[question]int32{}
	for i, feature := range t.Features {
		asked := question{feature, t.Thresholds[i]}
		at, found := known[asked]
		if !found {
			at = int32(len(known))
			known[asked] = at
			q.features, q.thresholds = append(q.features, feature), append(q.thresholds, asked.threshold)
		}
		q.asked = append(q.asked, at)
	}
	return q
}

func (t Trees) prepare(e data.Encoding) binder {
	q, classes := t.questions(), len(e.Classes())
	return onFeatures(e.Inputs, func() func(kernel.Matrix[float64]) kernel.Matrix[float64] {
		var byFeature, sums, outputs, scratch kernel.Matrix[float64]
		var answers []uint64
		return func(features kernel.Matrix[float64]) kernel.Matrix[float64] {
			// Rows go in groups of eight, whose answers to a question are the bytes of one word.
			groups := (features.Rows + 7) / 8
			byFeature.Resize(features.Cols, 8*groups)
			kernel.Transpose(byFeature, features)
			answers = q.answer(answers[:0], byFeature)
			sums.Resize(8*groups, len(t.Base))
			for row := range sums.Rows {
				copy(sums.Row(row), t.Base)
			}
			t.addLeaves(sums.Data, q.asked, answers, groups)
			outputs.Resize(features.Rows, max(classes, sums.Cols))
			for row := range outputs.Rows {
				outputs.Row(row)[0] = 0
				copy(outputs.Row(row)[outputs.Cols-sums.Cols:], sums.Row(row))
			}
			if classes > 0 {
				kernel.Softmax(outputs, &scratch)
			}
			return outputs
		}
	})
}

func (q treeQuestions) answer(answers []uint64, byFeature kernel.Matrix[float64]) []uint64 {
	for i, feature := range q.features {
		t := q.thresholds[i]
		above := func(x float64) uint64 { return math.Float64bits(t-x) >> 63 }
		for x := byFeature.Row(int(feature)); len(x) >= 8; x = x[8:] {
			answers = append(answers, above(x[0])|above(x[1])<<8|above(x[2])<<16|above(x[3])<<24|
				above(x[4])<<32|above(x[5])<<40|above(x[6])<<48|above(x[7])<<56)
		}
	}
	return answers
}

func (t Trees) addLeaves(sums []float64, asked []int32, answers []uint64, groups int) {
	width, words := len(t.Base), make([]uint64, groups)
	for tree := range t.Len() {
		clear(words)
		for level, question := range asked[tree*t.Depth:][:t.Depth] {
			for group, word := range answers[int(question)*groups:][:len(words)] {
				words[group] |= word << (level & 7)
			}
		}
		leaves := t.Leaves[tree*width<<t.Depth:]
		for group, word := range words {
			if width == 1 {
				s := (*[8]float64)(sums[8*group:])
				s[0], s[1], s[2], s[3] = s[0]+leaves[byte(word)], s[1]+leaves[byte(word>>8)], s[2]+leaves[byte(word>>16)], s[3]+leaves[byte(word>>24)]
				s[4], s[5], s[6], s[7] = s[4]+leaves[byte(word>>32)], s[5]+leaves[byte(word>>40)], s[6]+leaves[byte(word>>48)], s[7]+leaves[word>>56]
				continue
			}
			for row := range 8 {
				s := sums[(8*group+row)*width:][:width]
				for k, value := range leaves[int(byte(word>>(8*row)))*width:][:width] {
					s[k] += value
				}
			}
		}
	}
}

func (t Trees) graph(g *Graph, e data.Encoding) string {
	features, firsts, powers := make([]int, len(t.Features)), make([]int, t.Len()), make([]float64, t.Depth)
	for i, feature := range t.Features {
		features[i] = int(feature)
	}
	for tree := range firsts {
		firsts[tree] = tree << t.Depth
	}
	for level := range powers {
		powers[level] = float64(int(1) << level)
	}
	asked := g.Across("Gather", g.features(e.Inputs), g.Integers(features, t.Len(), t.Depth))
	answers := g.indicate(g.Op("Greater", asked, g.Constant(t.Thresholds, t.Len(), t.Depth)))
	leaf := g.Cast(g.Sum(g.Op("Mul", answers, g.Constant(powers)), 2, false), onnx.Float32, onnx.Int64)
	values := g.Op("Gather", g.Constant(t.Leaves, t.Len()<<t.Depth, len(t.Base)), g.Op("Add", leaf, g.Integers(firsts)))
	sums := g.Op("Add", g.Sum(values, 1, false), g.Constant(t.Base))
	switch len(e.Classes()) {
	case 0:
		return sums
	case 2:
		sums = g.Op("Mul", sums, g.Constant([]float64{0, 1}))
	}
	return g.Op("Softmax", sums)
}

func (t Trees) arrays(_ data.Encoding, put PutArray) {
	put("tree_depth", int64(t.Depth))
	put("tree_features", t.Features)
	put("tree_thresholds", t.Thresholds)
	put("tree_base", t.Base)
	put("tree_leaves", kernel.View(t.Len()<<t.Depth, len(t.Base), t.Leaves))
}

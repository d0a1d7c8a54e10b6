package model

import (
	"fmt"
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
	Leaves []float32 `json:"leaves"` // for each tree and each of its 2^Depth leaves, a value for each sum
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

func (t Trees) prepare(e data.Encoding) binder {
	forest, classes := kernel.NewForest(t.Depth, t.Features, t.Thresholds, t.Base, t.Leaves), len(e.Classes())
	return onFeatures(e.Inputs, func() featureFunc {
		var outputs, scratch kernel.Matrix[float64]
		var rows kernel.BinnedRows
		var swappedFrom, swappedTo int // the features whose bins are those of the last swap
		return func(features kernel.Matrix[float64], s *swap) kernel.Matrix[float64] {
			if s == nil {
				forest.Bin(&rows, features, 0, features.Cols)
				swappedFrom, swappedTo = 0, 0
			} else {
				forest.Bin(&rows, features, swappedFrom, swappedTo)
				swappedFrom, swappedTo = s.first, s.first+s.former.Cols
				forest.Bin(&rows, features, swappedFrom, swappedTo)
			}
			outputs.Resize(features.Rows, max(classes, len(t.Base)))
			clear(outputs.Data)
			forest.Sum(outputs.Block(0, outputs.Rows, outputs.Cols-len(t.Base), outputs.Cols), &rows)
			if classes > 0 {
				kernel.Softmax(outputs, &scratch)
			}
			return outputs
		}
	})
}

// wideLeaves has the leaves in the precision of the other numbers.
func (t Trees) wideLeaves() []float64 {
	leaves := make([]float64, len(t.Leaves))
	kernel.Convert(leaves, t.Leaves)
	return leaves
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
	values := g.Op("Gather", g.Constant(t.wideLeaves(), t.Len()<<t.Depth, len(t.Base)), g.Op("Add", leaf, g.Integers(firsts)))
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
	put("tree_leaves", kernel.View(t.Len()<<t.Depth, len(t.Base), t.wideLeaves()))
}

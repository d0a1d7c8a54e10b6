package kernel

import (
	"slices"
	"sync"
)

// A Forest is a sum of oblivious decision trees, laid out for many rows at a time. It is safe for concurrent use.
type Forest struct {
	depth, trees int
	base         []float64
	binned       []binnedFeature
	questions    []question // of each tree, from its last to its first
	leaves       []float32  // for each sum, each tree and each leaf
}

// A binnedFeature is a feature with its thresholds, or with some of them if it has more than mostCuts.
type binnedFeature struct {
	cuts
	feature int
}

// NewForest takes depth features and thresholds for each tree, of which the q-th add 2^q to the number of a row's leaf if the
// feature is above the threshold. The depth is at most 8. Leaves has, for each tree and leaf, a value for each sum in base.
func NewForest(depth int, features []int32, thresholds, base []float64, leaves []float32) *Forest {
	f := &Forest{depth: depth, trees: len(features) / depth, base: base, questions: make([]question, len(features))}
	distinct := make([][]float64, slices.Max(features)+1)
	for i, feature := range features {
		distinct[feature] = append(distinct[feature], thresholds[i])
	}
	firsts := make([]int, len(distinct))
	for feature, values := range distinct {
		slices.Sort(values)
		distinct[feature], firsts[feature] = slices.Compact(values), len(f.binned)
		for some := range slices.Chunk(distinct[feature], mostCuts) {
			f.binned = append(f.binned, binnedFeature{newCuts(some), feature})
		}
	}
	for i, feature := range features {
		rank, _ := slices.BinarySearch(distinct[feature], thresholds[i])
		f.questions[i] = question{uint32(firsts[feature]+rank/mostCuts) * groupRows, uint32(rank%mostCuts) * 0x01010101}
	}
	for tree := range slices.Chunk(f.questions, depth) {
		slices.Reverse(tree)
	}
	// The routines may read as far as the last tree's leaves would reach at the greatest depth.
	count := f.trees << depth
	f.leaves = make([]float32, len(base)*count+1<<8)
	Transpose(View(len(base), count, f.leaves), View(count, len(base), leaves))
	return f
}

// The numbers of the leaves of batchTrees trees stay in the first cache level.
const batchTrees = 128

type forestScratch struct {
	numbers [batchTrees]group
	bins    []group
	sums    [][groupRows]float64
}

var forestScratches = sync.Pool{New: func() any { return new(forestScratch) }}

// Sum sets each row of sums to the base plus that row's leaves, which are added in the trees' order.
func (f *Forest) Sum(sums, features Matrix[float64]) {
	s := forestScratches.Get().(*forestScratch)
	defer forestScratches.Put(s)
	s.bins = slices.Grow(s.bins[:0], len(f.binned))[:len(f.binned)]
	s.sums = slices.Grow(s.sums[:0], len(f.base))[:len(f.base)]
	for from := 0; from < features.Rows; from += groupRows {
		rows := min(groupRows, features.Rows-from)
		for i := range f.binned {
			f.binned[i].bin(s.bins[i][:rows], &features, from, f.binned[i].feature)
		}
		f.sumGroup(s)
		for k := range s.sums {
			for row, sum := range s.sums[k][:rows] {
				sums.Data[(from+row)*sums.Stride+k] = sum
			}
		}
	}
}

// sumGroup goes from the bins of one group of rows to their sums.
func (f *Forest) sumGroup(s *forestScratch) {
	for k, start := range f.base {
		for row := range s.sums[k] {
			s.sums[k][row] = start
		}
	}
	for first := 0; first < f.trees; first += batchTrees {
		trees := min(batchTrees, f.trees-first)
		active.lookups.numberLeaves(&s.numbers[0], &s.bins[0], &f.questions[first*f.depth], trees, f.depth)
		for k := range s.sums {
			active.lookups.addLeaves(&s.sums[k], &s.numbers[0], &f.leaves[(k*f.trees+first)<<f.depth], trees, 1<<f.depth)
		}
	}
}

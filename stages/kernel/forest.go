package kernel

import "slices"

// A Forest is a sum of oblivious decision trees, laid out for many rows at a time. It is safe for concurrent use.
type Forest struct {
	depth, trees int
	base         []float64
	binned       []binnedFeature
	firsts       []int      // where each feature begins among those, and where the last ends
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
	f.firsts = make([]int, len(distinct)+1)
	for feature, values := range distinct {
		slices.Sort(values)
		distinct[feature] = slices.Compact(values)
		for some := range slices.Chunk(distinct[feature], mostCuts) {
			f.binned = append(f.binned, binnedFeature{newCuts(some), feature})
		}
		f.firsts[feature+1] = len(f.binned)
	}
	for i, feature := range features {
		rank, _ := slices.BinarySearch(distinct[feature], thresholds[i])
		f.questions[i] = question{uint32(f.firsts[feature]+rank/mostCuts) * groupRows, uint32(rank%mostCuts) * 0x01010101}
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

// BinnedRows are some rows as a forest sees them, with the memory for summing their leaves. They serve one goroutine.
type BinnedRows struct {
	bins    []group // for each group of rows and each binned feature
	numbers [batchTrees]group
	sums    [][groupRows]float64
}

// Bin sets the rows' bins of the features first to end-1. Those of the others stay, as long as the number of rows does.
func (f *Forest) Bin(b *BinnedRows, features Matrix[float64], first, end int) {
	size := (features.Rows + groupRows - 1) / groupRows * len(f.binned)
	b.bins = slices.Grow(b.bins[:0], size)[:size]
	last := len(f.firsts) - 1
	for i := f.firsts[min(first, last)]; i < f.firsts[min(end, last)]; i++ {
		for from := 0; from < features.Rows; from += groupRows {
			bins := b.bins[from/groupRows*len(f.binned)+i][:min(groupRows, features.Rows-from)]
			f.binned[i].bin(bins, &features, from, f.binned[i].feature)
		}
	}
}

// Sum sets each row of sums to the base plus that row's leaves, which are added in the trees' order.
func (f *Forest) Sum(sums Matrix[float64], b *BinnedRows) {
	b.sums = slices.Grow(b.sums[:0], len(f.base))[:len(f.base)]
	for from := 0; from < sums.Rows; from += groupRows {
		f.sumGroup(b, b.bins[from/groupRows*len(f.binned):][:len(f.binned)])
		for k := range b.sums {
			for row, sum := range b.sums[k][:min(groupRows, sums.Rows-from)] {
				sums.Data[(from+row)*sums.Stride+k] = sum
			}
		}
	}
}

func (f *Forest) sumGroup(b *BinnedRows, bins []group) {
	for k, start := range f.base {
		for row := range b.sums[k] {
			b.sums[k][row] = start
		}
	}
	for first := 0; first < f.trees; first += batchTrees {
		trees := min(batchTrees, f.trees-first)
		active.lookups.numberLeaves(&b.numbers[0], &bins[0], &f.questions[first*f.depth], trees, f.depth)
		for k := range b.sums {
			active.lookups.addLeaves(&b.sums[k], &b.numbers[0], &f.leaves[(k*f.trees+first)<<f.depth], trees, 1<<f.depth)
		}
	}
}

package boost

import (
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A question asks whether a row's bin of a feature is above a given one.
type question struct {
	feature *feature
	bin     uint8
}

// A grower picks the questions of one oblivious tree after another.
type grower struct {
	features []feature
	random   *rand.Rand
	tried    int     // how many features are tried for each question
	leaves   []uint8 // of each row, laid out as a feature's bins

	// The rows that pick the questions are those from first on.
	first   int
	moments []kernel.Moment
	prior   float32 // in the moments' units of curvature

	order     []int
	histogram *kernel.Histogram
}

// grow fills in the questions, and leaves each row in its leaf.
func (g *grower) grow(questions []question) {
	clear(g.leaves)
	for level := range questions {
		best := float32(-1)
		for i := range g.tried {
			pick := i + g.random.IntN(len(g.order)-i)
			g.order[i], g.order[pick] = g.order[pick], g.order[i]
			if q, gain := g.try(&g.features[g.order[i]], level); gain > best || i == 0 {
				questions[level], best = q, gain
			}
		}
		kernel.Ask(g.leaves, questions[level].feature.bins, questions[level].bin, level)
	}
}

// Bins are merged down to leastBins until there are rowsPerCell rows for each bin of each leaf.
const (
	leastBins   = 16
	rowsPerCell = 4
)

// try finds a feature's best question. Where the leaves are many and the rows few, neighbouring bins are merged, from a
// random start. That bounds the work, and over many trees every threshold still gets its turn.
func (g *grower) try(f *feature, level int) (question, float32) {
	bins, shift := len(f.thresholds)+1, 0
	for bins>>shift > leastBins && bins>>shift<<level > len(g.moments)/rowsPerCell {
		shift++
	}
	offset := g.random.IntN(1 << shift)
	merged := (bins-1+offset)>>shift + 1
	g.histogram.Fill(g.moments, f.bins[g.first:], g.leaves[g.first:], level, offset, shift, merged)
	best, gain := 0, float32(0)
	for bin, own := range g.histogram.Gains(g.prior) {
		if own > gain {
			best, gain = bin, own
		}
	}
	return question{f, uint8((best+1)<<shift - offset - 1)}, gain
}

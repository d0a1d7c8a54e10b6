package boost

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/model"
)

// Settings are the keys of the kind boost.
type Settings struct {
	Trees        int     `toml:"trees" min:"1" max:"100000" doc:"The most trees to grow. With validation rows, growing ends once they stop gaining, and the best number is kept."`
	Rows         int     `toml:"rows" min:"10" doc:"The most training rows to use. Those of a longer table are evenly spaced."`
	Depth        int     `toml:"depth" min:"1" max:"8" doc:"How many questions a tree asks."`
	LearningRate float64 `toml:"learning_rate" above:"0" max:"1" doc:"The share of each tree's Newton step that is taken. By default it suits the number of rows."`
	Prior        float64 `toml:"prior" above:"0" doc:"What is added to each leaf's curvature, which for numbers is its number of rows."`
	Slack        float64 `toml:"slack" min:"0" max:"1" doc:"Keep further trees as long as the validation loss is within this share of its lowest. A mean of several models gains by a little overfitting."`
	Tries        float64 `toml:"tries" above:"0" doc:"How many random features are tried for each question, as a multiple of the root of their number."`
	RowShare     float64 `toml:"row_share" above:"0" max:"1" doc:"The share of the rows that picks a tree's questions, though at most 32,768 do. All rows set its leaves."`
}

// Defaults gave CatBoost's error on average over 14 real tables. Tries of 0.9 or 1.5, a prior of 1, or a depth of 8
// changed it by under half a percent.
func Defaults() Settings {
	return Settings{Trees: 1500, Rows: 250_000, Depth: 6, Prior: 3, Tries: 1.3, RowShare: 0.6}
}

const (
	// The learning rate grows as the fourth root of the rows.
	thousandRowsRate = 0.06
	mostRate         = 0.3
	mostShapingRows  = 1 << 15
	// The validation rows are measured after every few trees.
	checkEvery = 5
	// Growing ends once so many trees, and a quarter of those before, have not lowered the validation loss by leastProgress.
	leastPatience = 40
	leastProgress = 0.001
	// With slack, it goes on to so many trees as long as the loss stays within that.
	slackTrees = 600
)

// A Reading is the validation loss after some trees.
type Reading struct {
	Trees int     `json:"trees"`
	Loss  float64 `json:"validation_loss"`
}

// A booster adds one tree after another.
type booster struct {
	Settings
	grower
	*fit
	trees              model.Trees
	slopes, curvatures []float32
}

// Fit grows trees on a dataset's training rows by Newton boosting, and gives them with the validation loss along the way.
// It calls progress, which may be nil, with the share of Trees that has been grown.
func (s Settings) Fit(ctx context.Context, d *data.Dataset, random *rand.Rand, progress func(float64)) (*model.Model, []Reading, error) {
	if d.Train.Len() > s.Rows {
		fewer := *d
		fewer.Train, fewer.Validation = d.Train.Sample(s.Rows), d.Validation.Sample(s.Rows/4)
		d = &fewer
	}
	e := data.LearnAs(d, data.Ordered, new(crew.Crew))
	b, err := s.newBooster(e, d, random)
	if err != nil {
		return nil, nil, err
	}
	var curve []Reading
	kept, best, progressAt, progressLoss := s.Trees, math.Inf(1), 0, math.Inf(1)
	for grown := 1; grown <= s.Trees; grown++ {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		b.addTree()
		if d.Validation.Len() == 0 || grown%checkEvery != 0 && grown != 1 && grown != s.Trees {
			continue
		}
		loss := b.validationLoss()
		curve = append(curve, Reading{grown, loss})
		best = min(best, loss)
		if loss <= best*(1+s.Slack) || grown == 1 {
			kept = grown
		}
		hasSlack := s.Slack > 0 && kept == grown && grown < slackTrees
		if loss < progressLoss*(1-leastProgress) {
			progressAt, progressLoss = grown, loss
		} else if grown-progressAt >= leastPatience+progressAt/4 && !hasSlack {
			break
		}
		if progress != nil {
			progress(float64(grown) / float64(s.Trees))
		}
	}
	t := b.trees
	t.Features, t.Thresholds, t.Leaves = t.Features[:kept*t.Depth], t.Thresholds[:kept*t.Depth], t.Leaves[:kept*len(t.Base)<<t.Depth]
	return &model.Model{Encoding: e, Body: t}, curve, nil
}

func (s Settings) newBooster(e data.Encoding, d *data.Dataset, random *rand.Rand) (b *booster, err error) {
	rows := d.Train.Len()
	order := random.Perm(rows)
	b = &booster{Settings: s, slopes: make([]float32, rows), curvatures: make([]float32, rows)}
	if b.fit, err = newFit(e, d, order); err != nil {
		return nil, err
	}
	if b.features, err = binFeatures(e, d, order); err != nil {
		return nil, err
	}
	b.leaves, b.histogram = kernel.RowBytes(b.sums.Cols), new(kernel.Histogram)
	if b.features == nil { // every input is constant, so one question serves that all rows answer alike
		b.features = []feature{{thresholds: []float64{math.MaxFloat32}, bins: make([]uint8, len(b.leaves))}}
	}
	count := float64(len(b.features))
	b.tried = int(min(count, math.Ceil(s.Tries*math.Sqrt(count))))
	if s.LearningRate == 0 {
		b.LearningRate = min(thousandRowsRate*math.Sqrt(math.Sqrt(float64(rows)/1000)), mostRate)
	}
	b.random, b.order = random, random.Perm(len(b.features))
	b.moments = make([]kernel.Moment, min(int(math.Ceil(s.RowShare*float64(rows))), mostShapingRows))
	b.trees = model.Trees{Depth: s.Depth, Base: b.start()}
	return b, nil
}

func (b *booster) addTree() {
	var room [model.MostDepth]question
	questions := room[:b.Depth]
	b.pickRows()
	b.grow(questions)
	for _, q := range questions {
		b.trees.Features = append(b.trees.Features, q.feature.index)
		b.trees.Thresholds = append(b.trees.Thresholds, q.feature.thresholds[q.bin])
	}
	b.setLeaves()
	b.update()
}

// pickRows takes a random run of the shuffled rows to shape the next tree, and packs their derivatives.
func (b *booster) pickRows() {
	n := len(b.moments)
	// Runs that would reach past an end stay at it, so that the rows there are picked about as often as the others.
	b.first = min(max(b.random.IntN(b.trained)-n/2, 0), b.trained-n)
	slopes, curvatures := b.slopes[:n], b.curvatures[:n]
	b.sketch(slopes, curvatures, b.first, b.random)
	// Neither part's sum over any rows can pass 2³⁰: Σ|x| is at most √(n·Σx²).
	unit := func(values []float32) float32 {
		return float32((1 << 30) / (math.Sqrt(float64(n)*float64(kernel.Dot(values, values))) + 1e-3))
	}
	slopeUnit, curvatureUnit := unit(slopes), unit(curvatures)
	kernel.Moments(b.moments, slopes, curvatures, slopeUnit, curvatureUnit)
	b.prior = min(float32(b.Prior)*curvatureUnit+1, 1<<40)
}

// setLeaves gives each leaf a share of the Newton step for its training rows, and adds that to the sums of all rows.
func (b *booster) setLeaves() {
	width, at := b.sums.Rows, len(b.trees.Leaves)
	b.trees.Leaves = append(b.trees.Leaves, make([]float32, width<<b.Depth)...)
	for k := range width {
		b.derivatives(b.slopes, b.curvatures, k, 0)
		var totals [2]leafTotals
		addByLeaf(&totals, b.leaves, b.slopes, b.curvatures)
		var steps [1 << model.MostDepth]float32
		for leaf := range 1 << b.Depth {
			even, odd := totals[0][leaf], totals[1][leaf]
			steps[leaf] = float32(b.LearningRate) * (even.slope + odd.slope) / (even.curvature + odd.curvature + float32(b.Prior))
			b.trees.Leaves[at+leaf*width+k] = steps[leaf]
		}
		addSteps(b.sums.Row(k), b.leaves, &steps)
	}
}

type leafTotals [1 << model.MostDepth]struct{ slope, curvature float32 }

func (t *leafTotals) add(leaf uint8, slope, curvature float32) {
	t[leaf].slope += slope
	t[leaf].curvature += curvature
}

// addByLeaf sums even and odd rows apart, since neighbours often share a leaf and would wait for each other.
//
//go:noinline
func addByLeaf(totals *[2]leafTotals, leaves []uint8, slopes, curvatures []float32) {
	leaves, curvatures = leaves[:len(slopes)], curvatures[:len(slopes)]
	row := 0
	for ; row+4 <= len(slopes); row += 4 {
		l, s, c := binary.LittleEndian.Uint32(leaves[row:row+4]), slopes[row:row+4], curvatures[row:row+4]
		totals[0].add(uint8(l), s[0], c[0])
		totals[1].add(uint8(l>>8), s[1], c[1])
		totals[0].add(uint8(l>>16), s[2], c[2])
		totals[1].add(uint8(l>>24), s[3], c[3])
	}
	for ; row < len(slopes); row++ {
		totals[row&1].add(leaves[row], slopes[row], curvatures[row])
	}
}

//go:noinline
func addSteps(sums []float32, leaves []uint8, steps *[1 << model.MostDepth]float32) {
	leaves = leaves[:len(sums)]
	row := 0
	for ; row+4 <= len(sums); row += 4 {
		l, s := binary.LittleEndian.Uint32(leaves[row:row+4]), sums[row:row+4]
		s[0], s[1], s[2], s[3] = s[0]+steps[uint8(l)], s[1]+steps[uint8(l>>8)], s[2]+steps[uint8(l>>16)], s[3]+steps[l>>24]
	}
	for ; row < len(sums); row++ {
		sums[row] += steps[leaves[row]]
	}
}

package train

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// This file has the defaults for learning to decode a code under noise that is drawn anew each epoch. The code words
// are then no sample to generalise from: the rows to predict are the endless noisy copies of those very words.

const (
	// epochWords are the noisy words of an epoch, unless they would pass epochValues. A quarter as many are held out.
	epochWords  = 1 << 16
	epochValues = 1 << 22
	// decoderBatch is half of what ekfac gives a table of as many rows, which learned a polar code more slowly.
	decoderBatch = 256
	// decoderStalls end training. On BCH(15,7), the twelve of a table took eight times as long for no fewer errors.
	decoderStalls = 3
	// detectorGain is the length of a detector's weights. At 4, the first steps of ekfac undid a random (16,8) code's.
	detectorGain = 16
	// detectorBar times √(k − 1) is its threshold, in deviations of the correlation with a random word. It then answers
	// to half of all words if there is one message bit, and to some 4% if there are eight.
	detectorBar = 0.68
)

// decodes reports whether these defaults hold. They do not for methods that step by a sum over all rows.
func (s *stage) decodes(j *job) bool {
	coding := j.data.Coding
	inBatches := slices.Contains([]string{automatic, methods.EKFAC.Name, methods.Adam.Name}, s.Optimizer)
	return inBatches && coding != nil && coding.Decodes && coding.Channel.IsNoisy() && !coding.Received && !j.data.Noise.FlipsTargets()
}

// decoderLoss is for tanh outputs. Gaussian noise makes no ties between code words, and the log loss learns sooner.
func (j *job) decoderLoss() learn.Loss {
	if j.data.Coding.Channel.EbN0 != nil {
		return learn.Log
	}
	return learn.Word
}

// holdsOutWords is false with the keys that count passes over the dataset's own rows, or measure those.
func (s *stage) holdsOutWords(j *job) bool { return j.decodes && s.Epochs == nil && s.StopAt == nil }

// holdOutWords gives a job noisy words to stop by, and epochs that are long enough to be worth measuring. The copies
// of a row share its weight, so that the SSE and the prior mean what they would without them.
func (j *job) holdOutWords() {
	d, coding, random := *j.data, j.data.Coding, j.node.Rand("held-out words")
	words := min(epochWords, epochValues/len(d.Train.Columns()))
	d.Validation = coding.Rows(max(1, words/4), random)
	coding.Send(d.Validation.Inputs, coding.Channel, random)
	if copies := words / d.Train.Len(); copies > 1 {
		d.Train = d.Train.Repeated(copies)
		d.Train.Weights = slices.Repeat([]float64{1 / float64(copies)}, d.Train.Len())
	}
	j.data = &d
}

// startAsDetectors turns each unit of the first layer towards one code word, if there is a unit for every word and the
// training rows have them all. From random weights a layer of just that size does not find one for each.
func (j *job) startAsDetectors() {
	code, layer := j.data.Coding.Code, j.net[0]
	k := code.MessageBits()
	if len(j.net) == 1 || layer.Activation != mlp.ReLU || layer.Units>>k == 0 || int(math.Round(totalWeight(j.data.Train)))>>k == 0 {
		return
	}
	weights, words := mlp.Part(j.net, j.start, 0), code.Encode(code.Messages(1<<k, nil))
	for unit := range layer.Units {
		for bit, column := range words {
			weights.Row(bit)[unit] = detectorGain * column[unit%len(column)] / math.Sqrt(float64(len(words)))
		}
		weights.Row(layer.Inputs)[unit] = -detectorGain * detectorBar * math.Sqrt(float64(k-1))
	}
}

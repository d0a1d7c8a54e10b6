package assess

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/codes"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// bitErrors are a decoder's shares of wrong bits and of words with any.
type bitErrors struct {
	Decoder    string  `json:"decoder"`
	WrongBits  float64 `json:"wrong_bits"`
	WrongWords float64 `json:"wrong_words"`
	// Deviation is that of one word's share of wrong bits, which come in bursts. It is NaN for a figure from theory.
	Deviation float64 `json:"wrong_bits_deviation"`
}

func (e bitErrors) record(prefix string, out *pipeline.Output) {
	out.Metric(prefix+"wrong_bits", e.WrongBits)
	out.Metric(prefix+"wrong_words", e.WrongWords)
}

// countBits rounds guesses of a trial's targets, if all of those are bits written as -1 and 1, or as 0 and 1.
func countBits(t model.Trial, decoder string, guesses []data.Column) (e bitErrors, areBits bool) {
	allOf := func(low float64) bool {
		return !slices.ContainsFunc(t.Actual, func(c data.Column) bool {
			return slices.ContainsFunc(c.Numbers, func(x float64) bool { return x != low && x != 1 })
		})
	}
	threshold := 0.0
	if !allOf(-1) {
		if threshold = 0.5; !allOf(0) {
			return e, false
		}
	}
	wrong, bits := make([]float64, t.Rows.Len()), float64(len(t.Actual))
	for i, actual := range t.Actual {
		for row, guess := range guesses[i].Numbers {
			if guess > threshold != (actual.Numbers[row] == 1) {
				wrong[row]++
			}
		}
	}
	mean := t.Mean(func(row int) float64 { return wrong[row] })
	return bitErrors{
		Decoder: decoder, WrongBits: mean / bits, WrongWords: t.Mean(func(row int) float64 { return min(wrong[row], 1) }),
		Deviation: t.RootMeanSquare(func(row int) float64 { return wrong[row] - mean }) / bits,
	}, true
}

// measureBits gives a model's wrong bits, and on a code's words those of maximum likelihood and of using no code.
func measureBits(t model.Trial, coding *data.Coding, cores int, out *pipeline.Output) {
	own, areBits := countBits(t, "model", t.Targets)
	if !areBits {
		return
	}
	own.record("", out)
	if coding == nil || !coding.Decodes || !slices.Equal(data.Names(t.Actual), data.Names(t.Rows.Targets)) {
		return
	}
	decoders, channel := []bitErrors{own}, coding.Channel
	if channel.IsNoisy() && !coding.Received {
		out.Say("these words are clean, as only training draws their noise: to test the decoder under noise, use a code stage with copies")
		channel = codes.Channel{}
	}
	if guesses := likeliest(coding.Code, channel, t.Rows, cores); guesses != nil {
		best, _ := countBits(t, "maximum likelihood", guesses)
		best.record("ml_", out)
		decoders = append(decoders, best)
	} else {
		out.Say("maximum likelihood is left out: it needs at most %d message bits or parity bits, and few enough words to take about ten seconds", codes.MostTableBits)
	}
	if coding.Received {
		uncoded := bitErrors{Decoder: "uncoded", Deviation: math.NaN()}
		uncoded.WrongBits, uncoded.WrongWords = channel.Uncoded(len(t.Actual))
		out.Table("decoders", append(pipeline.TableOf(append(decoders, uncoded)), levelColumn(channel, len(decoders)+1)))
	}
}

func likeliest(code codes.Code, channel codes.Channel, rows data.Rows, cores int) (messages []data.Column) {
	var words [][]float64
	for _, column := range rows.Inputs {
		words = append(words, column.Numbers)
	}
	for _, bits := range code.Likeliest(channel, words, cores) {
		messages = append(messages, data.Numbers("", bits))
	}
	return messages
}

// levelColumn has a channel's noise, under the name of its key.
func levelColumn(channel codes.Channel, rows int) pipeline.Column {
	if channel.EbN0 != nil {
		return pipeline.Numbers("ebn0_db", slices.Repeat([]float64{*channel.EbN0}, rows))
	}
	return pipeline.Numbers("bit_error_rate", slices.Repeat([]float64{channel.BitErrorRate}, rows))
}

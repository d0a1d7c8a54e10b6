package codes

import (
	"math"
	"math/rand/v2"
)

// A Channel flips bits, or adds Gaussian noise to them. The zero value does neither.
type Channel struct {
	BitErrorRate float64 `json:"bit_error_rate,omitempty"`
	// EbN0 is the energy of a message bit over the density of Gaussian noise, in decibels.
	EbN0 *float64 `json:"ebn0_db,omitempty"`
}

// IsNoisy reports whether the channel changes anything.
func (ch Channel) IsNoisy() bool { return ch.BitErrorRate > 0 || ch.EbN0 != nil }

// coarse drops the last bits of what the package math gives, which depend on the processor.
func coarse(x float64) float64 { return float64(float32(x)) }

func (ch Channel) ratio() float64 { return coarse(math.Pow(10, *ch.EbN0/10)) }

// Deviation is that of the Gaussian noise on a code's words: σ² = 1 / (2·(k/n)·Eb/N0).
func (ch Channel) Deviation(c Code) float64 {
	if ch.EbN0 == nil {
		return 0
	}
	return math.Sqrt(float64(c.Length()) / (2 * float64(c.MessageBits()) * ch.ratio()))
}

// Gaussian draws noise of a deviation.
func Gaussian(deviation float64, random *rand.Rand) float64 {
	return coarse(deviation * random.NormFloat64())
}

// Send adds the channel's noise to bits of a code's words.
func (ch Channel) Send(c Code, values []float64, random *rand.Rand) {
	deviation := ch.Deviation(c)
	for i := range values {
		if deviation > 0 {
			values[i] += Gaussian(deviation, random)
		} else if random.Float64() < ch.BitErrorRate {
			values[i] = -values[i]
		}
	}
}

// Uncoded gives the shares of wrong bits and wrong messages if messages of so many bits are sent as they are.
// On a Gaussian channel each bit then has the whole energy Eb.
func (ch Channel) Uncoded(messageBits int) (wrongBits, wrongWords float64) {
	wrongBits = ch.BitErrorRate
	if ch.EbN0 != nil {
		wrongBits = coarse(math.Erfc(math.Sqrt(ch.ratio())) / 2)
	}
	return wrongBits, coarse(-math.Expm1(float64(messageBits) * math.Log1p(-wrongBits)))
}

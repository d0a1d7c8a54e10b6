package codes

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

// wrongWords sends words through a channel, and gives the share that maximum likelihood gets wrong.
func wrongWords(c Code, ch Channel, count int) (share float64) {
	random := newRandom()
	sent := c.Messages(count, random)
	words := c.Encode(sent)
	for _, column := range words {
		ch.Send(c, column, random)
	}
	found := c.Likeliest(ch, words, 2)
	for row := range count {
		for i := range sent {
			if found[i][row] != sent[i][row] {
				share += 1 / float64(count)
				break
			}
		}
	}
	return share
}

// uncorrected is the chance of flips that are no coset's leader, given how many leaders have each weight.
func uncorrected(n int, p float64, leaders ...int) float64 {
	chance := 1.0
	for weight, count := range leaders {
		chance -= float64(count) * math.Pow(p, float64(weight)) * math.Pow(1-p, float64(n-weight))
	}
	return chance
}

// biorthogonal is the word error of 2m signals in m dimensions, at a ratio of a word's energy to N0.
func biorthogonal(m int, ratio float64) float64 {
	const step = 1e-3
	right := 0.0
	for x := step / 2; x < 20; x += step {
		right += step * distuv.UnitNormal.Prob(x-math.Sqrt(2*ratio)) * math.Pow(math.Erf(x/math.Sqrt2), float64(m-1))
	}
	return 1 - right
}

func TestMaximumLikelihoodAgreesWithTheory(t *testing.T) {
	const count = 40_000
	flips, twoDB := Channel{BitErrorRate: 0.05}, Channel{EbN0: new(2.0)}
	ratio := math.Pow(10, 0.2)
	uncoded, _ := twoDB.Uncoded(1)
	for _, c := range []struct {
		name    string
		channel Channel
		want    float64
	}{
		{"hamming(7,4)", flips, uncorrected(7, 0.05, 1, 7)},
		{"hamming(7,4)", Channel{BitErrorRate: 0.95}, uncorrected(7, 0.05, 1, 7)},
		{"hamming(31,26)", flips, uncorrected(31, 0.05, 1, 31)},
		{"bch(15,7)", flips, uncorrected(15, 0.05, 1, 15, 105, 135)},
		{"golay(23,12)", flips, uncorrected(23, 0.05, 1, 23, combin.Binomial(23, 2), combin.Binomial(23, 3))},
		{"repetition(3)", flips, uncorrected(3, 0.05, 1, 3)},
		{"repetition(5)", twoDB, distuv.UnitNormal.Survival(math.Sqrt(2 * ratio))},
		{"repetition(5)", twoDB, uncoded},
		{"hamming(8,4)", twoDB, biorthogonal(8, 4*ratio)},
		{"polar(16,5)", twoDB, biorthogonal(16, 5*ratio)},
	} {
		got := wrongWords(named(t, c.name), c.channel, count)
		if math.Abs(got-c.want) > 4*math.Sqrt(c.want*(1-c.want)/count) {
			t.Errorf("%s gets %.5f of the words wrong, and theory %.5f", c.name, got, c.want)
		}
	}
}

func TestEachSearchFindsTheNearestWord(t *testing.T) {
	random := newRandom()
	for _, name := range []string{"ldpc", "bch(15,7)", "polar(16,8)", "random(12,9)", "random(9,2,5)", "random(5,5)"} {
		c := named(t, name)
		words, checker := allWords(c), newChecker(c)
		for method, find := range map[string]search{"messages": c.searchMessages(), "trellis": checker.searchTrellis(), "leaders": checker.leaders()()} {
			received, message := make([]float64, c.Length()), make([]byte, c.MessageBits())
			for trial := range 100 {
				distances := make([]float64, len(words[0]))
				for i := range received {
					if received[i] = random.NormFloat64(); method == "leaders" || trial%2 == 0 {
						received[i] = math.Copysign(1, received[i])
					}
					for row, bit := range words[i] {
						distances[row] += (received[i] - bit) * (received[i] - bit)
					}
				}
				find(received, message)
				row := 0
				for _, bit := range message {
					row = 2*row + int(bit)
				}
				if distances[row] > slices.Min(distances)+1e-9 {
					t.Fatalf("%s by %s: %v is not nearest to %v", name, method, message, received)
				}
			}
		}
	}
}

func TestLargeCodesAreRefusedAtOnce(t *testing.T) {
	for name, want := range map[string][2]bool{"bch(63,45)": {true, false}, "bch(63,36)": {}, "hamming(127,120)": {true, true}} {
		c := named(t, name)
		if got := [2]bool{c.cheapestSearch(false, 1e5) != nil, c.cheapestSearch(true, 1e5) != nil}; got != want {
			t.Errorf("%s can be decoded under flips and Gaussian noise: %v, not %v", name, got, want)
		}
	}
}

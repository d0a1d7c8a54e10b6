package codes

import (
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

// The limits of maximum-likelihood decoding.
const (
	// MostTableBits bounds the message bits or the parity bits, whichever a search has a table of.
	MostTableBits = 20
	// MostSteps is about ten seconds of one core.
	MostSteps = 1e10
)

// A search sets message to that of the code word which lies nearest to a received one. It serves one goroutine.
type search func(received []float64, message []byte)

// Likeliest gives the most likely message for each word that has come through a channel, as columns of ±1. The words
// are columns too. It gives nil past the limits. Among equally likely messages it picks one, whichever was sent.
func (c Code) Likeliest(ch Channel, words [][]float64, cores int) (messages [][]float64) {
	count := len(words[0])
	newSearch := c.cheapestSearch(ch.EbN0 != nil, float64(count))
	if newSearch == nil {
		return nil
	}
	for range c.MessageBits() {
		messages = append(messages, make([]float64, count))
	}
	sign := 1.0
	if ch.BitErrorRate > 0.5 { // where the farthest word is the likeliest
		sign = -1
	}
	crew.Each(cores, func(part int) {
		find, received, message := newSearch(), make([]float64, c.Length()), make([]byte, c.MessageBits())
		for row := count * part / cores; row < count*(part+1)/cores; row++ {
			for i := range received {
				received[i] = sign * words[i][row]
			}
			find(received, message)
			for i, bit := range message {
				messages[i][row] = 2*float64(bit) - 1
			}
		}
	})
	return messages
}

// cheapestSearch gives nil if each is past the limits.
func (c Code) cheapestSearch(soft bool, words float64) func() search {
	n, k := float64(c.Length()), float64(c.MessageBits())
	table := func(bits float64) float64 {
		if bits > MostTableBits {
			return math.Inf(1)
		}
		return math.Ldexp(1, int(bits))
	}
	byMessages, bySyndromes := words*(n+k*table(k)), n*(table(n-k)+words)
	if soft {
		bySyndromes = words * n * table(n-k)
	}
	switch {
	case min(byMessages, bySyndromes) > MostSteps:
		return nil
	case byMessages <= bySyndromes:
		return c.searchMessages
	case soft:
		return newChecker(c).searchTrellis
	}
	return newChecker(c).leaders()
}

// searchMessages correlates a received word with all code words at once, by a fast Hadamard transform.
func (c Code) searchMessages() search {
	k, masks := c.MessageBits(), make([]int, c.Length())
	for i, row := range c {
		for j, bit := range row {
			masks[i] |= int(bit) << j
		}
	}
	sums := make([]float64, 1<<k)
	return func(received []float64, message []byte) {
		clear(sums)
		for i, mask := range masks {
			sums[mask] -= received[i]
		}
		for half := 1; half < len(sums); half *= 2 {
			for from := 0; from < len(sums); from += 2 * half {
				zeros, ones := sums[from:from+half], sums[from+half:][:half]
				for i, zero := range zeros {
					zeros[i], ones[i] = zero+ones[i], zero-ones[i]
				}
			}
		}
		best := 0
		for m, sum := range sums {
			if sum > sums[best] {
				best = m
			}
		}
		for j := range message {
			message[j] = byte(best >> j & 1)
		}
	}
}

// A checker has what each code bit adds to a word's syndrome, and to its message if the syndrome is 0.
type checker struct {
	states    int // the number of syndromes
	syndromes []int
	messages  Matrix
}

func newChecker(c Code) *checker {
	n, k := c.Length(), c.MessageBits()
	basis := Matrix(c).transposed() // code words, each followed by its message
	for i := range basis {
		basis[i] = append(basis[i], make([]byte, k)...)
		basis[i][n+i] = 1
	}
	pivots := basis.reduce(n)
	h := &checker{states: 1 << (n - k), syndromes: make([]int, n), messages: newMatrix(n, k)}
	for check, parity := range others(pivots, n) {
		h.syndromes[parity] = 1 << check
		for row, pivot := range pivots {
			h.syndromes[pivot] |= int(basis[row][parity]) << check
		}
	}
	for row, pivot := range pivots {
		h.messages[pivot] = basis[row][n:]
	}
	return h
}

// read takes each received value for the nearer bit. It sets their message, and gives their syndrome.
func (h *checker) read(received []float64, message []byte) (syndrome int) {
	clear(message)
	for i, value := range received {
		if value > 0 {
			syndrome = h.flip(i, syndrome, message)
		}
	}
	return syndrome
}

func (h *checker) flip(place, syndrome int, message []byte) int {
	add(message, h.messages[place])
	return syndrome ^ h.syndromes[place]
}

// leaders finds the fewest flips that give each syndrome, breadth first. Its searches share that table.
func (h *checker) leaders() func() search {
	lastFlip, queue := slices.Repeat([]int32{-1}, h.states), []int{0}
	for at := 0; len(queue) < h.states; at++ {
		for place, change := range h.syndromes {
			if next := queue[at] ^ change; next != 0 && lastFlip[next] < 0 {
				lastFlip[next], queue = int32(place), append(queue, next)
			}
		}
	}
	find := func(received []float64, message []byte) {
		for syndrome := h.read(received, message); syndrome != 0; {
			syndrome = h.flip(int(lastFlip[syndrome]), syndrome, message)
		}
	}
	return func() search { return find }
}

// searchTrellis finds the cheapest flips that give a word's syndrome, where each costs its value's distance from 0
// (Wolf, "Efficient Maximum Likelihood Decoding of Linear Block Codes Using a Trellis", 1978).
func (h *checker) searchTrellis() search {
	costs, next := make([]float64, h.states), make([]float64, h.states)
	blocks := (h.states + 63) / 64
	flips := make([]uint64, len(h.syndromes)*blocks) // a bit for each place and state
	return func(received []float64, message []byte) {
		syndrome := h.read(received, message)
		if syndrome == 0 {
			return
		}
		clear(flips)
		for state := range costs {
			costs[state] = math.Inf(1)
		}
		costs[0] = 0
		for place, change := range h.syndromes {
			price, flipped := math.Abs(received[place]), flips[place*blocks:]
			for state, cost := range costs {
				other, isCheaper := costs[state^change]+price, uint64(0)
				if other < cost {
					isCheaper = 1
				}
				next[state] = min(cost, other)
				flipped[state>>6] |= isCheaper << (state & 63)
			}
			costs, next = next, costs
		}
		for place := len(received) - 1; syndrome != 0; place-- {
			if flips[place*blocks+syndrome>>6]>>(syndrome&63)&1 == 1 {
				syndrome = h.flip(place, syndrome, message)
			}
		}
	}
}

// Package codes holds binary linear codes, the channels that their words go through, and maximum-likelihood decoding.
//
// On a channel a bit 0 is -1, and a bit 1 is +1.
package codes

import (
	"crypto/subtle"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// MaxLength is the most bits in a word of a named code, and the most rows and columns of a matrix.
const MaxLength = 4096

// A Matrix is rows of equal length over GF(2), with a byte for each bit.
type Matrix [][]byte

func newMatrix(rows, columns int) Matrix {
	m := make(Matrix, rows)
	for i := range m {
		m[i] = make([]byte, columns)
	}
	return m
}

func (m Matrix) transposed() Matrix {
	t := newMatrix(len(m[0]), len(m))
	for i, row := range m {
		for j, bit := range row {
			t[j][i] = bit
		}
	}
	return t
}

func add(sum, row []byte) { subtle.XORBytes(sum, sum, row) }

// reduce brings the first columns to reduced row echelon form, and gives the column of each row's leading 1.
func (m Matrix) reduce(columns int) (pivots []int) {
	for column := range columns {
		rest := m[len(pivots):]
		found := slices.IndexFunc(rest, func(row []byte) bool { return row[column] == 1 })
		if found < 0 {
			continue
		}
		rest[0], rest[found] = rest[found], rest[0]
		for i, row := range m {
			if i != len(pivots) && row[column] == 1 {
				add(row, rest[0])
			}
		}
		pivots = append(pivots, column)
	}
	return pivots
}

// others lists the columns that are no pivots.
func others(pivots []int, columns int) (rest []int) {
	for column := range columns {
		if _, found := slices.BinarySearch(pivots, column); !found {
			rest = append(rest, column)
		}
	}
	return rest
}

// A Code is a generator: a row for each code bit, with a 1 at each message bit that it sums.
type Code Matrix

// Length is n, the number of bits in a code word.
func (c Code) Length() int { return len(c) }

// MessageBits is k, the number of bits in a message.
func (c Code) MessageBits() int { return len(c[0]) }

// Rank is MessageBits if each message has a word of its own, and else lower.
func (c Code) Rank() int { return len(Matrix(c).transposed().reduce(c.Length())) }

// FromChecks gives the code whose words satisfy the rows of a parity-check matrix, some of which may follow from others.
// The message stands unchanged in the earliest places of the word that can hold it.
func FromChecks(checks Matrix) (Code, error) {
	n := len(checks[0])
	mirrored := make(Matrix, len(checks)) // so that the pivots, which become the parity bits, are the latest places
	for i, row := range checks {
		mirrored[i] = slices.Clone(row)
		slices.Reverse(mirrored[i])
	}
	pivots := mirrored.reduce(n)
	k := n - len(pivots)
	if k == 0 {
		return nil, fmt.Errorf("%d checks of rank %d leave none of the %d bits for a message: a parity-check matrix needs a row for each check, "+
			"a column for each code bit, and a rank below the number of columns", len(checks), n, n)
	}
	c := Code(newMatrix(n, k))
	for i, free := range others(pivots, n) {
		c[n-1-free][k-1-i] = 1
		for row, pivot := range pivots {
			c[n-1-pivot][k-1-i] = mirrored[row][free]
		}
	}
	return c, nil
}

// Messages gives a column of ±1 for each message bit. All messages come in their order as often as the count allows,
// and the rest are drawn without repeats.
func (c Code) Messages(count int, random *rand.Rand) [][]float64 {
	k, listed := c.MessageBits(), 0
	if count>>k > 0 {
		listed = count >> k << k
	}
	columns := make([][]float64, k)
	for i := range columns {
		columns[i] = make([]float64, listed, count)
		for row := range listed {
			columns[i][row] = float64(2*(row>>(k-1-i)&1) - 1)
		}
	}
	drawn, message := map[string]bool{}, make([]byte, k)
	for listed+len(drawn) < count {
		for i := range message {
			message[i] = byte(random.Uint64() & 1)
		}
		if drawn[string(message)] {
			continue
		}
		drawn[string(message)] = true
		for i, bit := range message {
			columns[i] = append(columns[i], 2*float64(bit)-1)
		}
	}
	return columns
}

// Encode gives a column of ±1 for each code bit, from those of the message bits.
func (c Code) Encode(messages [][]float64) [][]float64 {
	words := make([][]float64, c.Length())
	for i, row := range c {
		// A sum of bits is a product of their negatives, negated.
		sign := -1.0
		words[i] = slices.Repeat([]float64{1}, len(messages[0]))
		for j, bit := range row {
			if bit == 1 {
				kernel.MulElem(words[i], words[i], messages[j])
				sign = -sign
			}
		}
		kernel.Scale(words[i], sign, words[i])
	}
	return words
}

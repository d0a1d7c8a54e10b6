package codes

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A family is the codes that share a name and differ in their sizes.
type family struct {
	name, example string
	// build takes the numbers in the brackets, of which the first is a length from 1 to MaxLength.
	build       func(sizes []int) (Code, error)
	least, most int // numbers
}

var families = []family{
	{"hamming", "(7,4)", hamming, 2, 2},
	{"bch", "(15,7)", bch, 2, 2},
	{"golay", "(23,12)", golay, 2, 2},
	{"repetition", "(3)", repetition, 1, 2},
	{"polar", "(16,8)", polar, 2, 2},
	{"random", "(16,8)", random, 2, 3},
}

// fixed has eq. 46 of Bastian, Gunther and Moon, "A Simplified Natural Gradient Learning Algorithm".
var fixed = map[string][]string{
	"ldpc": {"00111", "10011", "01101", "11010", "11100", "10000", "01000", "00100", "00010", "00001"},
	"xor":  {"11"},
}

var namePattern = regexp.MustCompile(`^([a-z]+)\((\d{1,9}(?:,\d{1,9})*)\)$`)

// Named gives the code of a name such as "ldpc" or "bch(15,7)". Case and spaces do not count.
func Named(name string) (Code, error) {
	plain := strings.ToLower(strings.Join(strings.Fields(name), ""))
	if rows, found := fixed[plain]; found {
		m, err := ParseRows(rows)
		return Code(m), err
	}
	examples := `"ldpc", "xor"`
	for _, f := range families {
		examples += fmt.Sprintf(", %q", f.name+f.example)
	}
	match := namePattern.FindStringSubmatch(plain)
	at := slices.IndexFunc(families, func(f family) bool { return match != nil && f.name == match[1] })
	if at < 0 {
		return nil, fmt.Errorf("there is no code %q: write a name such as %s, or rows of bits", name, examples)
	}
	f := families[at]
	var sizes []int
	for digits := range strings.SplitSeq(match[2], ",") {
		size, _ := strconv.Atoi(digits) // the pattern has seen to that
		sizes = append(sizes, size)
	}
	if len(sizes) < f.least || len(sizes) > f.most || sizes[0] < 1 || sizes[0] > MaxLength {
		return nil, fmt.Errorf("there is no code %q: give the bits of a word, up to %d, and those of a message, as in %q", name, MaxLength, f.name+f.example)
	}
	c, err := f.build(sizes)
	if err != nil {
		return nil, fmt.Errorf("there is no code %q: %w", name, err)
	}
	return c, nil
}

// primitive has a primitive polynomial of each degree, with a bit for each coefficient.
var primitive = []int{2: 0x7, 3: 0xb, 4: 0x13, 5: 0x25, 6: 0x43, 7: 0x89, 8: 0x11d, 9: 0x211, 10: 0x409}

// cyclic gives the code whose words are the multiples of a polynomial, which is given from its highest power down.
// A word is the message, and then the remainder of its division.
func cyclic(n int, polynomial []byte) Code {
	k := n + 1 - len(polynomial)
	shifts := newMatrix(k, n)
	for i, row := range shifts {
		copy(row[i:], polynomial)
	}
	shifts.reduce(k)
	return Code(shifts.transposed())
}

func coefficients(polynomial int) (digits []byte) {
	for power := bits.Len(uint(polynomial)) - 1; power >= 0; power-- {
		digits = append(digits, byte(polynomial>>power&1))
	}
	return digits
}

// extended adds the sum of all code bits.
func (c Code) extended() Code {
	parity := make([]byte, c.MessageBits())
	for _, row := range c {
		add(parity, row)
	}
	return append(c, parity)
}

func hamming(sizes []int) (Code, error) {
	var known []string
	for m := 2; m < len(primitive); m++ {
		n := 1<<m - 1
		switch [2]int(sizes) {
		case [2]int{n, n - m}:
			return cyclic(n, coefficients(primitive[m])), nil
		case [2]int{n + 1, n - m}:
			return cyclic(n, coefficients(primitive[m])).extended(), nil
		}
		known = append(known, fmt.Sprintf("(%d,%d)", n, n-m))
	}
	return nil, fmt.Errorf("the Hamming codes are %s, and each with one more bit in its words, as (8,4)", strings.Join(known, ", "))
}

func golay(sizes []int) (Code, error) {
	c := cyclic(23, coefficients(0xc75))
	switch [2]int(sizes) {
	case [2]int{23, 12}:
		return c, nil
	case [2]int{24, 12}:
		return c.extended(), nil
	}
	return nil, errors.New("the Golay codes are (23,12) and (24,12)")
}

// bch gives a primitive, narrow-sense BCH code. Its polynomial has the roots α, α², α³ and so on, with their conjugates.
func bch(sizes []int) (Code, error) {
	n, m := sizes[0], bits.Len(uint(sizes[0]))
	if n != 1<<m-1 || m < 3 || m >= len(primitive) {
		return nil, errors.New("the words of BCH codes have 7, 15, 31, 63, 127, 255, 511 or 1023 bits")
	}
	powers, logs := make([]int, n), make([]int, n+1)
	for i, x := 0, 1; i < n; i++ {
		powers[i], logs[x] = x, i
		x = min(x<<1, x<<1^primitive[m])
	}
	product, isRoot := []int{1}, make([]bool, n)
	var known []string
	for first := 1; first < n; first++ {
		if isRoot[first] {
			continue
		}
		for root := first; !isRoot[root]; root = 2 * root % n {
			isRoot[root] = true
			product = append(product, 0)
			for i := len(product) - 1; i > 0; i-- {
				if product[i-1] != 0 {
					product[i] ^= powers[(logs[product[i-1]]+root)%n]
				}
			}
		}
		k := n + 1 - len(product)
		if k == sizes[1] {
			polynomial := make([]byte, len(product))
			for i, x := range product {
				polynomial[i] = byte(x)
			}
			return cyclic(n, polynomial), nil
		}
		known = append(known, strconv.Itoa(k))
	}
	return nil, fmt.Errorf("the messages of BCH codes of length %d have one of these numbers of bits: %s", n, strings.Join(known, ", "))
}

func repetition(sizes []int) (Code, error) {
	if len(sizes) > 1 && sizes[1] != 1 {
		return nil, fmt.Errorf("a repetition code has one message bit, as in \"repetition(%d,1)\"", sizes[0])
	}
	return slices.Repeat(Code{{1}}, sizes[0]), nil
}

func checkMessageBits(n, k int) error {
	if k < 1 || k > n {
		return fmt.Errorf("words of %d bits can hold messages of 1 to %[1]d bits", n)
	}
	return nil
}

// polar gives the code of Arıkan, "Channel Polarization" (2009), without the reversal of bits. The message takes the
// places with the lowest Bhattacharyya bounds on a Gaussian channel whose Es/N0 is 0 dB.
func polar(sizes []int) (Code, error) {
	n, k := sizes[0], sizes[1]
	if n&(n-1) != 0 {
		return nil, fmt.Errorf("the length of a polar code is a power of two, such as %d or %d", 1<<bits.Len(uint(n))/2, 1<<bits.Len(uint(n)))
	}
	if err := checkMessageBits(n, k); err != nil {
		return nil, err
	}
	const inverseE = 0.36787944117144233
	bounds := []float64{inverseE}
	for len(bounds) < n {
		var next []float64
		for _, z := range bounds {
			next = append(next, z*(2-z), z*z)
		}
		bounds = next
	}
	places := others(nil, n)
	slices.SortFunc(places, func(a, b int) int { return cmp.Or(cmp.Compare(bounds[a], bounds[b]), b-a) })
	c := Code(newMatrix(n, k))
	for j, place := range slices.Sorted(slices.Values(places[:k])) {
		for i := range c {
			if place&i == i {
				c[i][j] = 1
			}
		}
	}
	return c, nil
}

// random draws a generator of full rank in which each code bit sums some message bits. A third number picks another.
func random(sizes []int) (Code, error) {
	n, k, seed := sizes[0], sizes[1], append(sizes, 1)[2]
	if err := checkMessageBits(n, k); err != nil {
		return nil, err
	}
	source := rand.NewPCG(uint64(seed), uint64(n*MaxLength+k))
	for {
		c := Code(newMatrix(n, k))
		for _, row := range c {
			for !slices.Contains(row, 1) {
				for j := range row {
					row[j] = byte(source.Uint64() & 1)
				}
			}
		}
		if c.Rank() == k {
			return c, nil
		}
	}
}

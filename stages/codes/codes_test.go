package codes

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func named(t *testing.T, name string) Code {
	t.Helper()
	c, err := Named(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func allWords(c Code) [][]float64 { return c.Encode(c.Messages(1<<c.MessageBits(), nil)) }

// weights counts a code's words by their number of ones.
func weights(c Code) map[int]int {
	words, counts := allWords(c), map[int]int{}
	for row := range words[0] {
		ones := 0
		for _, column := range words {
			ones += int(column[row]+1) / 2
		}
		counts[ones]++
	}
	return counts
}

func TestMinimumDistances(t *testing.T) {
	for name, want := range map[string]int{
		"hamming(3,1)": 3, "hamming(7,4)": 3, "hamming(15,11)": 3, "hamming(8,4)": 4, "hamming(16,11)": 4,
		"bch(7,4)": 3, "bch(15,11)": 3, "BCH (15, 7)": 5, "bch(15,5)": 7, "bch(15,1)": 15, "bch(31,16)": 7, "bch(31,11)": 11, "bch(31,6)": 15,
		"bch(63,16)": 23, "bch(63,10)": 27, "bch(63,7)": 31, "bch(127,8)": 63, "bch(255,9)": 127, "bch(511,10)": 255, "bch(1023,11)": 511,
		"golay(23,12)": 7, "golay(24,12)": 8, "repetition(5)": 5, "repetition(4,1)": 4,
		"polar(8,4)": 4, "polar(16,8)": 4, "polar(32,16)": 4, "polar(32,6)": 16, "polar(4,4)": 1, "ldpc": 4,
	} {
		c := named(t, name)
		counts, distance := weights(c), 1
		for counts[distance] == 0 {
			distance++
		}
		if distance != want || counts[0] != 1 {
			t.Errorf("%s has the distance %d and %d zero words, not %d and 1", name, distance, counts[0], want)
		}
	}
}

func TestWeightDistributions(t *testing.T) {
	for name, want := range map[string]map[int]int{
		"hamming(7,4)": {0: 1, 3: 7, 4: 7, 7: 1},
		"bch(15,7)":    {0: 1, 5: 18, 6: 30, 7: 15, 8: 15, 9: 30, 10: 18, 15: 1},
		"golay(24,12)": {0: 1, 8: 759, 12: 2576, 16: 759, 24: 1},
	} {
		if got := weights(named(t, name)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s has the weights %v, not %v", name, got, want)
		}
	}
}

// These have too many words to list, but a Hamming code is one whose places have every syndrome but 0, once each.
func TestLongHammingCodesArePerfect(t *testing.T) {
	for m := 5; m <= 10; m++ {
		n := 1<<m - 1
		syndromes := newChecker(named(t, fmt.Sprintf("hamming(%d,%d)", n, n-m))).syndromes
		if slices.Sort(syndromes); !slices.Equal(syndromes, others([]int{0}, n+1)) {
			t.Errorf("the code of length %d has the syndromes %v", n, syndromes)
		}
	}
}

func TestPolarCodeTakesTheUsualPlaces(t *testing.T) {
	var places []int
	for _, word := range Matrix(named(t, "polar(16,8)")).transposed() {
		places = append(places, strings.LastIndexByte(string(word), 1))
	}
	if want := []int{7, 9, 10, 11, 12, 13, 14, 15}; !slices.Equal(places, want) {
		t.Errorf("the message has the places %v, not %v", places, want)
	}
}

func TestCodesThatDoNotExist(t *testing.T) {
	for name, want := range map[string]string{
		"hamming(7,3)": "(7,4), (15,11)", "bch(15,8)": "11, 7, 5, 1", "bch(16,8)": "7, 15, 31", "polar(12,6)": "8 or 16",
		"polar(16,17)": "1 to 16", "repetition(3,2)": "one message bit", "golay(23,11)": "(23,12)", "turbo(16,8)": `"bch(15,7)"`,
		"bch(15)": `as in "bch(15,7)"`, "random(9999,2)": "up to 4096", "random(4,0)": "1 to 4", "": `"ldpc"`,
	} {
		if _, err := Named(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, without %q", name, err, want)
		}
	}
}

func TestWordsSatisfyTheirChecks(t *testing.T) {
	random := newRandom()
	for range 200 {
		checks := newMatrix(1+random.IntN(8), 1+random.IntN(10))
		for _, row := range checks {
			for i := range row {
				row[i] = byte(random.IntN(2))
			}
		}
		c, err := FromChecks(checks)
		k := len(checks[0]) - Code(checks).Rank()
		if (err != nil) != (k == 0) || err == nil && (c.MessageBits() != k || c.Rank() != k) {
			t.Fatalf("%v gave %v, %v", checks, c, err)
		}
		for i := 0; err == nil && i < len(checks); i++ {
			sum := make([]byte, k)
			for place, bit := range checks[i] {
				if bit == 1 {
					add(sum, c[place])
				}
			}
			if slices.Contains(sum, 1) {
				t.Fatalf("a word of %v fails check %d of %v", c, i+1, checks)
			}
		}
	}
}

const hammingAlist = "7 3\n3 4\n2 2 2 3 1 1 1\n4 4 4\n1 2 0\n1 3 0\n2 3 0\n1 2 3\n1 0 0\n2 0 0\n3 0 0\n1 2 4 5\n1 3 4 6\n2 3 4 7\n"

func TestAlistFiles(t *testing.T) {
	want, _ := ParseRows([]string{"1101100", "1011010", "0111001"})
	for _, text := range []string{
		hammingAlist, strings.ReplaceAll(hammingAlist, " 0", ""), "\ufeff# Hamming\r\n" + strings.ReplaceAll(hammingAlist, "\n", "\t\r\n\r\n"),
	} {
		if got, err := ReadAlist(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		hammingAlist[:40]: "ends after line",
		strings.Replace(hammingAlist, "2 3 4 7", "2 3 4 8", 1): `line 14 has "8"`,
		strings.Replace(hammingAlist, "2 3 4 7", "2 3 4 6", 1): "check 3 holds bit 6",
		"1101100\n": "from 1 to 4096",
	} {
		if _, err := ReadAlist(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, without %q", text, err, want)
		}
	}
}

func FuzzAlist(f *testing.F) {
	f.Add(hammingAlist)
	f.Fuzz(func(t *testing.T, text string) {
		if checks, err := ReadAlist(strings.NewReader(text)); err == nil {
			if c, err := FromChecks(checks); err == nil && c.Rank() != c.MessageBits() {
				t.Error("two messages share a word")
			}
		}
	})
}

func TestNoMessageComesAgainBeforeAllHaveCome(t *testing.T) {
	for name, count := range map[string]int{"hamming(7,4)": 16*3 + 15, "hamming(127,120)": 100} {
		columns, times := named(t, name).Messages(count, newRandom()), map[string]int{}
		for row := range count {
			message := ""
			for _, column := range columns {
				message += fmt.Sprint(column[row])
			}
			if times[message]++; times[message] > 1+row>>len(columns) {
				t.Errorf("%s: row %d comes too soon", name, row)
			}
		}
	}
}

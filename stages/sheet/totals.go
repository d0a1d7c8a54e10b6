package sheet

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/stages/data"
)

// totalWords are what people and their spreadsheets call a total, in lower case.
var totalWords = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`total totals subtotal sub-total sum summe gesamt insgesamt ergebnis gesamtergebnis zwischensumme
		totaal eindtotaal totale sous-total somme suma soma summa razem итог итого всего 合计 合計 总计 総計 小计 小計 汇总 集計 합계`) {
		words[word] = true
	}
	return words
}()

// saysTotal reports a short text whose first or last word is that for a total, as in "Total:" or "East total".
func saysTotal(cell []byte) bool {
	// Most cells are numbers, dates or codes.
	if len(cell) == 0 || len(cell) > 60 || cell[0] <= '9' && cell[len(cell)-1] <= '9' {
		return false
	}
	isTotal := func(word []byte) bool {
		var lower [20]byte
		word = bytes.TrimSuffix(word, []byte(":"))
		if len(word) < len("sum") || len(word) > len(lower) {
			return false
		}
		if word[0] >= 0x80 {
			return totalWords[strings.ToLower(string(word))]
		}
		for i, c := range word {
			lower[i] = c | 0x20
		}
		return totalWords[string(lower[:len(word)])]
	}
	first, _, isPhrase := bytes.Cut(cell, []byte(" "))
	return isTotal(first) || isPhrase && isTotal(cell[bytes.LastIndexByte(cell, ' ')+1:])
}

// A claim is a row that says that it is a total.
type claim struct {
	label             string
	row, line, column int
	displaces         bool // whether the label stands where a number must
}

// dropTotals removes the rows that say that they are totals and are. A label that stands on any other row is a
// category, and none of its rows is removed.
func (r *Reader) dropTotals(columns []Column, claims []claim) error {
	var numbers [][]float64
	for _, c := range columns {
		if len(c.Numbers) > 0 {
			numbers = append(numbers, c.Numbers)
		}
	}
	totals := slices.Clone(claims)
	for before := 0; len(totals) != before; {
		before = len(totals)
		categories := falseLabels(numbers, totals)
		totals = slices.DeleteFunc(totals, func(c claim) bool { return categories[c.label] })
	}
	isTotal, uses := map[string]bool{}, map[string]int{}
	for _, c := range totals {
		isTotal[c.label] = true
	}
	for _, c := range claims {
		uses[c.label]++
		if c.displaces && !isTotal[c.label] {
			return r.notANumber(c.line, c.column, c.label)
		}
	}
	if last := len(claims) - 1; last >= 0 && !isTotal[claims[last].label] && uses[claims[last].label] == 1 {
		r.passed.total = claims[last].line
	}
	if len(totals) == 0 {
		return nil
	}
	r.notes = append(r.notes, "passed over "+data.Count(len(totals), "row")+" of totals")
	drop := make([]bool, len(numbers[0]))
	for _, c := range totals {
		drop[c.row] = true
	}
	for i := range columns {
		columns[i].Drop(drop)
	}
	return nil
}

// runningSums are a column's sum so far, and the sum of its sizes.
type runningSums struct{ sum, size float64 }

// falseLabels returns the labels of the claims that do not add up the rows since the top, or since an earlier total.
func falseLabels(numbers [][]float64, claims []claim) map[string]bool {
	labels, sums := map[string]bool{}, make([]runningSums, len(numbers))
	// starts has the sums at the top, and after each total that no later one takes in.
	starts, row := [][]runningSums{slices.Clone(sums)}, 0
	for _, c := range claims {
		if labels[c.label] {
			continue
		}
		for i, column := range numbers {
			for _, x := range column[row:c.row] {
				if !math.IsNaN(x) {
					sums[i] = runningSums{sums[i].sum + x, sums[i].size + math.Abs(x)}
				}
			}
		}
		start := len(starts) - 1
		for start >= 0 && !addsUp(numbers, c.row, starts[start], sums) {
			start--
		}
		if start < 0 {
			labels[c.label], row = true, c.row
			continue
		}
		starts, row = append(starts[:start+1], slices.Clone(sums)), c.row+1
	}
	return labels
}

// sumTolerance allows for values that were rounded to three digits when they were written.
const sumTolerance = 1e-3

// addsUp reports whether at least half of a row's numbers are sums, since others may be rates or means. Zeros prove nothing.
func addsUp(numbers [][]float64, row int, from, to []runningSums) bool {
	sums, others := 0, 0
	for i, column := range numbers {
		switch x := column[row]; {
		case math.IsNaN(x):
		case math.Abs(to[i].sum-from[i].sum-x) > sumTolerance*(to[i].size-from[i].size):
			others++
		case x != 0:
			sums++
		}
	}
	return sums >= max(1, others)
}

package sheet

import (
	"math"
	"regexp"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
)

// asNumbers converts a column of text, or returns the first of its labels that is no number. Else stray is -1.
func (r *Reader) asNumbers(c Column, column int) (numbers Column, stray int) {
	values := []float64{math.NaN()}
	for i, label := range c.Labels {
		x, ok := r.spelling.number([]byte(label))
		if !ok || !r.spelling.inUnit(column, []byte(label), x) {
			return c, i
		}
		if slices.Contains(r.spelling.sentinels, x) {
			x = math.NaN()
		}
		values = append(values, x)
	}
	if len(c.Labels) > 1 && !slices.ContainsFunc(c.Labels, func(label string) bool { return isNumber([]byte(label)) }) {
		return c, 0 // such as - and none
	}
	numbers.Column = data.Numbers(c.Name, make([]float64, len(c.Codes)))
	for row, code := range c.Codes {
		numbers.Numbers[row] = values[code+1]
	}
	return numbers, -1
}

// fewValues is the most distinct numbers that may be codes for categories.
const fewValues = 12

// settle decides on a column whose first rows were not plain numbers. It refuses one that is numbers with
// words among them, or numbers with a unit.
func (r *Reader) settle(c Column, column int) (Column, error) {
	numbers, stray := r.asNumbers(c, column)
	if stray < 0 && !c.Abandoned {
		return numbers, nil
	}
	counts := make([]int, len(c.Labels)+1)
	for _, code := range c.Codes {
		counts[code+1]++
	}
	type tally struct{ rows, distinct int }
	var plain, others, measured tally
	byUnit := map[string]tally{}
	for i, label := range c.Labels {
		count := func(t tally) tally { return tally{t.rows + counts[i+1], t.distinct + 1} }
		if isNumber([]byte(label)) {
			plain = count(plain)
		} else if !r.spelling.isMissingNumber([]byte(label)) {
			others = count(others)
		}
		if unit, ok := unitBeside(label); ok {
			byUnit[unit] = count(byUnit[unit])
			if byUnit[unit].rows > measured.rows {
				measured = byUnit[unit]
			}
		}
	}
	if stray >= 0 && (plain.rows > others.rows || plain.distinct > max(fewValues, others.distinct) ||
		2*(plain.rows+measured.rows) > plain.rows+others.rows && plain.distinct+measured.distinct > 2) {
		return c, r.notANumber(c.Lines[stray], column, c.Labels[stray])
	}
	return c, nil
}

var measurement = regexp.MustCompile(`^([<>≤≥=~≈"]+ ?|[A-Z]{3} |[A-Z]{1,2}\$ ?)?([-+−]?[\d.,]*\d)( ?[^\d\s_-]\D{0,10}[23]?|-)?$`)

// unitBeside returns what stands around a number, as in 12 kg, <5 or USD 9.50. Codes such as P12 and 5185-TV have no unit.
func unitBeside(word string) (unit string, ok bool) {
	parts := measurement.FindStringSubmatch(word)
	if parts == nil || !isNumber([]byte(parts[2])) || isNumber([]byte(word)) {
		return "", false
	}
	return parts[1] + parts[3], true
}

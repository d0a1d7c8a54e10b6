package sheet

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/stages/data"
)

// A Column is a whole column of a file. Its labels are distinct, and in the order of their first rows.
type Column struct {
	data.Column
	// Lines has the line on which each label first stands.
	Lines []int
	// Abandoned says that an Auto column has more than MaxCategories texts. It then has the first of them, and no rows.
	Abandoned bool
}

// Drop removes the marked rows in place, and the labels that only they had.
func (c *Column) Drop(rows []bool) {
	c.Numbers, c.Codes = compact(c.Numbers, rows), compact(c.Codes, rows)
	if len(c.Codes) == 0 {
		return
	}
	unused := slices.Repeat([]bool{true}, len(c.Labels)+1)
	for _, code := range c.Codes {
		unused[code+1] = false
	}
	recode, kept := make([]int32, len(unused)), int32(0)
	for label := range c.Labels {
		if recode[label+1] = kept; !unused[label+1] {
			kept++
		}
	}
	recode[0], c.Labels, c.Lines = data.Missing, compact(c.Labels, unused[1:]), compact(c.Lines, unused[1:])
	for row, code := range c.Codes {
		c.Codes[row] = recode[code+1]
	}
}

func compact[T any](values []T, drop []bool) []T {
	kept := values[:0]
	for i, value := range values {
		if !drop[i] {
			kept = append(kept, value)
		}
	}
	return kept
}

// Load reads all rows, with a type for each column. A column that is skipped has only its name.
// An Auto column becomes numbers or text, and is refused if it is numbers with words among them.
func (r *Reader) Load(ctx context.Context, types []Type, cores int) ([]Column, error) {
	plan := Plan{Types: slices.Clone(types), Cores: cores}
	for i, t := range types {
		if t == Auto {
			plan.Types[i] = r.guesses[i]
		}
	}
	columns, err := r.load(ctx, plan, types)
	for i := 0; i < len(columns) && err == nil; i++ {
		if types[i] == Auto && columns[i].Categorical {
			columns[i], err = r.settle(columns[i], i)
		}
		if columns[i].Abandoned {
			columns[i].Codes = nil
		}
	}
	if err != nil {
		return nil, err
	}
	r.dropTotals(columns)
	return columns, nil
}

func (r *Reader) load(ctx context.Context, plan Plan, asked []Type) ([]Column, error) {
	c := &collector{Reader: r, asked: asked, columns: make([]Column, len(r.Names)), codes: make([]map[string]int32, len(r.Names))}
	for i, t := range plan.Types {
		if c.columns[i].Name = r.Names[i]; t == Text {
			c.columns[i].Categorical, c.codes[i] = true, map[string]int32{}
		}
		if t != Skip {
			c.width++
		}
	}
	err := r.Stream(ctx, plan, func() Consumer { return c })
	return c.columns, err
}

// A collector joins blocks into whole columns.
type collector struct {
	*Reader
	columns     []Column
	codes       []map[string]int32
	recode      []int32
	asked       []Type
	width       int // columns that are not skipped
	rows, bytes int
	room        int // for rows
}

func (*collector) Prepare(*Block) error { return nil }

func (c *collector) Commit(b *Block) error {
	c.rows, c.bytes = c.rows+len(b.Lines), c.bytes+b.bytes
	if c.rows > c.room {
		if err := c.makeRoom(); err != nil {
			return err
		}
	}
	for i, piece := range b.Columns {
		if whole := &c.columns[i]; piece.Categorical && !whole.Abandoned {
			whole.Codes = c.appendCodes(withRoom(whole.Codes, c.room), i, b)
			// Keeping a million names would cost more than all the numbers beside them.
			if len(whole.Labels) > MaxCategories && c.asked[i] == Auto {
				_, isNumber := c.spelling.number([]byte(whole.Labels[len(whole.Labels)-1]))
				whole.Abandoned = !isNumber
				c.abandoned[i].Store(whole.Abandoned)
			}
		} else if len(piece.Numbers) > 0 {
			whole.Numbers = append(withRoom(whole.Numbers, c.room), piece.Numbers...)
		}
	}
	return nil
}

// makeRoom expects the rest of the file to be like its start, so that columns are allocated once.
// Memory that stays untouched costs nothing.
func (c *collector) makeRoom() error {
	most := data.MaxCells / max(c.width, 1)
	expected := int(float64(c.rows) * float64(c.options.Size) / float64(c.bytes))
	if c.rows > most || expected > most+most/2 {
		return c.Fault(0, NoColumn, fmt.Sprintf("about %d rows of %d columns pass the limit of %d values: use a sample of the rows, or fewer columns",
			max(c.rows, expected), c.width, data.MaxCells))
	}
	c.room = min(most, max(c.rows, expected+expected/8, c.room+c.room/2))
	return nil
}

func withRoom[T any](values []T, room int) []T {
	if cap(values) >= room {
		return values
	}
	return append(make([]T, 0, room), values...)
}

func (c *collector) appendCodes(codes []int32, column int, b *Block) []int32 {
	const unmet = data.Missing - 1
	whole, piece := &c.columns[column], b.Columns[column]
	c.recode = append(c.recode[:0], data.Missing)
	for range piece.Labels {
		c.recode = append(c.recode, unmet)
	}
	for row, code := range piece.Codes {
		if c.recode[code+1] == unmet {
			label := piece.Labels[code]
			known, found := c.codes[column][label]
			if !found {
				known = int32(len(whole.Labels))
				c.codes[column][label] = known
				whole.Labels, whole.Lines = append(whole.Labels, label), append(whole.Lines, b.Lines[row])
			}
			c.recode[code+1] = known
		}
		codes = append(codes, c.recode[code+1])
	}
	return codes
}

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

// settle decides on a column whose first rows were not plain numbers.
func (r *Reader) settle(c Column, column int) (Column, error) {
	numbers, stray := r.asNumbers(c, column)
	if stray < 0 {
		return numbers, nil
	}
	counts := make([]int, len(c.Labels)+1)
	for _, code := range c.Codes {
		counts[code+1]++
	}
	type tally struct{ rows, distinct int }
	var plain, adorned, words tally
	fractions, affixes := false, map[string]bool{}
	for i, label := range c.Labels {
		sort := &words
		if isNumber([]byte(label)) {
			sort = &plain
		} else if hasNumeral(label) {
			sort, fractions = &adorned, fractions || fraction.MatchString(label)
			affixes[numeral.ReplaceAllString(label, "")] = true
		} else if r.spelling.isMissingNumber([]byte(label)) {
			continue
		}
		*sort = tally{sort.rows + counts[i+1], sort.distinct + 1}
	}
	if plain.rows > adorned.rows+words.rows ||
		plain.distinct > max(fewValues, adorned.distinct+words.distinct) ||
		plain.rows+adorned.rows > words.rows && (fractions || len(affixes) == 1 && adorned.distinct > 2 || plain.distinct+adorned.distinct > fewValues) {
		return c, r.notANumber(c.Lines[stray], column, c.Labels[stray])
	}
	return c, nil
}

var fraction, numeral = regexp.MustCompile(`\d[.,]\d`), regexp.MustCompile(`-?\d+`)

// hasNumeral reports whether a word is one number with something around it, as in 12 kg, <5, (3) or USD 9.50.
// Codes such as P12 are not.
func hasNumeral(word string) bool {
	const digits = "0123456789"
	start, end := strings.IndexAny(word, digits), strings.LastIndexAny(word, digits)+1
	if start < 0 || len(word)-(end-start) > 12 || !isNumber([]byte(word[start:end])) {
		return false
	}
	return strings.Trim(word[:start], `<>≤≥="~≈(+-−$€£. `) == "" || strings.ContainsAny(word[start:end], ".,")
}

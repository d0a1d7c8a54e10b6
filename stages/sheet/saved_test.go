package sheet

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var savedTables = flag.Int("tables", 600, "how many random tables TestRandomTables saves and reads")

// A randomTable is values, and one way in which someone might save them.
type randomTable struct {
	*rand.Rand
	names   []string
	numeric []bool
	rows    [][]string
}

func (t *randomTable) pick(choices ...string) string { return choices[t.IntN(len(choices))] }
func (t *randomTable) oneIn(n int) bool              { return t.IntN(n) == 0 }

func newRandomTable(seed uint64) *randomTable {
	t := &randomTable{Rand: rand.New(rand.NewPCG(seed, 0))}
	t.rows = make([][]string, 12+t.IntN(40))
	for column := range 2 + t.IntN(6) {
		labels := [][]string{{"y", "n"}, {"NEAR BAY", "INLAND", "<1H OCEAN"}, {"a, b", "c; d", `6" pipe`}, {"Class 1", "Class 2"}, {"grün", "rot"}}[t.IntN(5)]
		sort, gappy := t.IntN(6), t.oneIn(4)
		t.names, t.numeric = append(t.names, t.pick("x", "body mass ", "Größe_", "w (kg) ")+fmt.Sprint(column)), append(t.numeric, sort < 4)
		for i := range t.rows {
			value := []string{fmt.Sprint(t.IntN(9)), fmt.Sprint(t.IntN(5000)), fmt.Sprint(float64(t.IntN(4000)-2000) / 100),
				fmt.Sprint(float64(t.IntN(1e6)) / 1e4), t.pick(labels...), t.pick(labels...)}[sort]
			if gappy && column > 0 && t.oneIn(8) {
				value = ""
			}
			t.rows[i] = append(t.rows[i], value)
		}
	}
	return t
}

func (t *randomTable) save(headed bool) string {
	separator := t.pick(",", ";", "\t", "  ")
	spaced, commas, quoteAll := separator == "  ", separator != "," && t.oneIn(3), t.oneIn(6)
	missing, between, end := t.pick("", "NA", "?"), separator, t.pick("\n", "\r\n")
	if spaced {
		missing = "NA"
	} else if separator != "\t" && t.oneIn(5) {
		between += " "
	}
	if !spaced && t.oneIn(8) {
		end = separator + end
	}
	line := func(cells []string, isHeader bool) string {
		cells = slices.Clone(cells)
		for i, c := range cells {
			if commas && !isHeader && t.numeric[i] {
				c = strings.Replace(c, ".", ",", 1)
			}
			if c == "" {
				c = missing
			}
			if quoteAll || strings.ContainsAny(c, separator+`"`) {
				c = `"` + strings.ReplaceAll(c, `"`, `""`) + `"`
			}
			cells[i] = c
		}
		return strings.Join(cells, between) + end
	}
	text := t.pick("", "", "", "\ufeff", "Survey of 2024"+end+end, "# made by hand"+end, "Results, final"+end+end)
	if headed {
		text += line(t.names, true)
	}
	for _, row := range t.rows {
		if text += line(row, false); t.oneIn(40) {
			text += end
		}
	}
	return text
}

// differences describes how columns differ from the table's values, or is "".
func (t *randomTable) differences(columns []Column, headed bool) string {
	if len(columns) != len(t.names) || columns[0].Len() != len(t.rows) {
		return fmt.Sprintf("%d rows of %d columns, not %d of %d", columns[0].Len(), len(columns), len(t.rows), len(t.names))
	}
	for i, c := range columns {
		if headed && c.Name != t.names[i] || c.Categorical == t.numeric[i] {
			return fmt.Sprintf("column %d has the name %q and categorical = %v", i+1, c.Name, c.Categorical)
		}
		for row, values := range t.rows {
			if c.Text(row) != values[i] {
				return strconv.Quote(c.Text(row)) + " for " + values[i]
			}
		}
	}
	return ""
}

func TestRandomTablesAreReadRightOrRefused(t *testing.T) {
	refused, wrong := 0, 0
	for seed := range uint64(*savedTables) {
		table := newRandomTable(seed)
		headed := !table.oneIn(3)
		text, options := table.save(headed), Options{}
		if headed && table.oneIn(2) {
			options.Expect = table.names[:1]
		}
		_, columns, err := load(strings.NewReader(text), options, Auto, 1)
		if err != nil {
			refused++
			t.Logf("seed %d: %v\n%.150q", seed, err, text)
		} else if difference := table.differences(columns, headed); difference != "" {
			wrong++
			t.Errorf("seed %d: %s\n%.200q", seed, difference, text)
		}
	}
	if t.Logf("%d refused and %d misread of %d", refused, wrong, *savedTables); 100*refused > *savedTables {
		t.Error("more than one in a hundred were refused")
	}
}

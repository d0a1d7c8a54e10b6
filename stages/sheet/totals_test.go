package sheet

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSubtotalsReadAsIfTheyWereNotThere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		label := rapid.SampledFrom([]string{"%s Total", "Итог %s", "Subtotal%.0s", "%.0s"}).Draw(t, "label")
		clean := "region,year,staff,sales\n"
		saved, allStaff, allSales := clean, 0, 0.0
		for group := range 2 + r.IntN(5) {
			region, staff, sales := string(rune('A'+group)), 0, 0.0
			rows := 2 + r.IntN(20)
			if group == 2 {
				rows = 1
			}
			for range rows {
				s, v := 1+r.IntN(9), 100+float64(r.IntN(90_000))/100
				row := fmt.Sprintf("%s,%d,%d,%.2f\n", region, 2020+r.IntN(5), s, v)
				clean, saved, staff, sales = clean+row, saved+row, staff+s, sales+v
			}
			saved += fmt.Sprintf(label+",,%d,%.2f\n", region, staff, sales)
			allStaff, allSales = allStaff+staff, allSales+sales
		}
		if grand := rapid.SampledFrom([]string{"", "Grand Total", "Eindtotaal"}).Draw(t, "grand"); grand != "" {
			saved += fmt.Sprintf("%s,,%d,%.2f\n", grand, allStaff, allSales)
		}
		if got, want := read(saved, Options{}), read(clean, Options{}); got != want {
			t.Fatalf("%s\ngave %s\nand not %s", saved, got, want)
		}
		if _, columns, _ := load(strings.NewReader(saved), Options{}, Auto, 1); strings.Trim(strings.Join(columns[0].Labels, ""), "ABCDEF") != "" {
			t.Fatalf("the labels are %q", columns[0].Labels)
		}
	})
}

func TestOrdinaryRowsAreNotTakenForSubtotals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for name, cell := range map[string]func(row, column int) int{
		"bits":          func(int, int) int { return r.IntN(2) },
		"signs":         func(int, int) int { return 2*r.IntN(2) - 1 },
		"small counts":  func(int, int) int { return r.IntN(4) },
		"rows in pairs": func(row, column int) int { return row/2 + column },
		"clock times":   func(row, column int) int { return 1_700_000_000 + 60*row + column },
		"a truth table": func(row, column int) int { return row >> column & 1 },
	} {
		for trial := range 300 {
			rows, width := 4+trial%60, 1+trial%7
			numbers := make([][]float64, width)
			for i := range rows * width {
				numbers[i%width] = append(numbers[i%width], float64(cell(i/width, i%width)))
			}
			if totals := subtotals(numbers); totals != nil {
				t.Errorf("%s: rows %v of %v were taken for subtotals", name, totals, numbers)
			}
		}
	}
}

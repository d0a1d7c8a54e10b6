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
		label := rapid.SampledFrom([]string{"%s Total", "Итог %s", "Subtotal%.0s"}).Draw(t, "label")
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

func TestARowIsDataUnlessItSaysThatItIsATotalAndIsOne(t *testing.T) {
	for text, want := range map[string]string{
		"k,x\na,1\nb,2\na,4\nb,8\na,15\n":                                              "k: 'a' 'b' 'a' 'b' 'a' | x: 1 2 4 8 15",
		"x,y\n1,10\n2,20\n3,30\n6,60\n":                                                "x: 1 2 3 6 | y: 10 20 30 60",
		"k,x\nGood,50\nPoor,40\nAverage,45\n":                                          "k: 'Good' 'Poor' 'Average' | x: 50 40 45",
		"k,x\nJaws,5\nUp,4\nTotal Recall,7\n":                                          "k: 'Jaws' 'Up' 'Total Recall' | x: 5 4 7",
		"k,x\ntotal,1\npartial,2\ntotal,3\n":                                           "k: 'total' 'partial' 'total' | x: 1 2 3",
		"k,x\na,0\nb,0\nTotal,0\n":                                                     "k: 'a' 'b' 'Total' | x: 0 0 0",
		"k,x\na,1\nb,2\nTOTAL:,3\n":                                                    "k: 'a' 'b' | x: 1 2",
		"k,x,rate\na,1,0.5\nb,2,0.7\nSum,3,0.6\n":                                      "k: 'a' 'b' | x: 1 2 | rate: 0.5 0.7",
		"year,x\n2020,1\n2021,2\nTotal,3\n":                                            "year: 2020 2021 | x: 1 2",
		"year,x\n2020,1\n2021,2\nTotal,9\n":                                            `line 4, column 1 ("year"): "Total" is not a number`,
		"k,x\na,1\nSum a,1\nb,2\nSum b,2\nSum ab,3\nc,4\nSum c,4\nSum cd,4\nTotal,7\n": "k: 'a' 'b' 'c' | x: 1 2 4",
	} {
		if got := read(text, Options{}); got != want && !strings.Contains(got, want+". If") {
			t.Errorf("%q\ngave %s\nnot  %s", text, got, want)
		}
	}
}

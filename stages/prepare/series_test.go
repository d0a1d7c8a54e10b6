package prepare

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/stages/data"
)

func TestStepsOfTheCalendar(t *testing.T) {
	for times, want := range map[string]string{
		"2024-01-01,2024-01-02,2024-01-04,2024-01-05":                              "1 day [-1 0 -1 2] 2024-01-06",
		"2024-01-01,2024-01-08,2024-01-15":                                         "7 days [-1 0 1] 2024-01-22",
		"2023-11-30,2023-12-31,2024-01-31":                                         "1 month [-1 0 1] 2024-02-29",
		"2024-07,2024-01,2024-04":                                                  "3 months [2 -1 1] 2024-10-01",
		"2024-01-01 22:00,2024-01-01 23:00,2024-01-02":                             "1 hour [-1 0 1] 2024-01-02 01:00:00",
		"2024-03-31T01:00:00+01:00,2024-03-31T03:00:00+02:00":                      "1 hour [-1 0] 2024-03-31T04:00:00+02:00",
		"2024-03-31T00:00:00+01:00,2024-04-01T00:00:00+02:00":                      "1 day [-1 0] 2024-04-02T00:00:00+02:00",
		"1.1.24,2.1.24,3.1.24,4.1.24,5.1.24,8.1.24,9.1.24,10.1.24,11.1.24,12.1.24": "1 weekday [-1 0 1 2 3 4 5 6 7 8] 2024-01-15",
	} {
		rows := NewRows([]data.Column{data.Categories("t", strings.Split(times, ","))})
		l, err := NewTimeline(data.Series{Time: "t"}, rows.Columns, rows.Len, "")
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %v %s", l.Pace(), l.Earlier(1), l.TimeAfter(int(l.order[rows.Len-1]), 1)); got != want {
			t.Errorf("%s gave %s, not %s", times, got, want)
		}
	}
}

func TestPartsOfDates(t *testing.T) {
	dates := data.Categories("d", []string{"1969-12-28 06:00", "1969-12-29 00:00", "1969-12-30 00:00", "2024-02-29T18:00:00-05:00", ""})
	times, _, err := ParseDates(dates, "")
	if err != nil {
		t.Fatal(err)
	}
	steps, inputs := Calendar("d", times)
	program, err := Compile(data.Preparation{Reads: []data.RawColumn{{Name: "d", Text: true}}, Steps: steps})
	if err != nil || len(inputs) != 10 {
		t.Fatal(inputs, err)
	}
	columns, err := program.Make(NewRows([]data.Column{dates}), "d (trend)", "d (time of day, sin 1)", "d (day of week)")
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%v %.2f %s %s %q", columns[0].Numbers, columns[1].Numbers, columns[2].Text(0), columns[2].Text(3), columns[2].Text(4))
	if want := `[-3.75 -3 -2 19782.75 NaN] [1.00 -0.00 -0.00 -1.00 NaN] Sunday Thursday ""`; got != want {
		t.Errorf("got %s\nnot %s", got, want)
	}
}

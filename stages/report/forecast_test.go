package report_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestAForecastIsDrawnWithIntervalsUpToItsHorizon(t *testing.T) {
	p, table := newProject(t), "shop,week,y\n"
	for week := 1; week <= 120; week++ {
		if week != 118 {
			table += fmt.Sprintf("north,%d,%d\nsouth,%[1]d,%[3]d\n", week, week+week*week%7, 500+week*week%5)
		}
	}
	p.Write("t.csv", table)
	const text = `[stages]
data = { kind = "csv", path = "t.csv", target = "y", time = "week", group = "shop", horizon = 2, lags.y = 1, validation = 0.3 }
line = { kind = "train", inputs.data = "data", hidden = [], epochs = 5 }
fit = { kind = "ensemble", inputs = { data = "data", line = "line" } }
next = { kind = "forecast", inputs = { data = "data", model = "fit" }, steps = 3 }
report = { kind = "report", inputs.next = "next" }`
	w := written{t, p.Run(text).Result("report")}
	const north = "next-forecast-y-north"
	w.wantColumn(north+".csv", "step", "-5", "-4", "-3", "-1", "0", "1", "2", "3")
	w.wantText(north+".svg", "Steps after 120", "forecast with 90% interval", "past the horizon")
	values, low, high := w.column(north+".csv", "value"), w.column(north+".csv", "low"), w.column(north+".csv", "high")
	if want := append([]string{"121"}, w.column("next-forecast.csv", "y")[:3]...); !slices.Equal(values[4:], want) {
		t.Errorf("from the last known value on, the figure has %v, want %v", values[4:], want)
	}
	number := func(text string) float64 {
		v, err := strconv.ParseFloat(text, 64)
		must(t, err)
		return v
	}
	if number(low[6]) >= number(high[6]) || number(values[6]) < number(low[6]) || number(values[6]) > number(high[6]) || low[7] != "" {
		t.Errorf("the forecasts %v lie between %v and %v", values, low, high)
	}
	w = written{t, p.Run(strings.Replace(text, `model = "fit"`, `model = "line"`, 1)).Result("report")}
	if svg := w.file("next-forecast-y-south.svg"); !strings.Contains(svg, ">forecast<") || strings.Contains(svg, "interval") {
		t.Errorf("a model without intervals gave %s", svg)
	}
}

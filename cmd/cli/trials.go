package cli

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/pipeline/tuning"
)

// This file prints what the searches of `tune` found.

const (
	// mostSearches bounds those that are printed, and mostDetailed those that get more than their winner.
	mostSearches = 12
	mostDetailed = 2
	mostRecords  = 6
	profileBins  = 10
)

func (c closing) searches(w io.Writer) {
	searches := slices.DeleteFunc(c.run.Searches(), func(s *pipeline.Search) bool { return s.Best < 0 })
	for _, s := range searches[:min(len(searches), mostSearches)] {
		importance := s.Importance()
		printWinner(w, s)
		if len(searches) <= mostDetailed {
			fmt.Fprintf(w, "\n  Best so far: %s\n", records(s))
			printProfiles(w, s, importance)
		}
		for _, note := range s.EdgeNotes(importance) {
			fmt.Fprintln(w, " ", printable(note))
		}
		if cause, n := s.CommonestFailure(); n > 0 {
			cause, _, _ = strings.Cut(cause, "\n")
			fmt.Fprintf(w, "  %s failed so: %s\n", count(n, "trial"), printable(cause))
		}
	}
	if len(searches) > mostSearches {
		fmt.Fprintf(w, "\nand %d more searches, which a report shows\n", len(searches)-mostSearches)
	}
	if len(searches) > 0 {
		fmt.Fprintln(w, "\nA winner's own value is optimistic, since it was picked for it.")
	}
}

func printWinner(w io.Writer, s *pipeline.Search) {
	name, winner := strings.TrimSpace(s.Stage+" "+s.Point.String()), s.Trials[s.Best]
	if s.Round > 0 {
		name += fmt.Sprint(" round=", s.Round)
	}
	heading := fmt.Sprintf("%s: trial %d is the best of %s, with %s %s", name, s.Best+1, s.Tally(), s.Metric.Name, valueText(s, winner.Value))
	fmt.Fprintf(w, "\n%s\n", printable(heading))
	for _, line := range winner.TOML() {
		fmt.Fprintln(w, " ", printable(line))
	}
}

func valueText(s *pipeline.Search, value float64) string {
	if !metric.IsFinite(value) {
		return s.Metric.Setback()
	}
	return number(value, shortDigits)
}

// records words the first best value and the last few, as in "5.8 at trial 1, 4.9 at 12".
func records(s *pipeline.Search) string {
	var words []string
	at := "at trial"
	for _, i := range s.Records() {
		words, at = append(words, fmt.Sprintf("%s %s %d", valueText(s, s.Trials[i].Value), at, i+1)), "at"
	}
	if len(words) > mostRecords {
		words = slices.Concat(words[:1], []string{"…"}, words[len(words)-mostRecords+1:])
	}
	return strings.Join(words, ", ")
}

// printProfiles has a row for each range, with the best values that were found along it.
func printProfiles(w io.Writer, s *pipeline.Search, importance []float64) {
	rows := make([][]string, len(s.Space))
	for i, r := range s.Space {
		rows[i] = []string{r.Key, "", profile(s, i)}
		if importance != nil {
			rows[i][1] = fmt.Sprintf("%3.0f%%", 100*importance[i])
		}
	}
	if len(rows) > 0 {
		writeTable(w, []string{"key", "mattered", "best " + s.Metric.Name + " along its range"}, rows)
	}
	if slices.ContainsFunc(s.Space, func(r tuning.Range) bool { return !r.IsChoice() }) {
		fmt.Fprintln(w, "  A lower bar is a lower value, · was not tried, and × failed.")
	}
}

// profile gives each choice's best value, or for numbers a bar for each part of the range. A bar's height is
// the rank of the part's best value among all trials', so that one wild value does not flatten the others.
func profile(s *pipeline.Search, key int) string {
	r, bins := s.Space[key], profileBins
	if r.IsChoice() {
		bins = len(r.Choices)
	} else if r.Whole && !r.Log {
		bins = int(min(profileBins, r.Max-r.Min+1))
	}
	best := make([]*pipeline.Trial, bins)
	var values []float64
	for i, t := range s.Trials {
		bin := min(int(r.Share(t.Values[key])*float64(bins)), bins-1)
		if best[bin] == nil || t.Loss < best[bin].Loss {
			best[bin] = &s.Trials[i]
		}
		if metric.IsFinite(t.Value) {
			values = append(values, t.Value)
		}
	}
	slices.Sort(values)
	var words []string
	bars := []rune("▁▂▃▄▅▆▇█")
	for bin, t := range best {
		switch {
		case r.IsChoice() && t != nil:
			words = append(words, pipeline.Label(r.Choices[bin]).String()+": "+valueText(s, t.Value))
		case r.IsChoice():
		case t == nil:
			words = append(words, "·")
		case math.IsInf(t.Loss, 0):
			words = append(words, "×")
		default:
			rank, _ := slices.BinarySearch(values, t.Value)
			words = append(words, string(bars[rank*len(bars)/len(values)]))
		}
	}
	if r.IsChoice() {
		return strings.Join(words[:min(len(words), profileBins)], ", ")
	}
	scale := ""
	if r.Log {
		scale = ", log scale"
	}
	return strings.Join(words, "") + "  " + r.JSON(r.Min) + " to " + r.JSON(r.Max) + scale
}

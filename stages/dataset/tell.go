package dataset

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

type columnRow struct {
	Number     int     `json:"number"`
	Column     string  `json:"column"`
	Use        string  `json:"use"`
	Type       string  `json:"type"`
	Categories float64 `json:"categories"`
	Missing    float64 `json:"missing"`
	Min        float64 `json:"min"`
	Max        float64 `json:"max"`
	Remark     string  `json:"remark"`
}

// tell records what was read: in full as a table, and aloud what a user should not miss.
func (t *table) tell(d *data.Dataset, out *pipeline.Output, aloud bool) {
	notes := append(t.summary(d), t.notes...)
	var rows []columnRow
	var gaps, few []string
	for i, f := range t.fields {
		low, high := extremes(f.Numbers)
		row := columnRow{i + 1, f.Name, string(f.use), "number", math.NaN(), float64(f.missing), low, high, f.remark}
		inUse := f.use == asInput || f.use == asTarget
		switch count := fewWholeNumbers(f.Numbers); {
		case f.use == ignored || f.use == leftOut && f.Len() == 0 && !f.Abandoned:
			row.Type, row.Missing = "", math.NaN()
		case f.Abandoned:
			row.Type, row.Missing = "text", math.NaN()
		case f.Categorical && inUse:
			row.Type, row.Categories = "category", float64(len(f.Labels))
		case f.Categorical:
			row.Type = "text"
		case count > 1 && f.use == asTarget && len(t.targets) == 1:
			row.Remark = fmt.Sprintf("has %d different whole numbers", count)
			notes = append(notes, fmt.Sprintf("the target %q has only %d different whole numbers, which train predicts as a quantity; if they are classes, set categorical = [%[1]q]", f.Name, count))
		case f.step.Name != "" && f.use != leftOut:
			row.Remark = f.step.Formula
		case f.use == asInput && f.remark != "":
			notes = append(notes, fmt.Sprintf("%q %s", f.Name, f.remark))
		case count > 2 && f.use == asInput:
			row.Remark, few = fmt.Sprintf("has %d different whole numbers", count), append(few, f.Name)
		}
		if f.use == leftOut && !(f.nameless && f.missing == f.Len()) {
			notes = append(notes, fmt.Sprintf("left out %q, which %s", f.Name, f.remark))
		} else if f.use == asInput && f.missing > 0 {
			name, _ := t.steps.Origin(f.Name)
			gaps = append(gaps, fmt.Sprintf("%d in %q", f.missing, name))
		}
		rows = append(rows, row)
	}
	gaps = slices.Compact(gaps) // the parts of a date all lack the same rows
	if len(gaps) > 6 {
		gaps = append(gaps[:5], fmt.Sprintf("and some in %d more columns", len(gaps)-5))
	}
	if gaps != nil {
		notes = append(notes, "missing values: "+strings.Join(gaps, ", "))
	}
	if few != nil {
		notes = append(notes, "read as numbers, but with few different whole ones: "+sheet.ListColumns(few)+"; name those that are codes in categorical")
	}
	out.Table("columns", pipeline.TableOf(rows))
	for i := 0; aloud && i < len(notes); i++ {
		out.Say("%s", notes[i])
	}
}

func (t *table) summary(d *data.Dataset) []string {
	var names []string
	categorical, dates := 0, map[string]bool{}
	for _, c := range d.Train.Inputs {
		name, isDate := t.steps.Origin(c.Name)
		switch {
		case dates[name]:
			continue
		case isDate:
			dates[name] = true
		case c.Categorical:
			categorical++
		}
		names = append(names, name)
	}
	aim := sheet.ListColumns(data.Names(d.Train.Targets))
	if target := t.targets[0]; target.Categorical {
		aim += fmt.Sprintf(" (%d classes)", len(target.Labels))
	}
	sets := fmt.Sprintf("%d to train, %d to validate and %d to test", d.Train.Len(), d.Validation.Len(), d.Test.Len())
	if t.keys.Folds > 0 {
		sets = fmt.Sprintf("%d folds and %d to test", t.keys.Folds, d.Test.Len())
	}
	inputs := data.Count(len(names), "column")
	switch {
	case categorical == len(names):
		inputs += " of categories"
	case categorical > 0:
		inputs += fmt.Sprintf(", %d of them categories", categorical)
	case len(dates) == 0:
		inputs += " of numbers"
	}
	files := fmt.Sprintf("%s (%s)", t.files[0], t.reader.Layout())
	if count := len(t.files); count > 1 {
		files = fmt.Sprintf("%d files, %s to %s", count, t.files[0], t.files[count-1])
	}
	lines := []string{fmt.Sprintf("read %s of %s; %s", data.Count(t.rows, "row"), files, sets), fmt.Sprintf("predicting %s from %s", aim, inputs)}
	if t.timeline != nil {
		lines = append(lines, fmt.Sprintf("a step of the series is %s; the inputs are the %s", t.timeline.Pace(), sheet.ListColumns(names)))
	}
	return lines
}

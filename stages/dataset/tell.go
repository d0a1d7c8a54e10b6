package dataset

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/bits"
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
	Remark     string  `json:"remark"`
}

// tell records what was read: in full as a table, and aloud what a user should not miss.
func (t *table) tell(d *data.Dataset, repeated int, out *pipeline.Output, aloud bool) {
	notes := append(t.summary(d), t.notes...)
	var rows []columnRow
	var gaps, few []string
	for _, f := range t.fields {
		row := columnRow{f.index + 1, f.Name, string(f.use), "number", math.NaN(), float64(f.missing), f.remark}
		inUse := f.use == asInput || f.use == asTarget
		switch count := fewWholeNumbers(f.Numbers); {
		case f.use == ignored:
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
		case f.use == asInput && f.remark != "":
			notes = append(notes, fmt.Sprintf("%q %s", f.Name, f.remark))
		case count > 2 && f.use == asInput:
			row.Remark, few = fmt.Sprintf("has %d different whole numbers", count), append(few, f.Name)
		}
		if f.use == leftOut && !(f.nameless && !f.Abandoned && f.missing == f.Len()) {
			notes = append(notes, fmt.Sprintf("left out %q, which %s", f.Name, f.remark))
		} else if f.use == asInput && f.missing > 0 {
			gaps = append(gaps, fmt.Sprintf("%d in %q", f.missing, f.Name))
		}
		rows = append(rows, row)
	}
	if len(gaps) > 6 {
		gaps = append(gaps[:5], fmt.Sprintf("and some in %d more columns", len(gaps)-5))
	}
	if gaps != nil {
		notes = append(notes, "missing values: "+strings.Join(gaps, ", "))
	}
	if few != nil {
		notes = append(notes, "read as numbers, but with few different whole ones: "+sheet.ListColumns(few)+"; name those that are codes in categorical")
	}
	if d.Test.Len() > 0 {
		out.Metric("repeated_test_rows", float64(repeated))
	}
	if repeated > 0 {
		notes = append(notes, fmt.Sprintf("the other rows have a copy of %d of the %d test rows, so the test error may be too low", repeated, d.Test.Len()))
	}
	out.Table("columns", pipeline.TableOf(rows))
	for i := 0; aloud && i < len(notes); i++ {
		out.Say("%s", notes[i])
	}
}

func (t *table) summary(d *data.Dataset) []string {
	categorical := 0
	for _, c := range d.Train.Inputs {
		if c.Categorical {
			categorical++
		}
	}
	aim := sheet.ListColumns(data.Names(d.Train.Targets))
	if target := t.targets[0]; target.Categorical {
		aim += fmt.Sprintf(" (%d classes)", len(target.Labels))
	}
	sets := fmt.Sprintf("%d to train, %d to validate and %d to test", d.Train.Len(), d.Validation.Len(), d.Test.Len())
	if t.keys.Folds > 0 {
		sets = fmt.Sprintf("%d folds and %d to test", t.keys.Folds, d.Test.Len())
	}
	inputs := data.Count(len(d.Train.Inputs), "column")
	switch categorical {
	case 0:
		inputs += " of numbers"
	case len(d.Train.Inputs):
		inputs += " of categories"
	default:
		inputs += fmt.Sprintf(", %d of them categories", categorical)
	}
	return []string{
		fmt.Sprintf("read %s of %s (%s); %s", data.Count(t.targets[0].Len(), "row"), t.keys.Path, t.reader.Layout(), sets),
		fmt.Sprintf("predicting %s from %s", aim, inputs),
	}
}

// repeatedRows counts the test rows that equal a training or validation row in every column, by 64-bit hashes.
func repeatedRows(d *data.Dataset) (repeated int) {
	if d.Test.Len() == 0 {
		return 0
	}
	test := rowHashes(d.Test)
	// An open table of the test rows' hashes, in which the lowest bit marks one that was met.
	slots := make([]uint64, 4<<bits.Len(uint(len(test))))
	clear(slots) // a fresh page that is read before it is written faults twice
	slot := func(hash uint64) *uint64 {
		at := int(hash >> 32)
		for slots[at&(len(slots)-1)] != 0 && slots[at&(len(slots)-1)]&^1 != hash {
			at++
		}
		return &slots[at&(len(slots)-1)]
	}
	for _, hash := range test {
		*slot(hash) = hash
	}
	for _, rows := range []data.Rows{d.Train, d.Validation} {
		for _, hash := range rowHashes(rows) {
			if found := slot(hash); *found != 0 {
				*found |= 1
			}
		}
	}
	for _, hash := range test {
		repeated += int(*slot(hash) & 1)
	}
	return repeated
}

// rowHashes end in the bits 10.
func rowHashes(rows data.Rows) []uint64 {
	mix := func(hash, value uint64) uint64 {
		high, low := bits.Mul64(hash^value, 0x9E3779B97F4A7C15)
		return high ^ low + 1 // zeros must not absorb a column
	}
	hashes := slices.Repeat([]uint64{0xA0761D6478BD642F}, rows.Len())
	for _, c := range rows.Columns() {
		for row, x := range c.Numbers {
			hashes[row] = mix(hashes[row], math.Float64bits(x))
		}
		labels := make([]uint64, len(c.Labels)+1)
		for i, label := range c.Labels {
			hash := fnv.New64a()
			hash.Write([]byte(label))
			labels[i+1] = hash.Sum64()
		}
		for row, code := range c.Codes {
			hashes[row] = mix(hashes[row], labels[code+1])
		}
	}
	for row := range hashes {
		hashes[row] = hashes[row]&^3 | 2
	}
	return hashes
}

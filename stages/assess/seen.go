package assess

import (
	"fmt"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
)

const leaveOut = "leave_out"

// An exposure says which of some rows shaped a model: trained it, stopped it or chose it.
type exposure struct {
	matches []data.Match // of each row
	// offered says that some of the rows were handed to a program that made or chose the model.
	offered bool
	// unknown says that some of the rows that shaped the model are not on record.
	unknown bool
}

func exposureOf(model *pipeline.Result, rows data.Rows, cores int) (*exposure, error) {
	influences, err := model.Influences(pipeline.Model)
	if err != nil {
		return nil, err
	}
	e, matcher := &exposure{matches: make([]data.Match, rows.Len()), unknown: influences == nil}, data.NewMatcher(rows, cores)
	for _, influence := range influences {
		trace, err := data.UnmarshalTrace(influence.Record)
		if err != nil {
			return nil, err
		}
		e.unknown = e.unknown || trace.Unknown
		for row, match := range matcher.Match(trace) {
			if influence.Offered {
				e.offered = e.offered || match != data.Other
			} else {
				e.matches[row] = max(e.matches[row], match)
			}
		}
	}
	return e, nil
}

func (e *exposure) count(wanted data.Match) (rows int) {
	for _, match := range e.matches {
		if match == wanted {
			rows++
		}
	}
	return rows
}

// leaveOut keeps the test rows that did not shape the model. Where those are the fewer, the recipe itself leaks.
func (e *exposure) leaveOut(rows data.Rows, out *pipeline.Output) (data.Rows, error) {
	seen := e.count(data.Same)
	switch {
	case seen == 0:
		return rows, nil
	case 2*seen > rows.Len():
		return rows, fmt.Errorf("%d of the %d test rows trained, stopped or chose the model, so their error would be too low.\n"+
			"- If best chose among replicates of the dataset, which split it differently, put replicates on the model's stage, or list best's other axes in its gather.\n"+
			"- If a script or a program chose by test rows or by an error on them, have it use the validation rows.\n"+
			"- If two stages split one table, evaluate on the stage that the model was trained on.\n"+
			`To measure on these rows on purpose, set seen = "include"`, seen, rows.Len())
	}
	var kept []int
	for row, match := range e.matches {
		if match != data.Same {
			e.matches[len(kept)] = match
			kept = append(kept, row)
		}
	}
	e.matches = e.matches[:len(kept)]
	out.Metric("left_out_rows", float64(seen))
	out.Say("left out the test rows that also shaped the model (left_out_rows counts them)")
	return rows.Select(kept), nil
}

// record gives the note `seen`, and says why unless that is "none". The messages hold no counts, so a sweep says each once.
func (e *exposure) record(which string, out *pipeline.Output) {
	seen, alike, verdict := e.count(data.Same), e.count(data.Alike), "unknown"
	switch {
	case seen == len(e.matches):
		verdict = "all"
		out.Say("measured on seen rows (%s), which trained, stopped or chose the model: expect more error on new ones", which)
	case seen > 0:
		verdict = "some"
		out.Say("measured partly on seen rows, which trained, stopped or chose the model (seen_rows counts them): expect more error on new ones")
	case e.unknown:
		out.Say("it is not known which rows shaped the model, so these may be among them")
	case e.offered:
		out.Say("a program that made or chose the model could read these rows, so the error holds for new rows only if it left them alone")
	case alike > 0:
		out.Say("some rows have the same inputs as rows that shaped the model (alike_rows counts them); with so few different inputs, new rows would too")
	default:
		verdict = "none"
	}
	out.Note("seen", verdict)
	if verdict != "unknown" {
		out.Metric("seen_rows", float64(seen))
	}
	if alike > 0 {
		out.Metric("alike_rows", float64(alike))
	}
}

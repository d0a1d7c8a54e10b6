package assess

import (
	"fmt"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// An exposure says which of some rows shaped a model: trained it, stopped it or chose it.
type exposure struct {
	matches []data.Match // of each row
	// offered says that some of the rows were handed to a program that made or chose the model.
	offered bool
	// unknown says that some of the rows that shaped the model are not on record.
	unknown bool
}

func exposureOf(result *pipeline.Result, rows data.Rows, fresh bool, cores int) (*exposure, error) {
	influences, err := result.Influences(pipeline.Model)
	if err != nil {
		return nil, err
	}
	e, matcher := &exposure{matches: make([]data.Match, rows.Len()), unknown: influences == nil}, data.NewMatcher(rows, cores)
	matcher.Fresh = fresh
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

// check refuses test rows of which most shaped the model. A few may be copies that the table itself has.
func (e *exposure) check() error {
	if 2*e.count(data.Same) <= len(e.matches) {
		return nil
	}
	return fmt.Errorf("%d of the %d test rows trained, stopped or chose the model, so their error would be too low.\n"+
		"- If best chose among replicates of the dataset, which split it differently, put replicates on the model's stage, or list best's other axes in its gather.\n"+
		"- If a script or a program chose by test rows or by an error on them, have it use the validation rows.\n"+
		"- If two stages split one table, evaluate on the stage that the model was trained on.\n"+
		"To measure on these rows on purpose, set allow_seen = true", e.count(data.Same), len(e.matches))
}

// unseenError is a trial's error on the rows that did not shape the model.
func (e *exposure) unseenError(t model.Trial) float64 {
	weights := make([]float64, len(e.matches))
	for row, match := range e.matches {
		if match != data.Same {
			weights[row] = t.Rows.Weight(row)
		}
	}
	t.Rows.Weights = weights
	return t.Error()
}

// record gives the note `seen`, and says why unless that is "none".
func (e *exposure) record(which string, t model.Trial, out *pipeline.Output) {
	seen, alike, verdict := e.count(data.Same), e.count(data.Alike), "unknown"
	switch {
	case seen == len(e.matches):
		verdict = "all"
		out.Say("measured on seen rows (%s), which trained, stopped or chose the model: expect more error on new ones", which)
	case seen > 0:
		verdict = "some"
		unseen := e.unseenError(t)
		out.Metric("unseen_error", unseen)
		out.Say("measured partly on seen rows: %d of the %d trained, stopped or chose the model, or repeat rows that did; the error on the others is %.4g", seen, len(e.matches), unseen)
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

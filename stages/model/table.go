package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// PredictTable reads a table as it comes and writes CSV with a row for each of its rows: the columns to keep,
// the targets, and for each class a column p_CLASS. The notes tell people what was passed over or filled in.
func (m *Model) PredictTable(ctx context.Context, out io.Writer, in io.Reader, options sheet.Options, keep []string) (notes []string, err error) {
	fields := m.Encoding.Inputs
	options.Literal = slices.Clone(options.Literal)
	for _, f := range fields {
		options.Literal = append(options.Literal, f.Categories...)
	}
	r, err := sheet.Open(in, options.Like(m.Encoding.Source, fields.Names()))
	if err != nil {
		return nil, err
	}
	job := &tableJob{reader: r, predictor: m.Predictor(), out: out, gaps: make([]data.Gap, len(fields))}
	if job.places, err = r.Bind(m.Encoding.Targets.Names()); err != nil {
		return nil, err
	}
	job.plan = sheet.Plan{Types: make([]sheet.Type, len(r.Names)), EveryRow: true, Cores: runtime.GOMAXPROCS(0)}
	for i, place := range job.places {
		job.plan.Types[place] = sheet.TypeOf(!fields[i].IsNumber())
	}
	for _, name := range keep {
		place, err := r.Locate("keep", name)
		if err != nil {
			return nil, err
		}
		job.plan.Verbatim = append(job.plan.Verbatim, place)
	}
	job.header = job.headerLine()
	for _, class := range m.Encoding.Classes() {
		job.classes = append(job.classes, sheet.AppendText(nil, class))
	}
	if err := r.Stream(ctx, job.plan, func() sheet.Consumer { return &tableWorker{tableJob: job} }); err != nil {
		return nil, err
	}
	return job.notes(), nil
}

type tableJob struct {
	reader    *sheet.Reader
	predictor *Predictor
	plan      sheet.Plan
	places    []int    // of the model's inputs among the file's columns
	classes   [][]byte // as CSV cells

	// These belong to the worker that commits.
	out    io.Writer
	header []byte // until it has been written
	gaps   []data.Gap
	rows   int
}

// headerLine gives the targets their own names, and marks any other column that has one of them.
func (j *tableJob) headerLine() (line []byte) {
	encoding, taken := j.predictor.model.Encoding, map[string]bool{}
	distinct := func(name, mark string) string {
		for taken[name] {
			name += mark
		}
		taken[name] = true
		return name
	}
	var kept, predicted []string
	for _, f := range encoding.Targets {
		predicted = append(predicted, distinct(f.Name, ""))
	}
	for _, class := range encoding.Classes() {
		predicted = append(predicted, distinct("p_"+class, "_"))
	}
	for _, place := range j.plan.Verbatim {
		kept = append(kept, distinct(j.reader.Names[place], "_given"))
	}
	for _, name := range slices.Concat(kept, predicted) {
		line = append(sheet.AppendText(line, name), ',')
	}
	return append(line[:len(line)-1], '\n')
}

func (j *tableJob) notes() []string {
	notes := j.reader.Notes()
	for i, f := range j.predictor.model.Encoding.Inputs {
		if name := j.reader.Names[j.places[i]]; name != f.Name {
			notes = append(notes, fmt.Sprintf("took column %q as %q", name, f.Name))
		}
		if gap := j.gaps[i]; gap.Missing > 0 {
			notes = append(notes, fmt.Sprintf("%q has no value in %s", f.Name, data.Count(gap.Missing, "row")))
		}
		// Long tails have a few such values in any table.
		if gap := j.gaps[i]; 20*gap.Far > j.rows {
			notes = append(notes, fmt.Sprintf("%q lies over %d standard deviations from its training mean, %.4g, in %s; is it in the same unit?",
				f.Name, data.FarDeviations, f.Center, data.Count(gap.Far, "row")))
		}
		if gap := j.gaps[i]; gap.Unseen > 0 {
			notes = append(notes, gap.UnseenNote(f.Name))
		}
	}
	return notes
}

// maxOutputs bounds the predicted values that a worker holds, which with many classes far outnumber a block's cells.
const maxOutputs = 1 << 18

type tableWorker struct {
	*tableJob
	inputs    []data.Column
	blockGaps []data.Gap
	done      int // of the block's rows
	text      []byte
}

func (w *tableWorker) Prepare(b *sheet.Block) error {
	w.blockGaps, w.done = w.blockGaps[:0], 0
	for i, f := range w.predictor.model.Encoding.Inputs {
		w.blockGaps = append(w.blockGaps, f.Gap(b.Columns[w.places[i]]))
	}
	return w.predictMore(b)
}

// predictMore sets text to the lines of the block's next rows.
func (w *tableWorker) predictMore(b *sheet.Block) error {
	encoding := w.predictor.model.Encoding
	from, to := w.done, min(len(b.Lines), w.done+1+maxOutputs/encoding.Targets.Width())
	w.inputs, w.done = w.inputs[:0], to
	for i, f := range encoding.Inputs {
		column := b.Columns[w.places[i]].Slice(from, to)
		column.Name = f.Name
		w.inputs = append(w.inputs, column)
	}
	p, err := w.predictor.Predict(w.inputs, 1)
	if overflow, ok := errors.AsType[OverflowError](err); ok {
		return w.reader.Fault(b.Lines[from+overflow.Row], sheet.NoColumn, "its values are so large that the prediction is not a finite number")
	} else if err != nil {
		return err
	}
	columns, text := slices.Concat(p.Targets, p.Probabilities), w.text[:0]
	for row := range to - from {
		for _, place := range w.plan.Verbatim {
			text = append(sheet.AppendCell(text, b.Verbatim[place][from+row]), ',')
		}
		for i := range columns {
			if c := &columns[i]; c.Categorical {
				text = append(text, w.classes[c.Codes[row]]...)
			} else {
				text = data.AppendNumber(text, c.Numbers[row])
			}
			text = append(text, ',')
		}
		text[len(text)-1] = '\n'
	}
	w.text = text
	return nil
}

func (w *tableWorker) Commit(b *sheet.Block) error {
	w.rows += len(b.Lines)
	for i, gap := range w.blockGaps {
		w.gaps[i].Add(gap)
	}
	if w.header != nil {
		w.text, w.header = append(w.header, w.text...), nil
	}
	for {
		if _, err := w.out.Write(w.text); err != nil || w.done == len(b.Lines) {
			return err
		}
		if err := w.predictMore(b); err != nil {
			return err
		}
	}
}

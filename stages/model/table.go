package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/prepare"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// TableOptions say how to read a table, and what to write.
type TableOptions struct {
	sheet.Options
	// Keep names the table's columns that are copied into the result.
	Keep []string
	// Ahead, unless it is 0, asks for that many next steps of each series in place of the table's own rows.
	Ahead int
}

// PredictTable is [Predictor.PredictTable] for a model alone.
func (m *Model) PredictTable(ctx context.Context, out io.Writer, in io.Reader, options sheet.Options, keep []string) (notes []string, err error) {
	return m.Predictor().PredictTable(ctx, out, in, TableOptions{Options: options, Keep: keep})
}

// PredictTable reads a table and writes CSV with a row for each of its rows: the columns to keep, the targets, any bounds,
// and for each class a column p_CLASS. The notes tell people what was passed over or filled in. Only a series is held whole.
func (p *Predictor) PredictTable(ctx context.Context, out io.Writer, in io.Reader, options TableOptions) (notes []string, err error) {
	if options.Ahead > 0 && !p.model.isSeries() {
		return nil, ErrNoSeries
	}
	fields := p.model.Encoding.Inputs.Prepared()
	job := &tableJob{predictor: p, fields: fields, out: out, gaps: make([]data.Gap, len(fields))}
	if err := job.open(in, options); err != nil {
		return nil, err
	}
	for _, class := range p.model.Encoding.Classes() {
		job.classes = append(job.classes, sheet.AppendText(nil, class))
	}
	if p.model.isSeries() {
		err = job.predictSeries(ctx, options.Ahead)
	} else {
		err = job.reader.Stream(ctx, job.plan, func() sheet.Consumer { return &tableWorker{tableJob: job} })
	}
	if err != nil {
		return nil, err
	}
	return job.notes(), nil
}

type tableJob struct {
	reader    *sheet.Reader
	predictor *Predictor
	fields    []data.PreparedField // the model's inputs
	plan      sheet.Plan
	names     []string // of the columns that the model reads
	places    []int    // and where they are in the file
	classes   [][]byte // as CSV cells

	// These belong to the worker that commits.
	out       io.Writer
	hasHeader bool
	gaps      []data.Gap
	rows      int
}

// open finds the columns that the model reads, and plans how to read them.
func (j *tableJob) open(in io.Reader, options TableOptions) (err error) {
	encoding, program := j.predictor.model.Encoding, j.predictor.program
	if j.predictor.fault != nil {
		return j.predictor.fault
	}
	wanted := slices.DeleteFunc(encoding.Inputs.Names(), j.predictor.isUnused)
	if options.Ahead > 0 {
		wanted = append(wanted, encoding.Targets[0].Name)
	}
	j.names, options.Literal = program.Inputs(wanted), slices.Clone(options.Literal)
	isText := map[string]bool{}
	for _, f := range slices.Concat(encoding.Inputs, encoding.Targets) {
		isText[f.Name] = !f.IsNumber()
	}
	for _, f := range encoding.Inputs {
		options.Literal = append(options.Literal, f.Categories...)
	}
	for _, raw := range program.Reads {
		isText[raw.Name] = raw.Text
	}
	if j.reader, err = sheet.Open(in, options.Like(encoding.Source, j.names)); err != nil {
		return err
	}
	if j.places, err = j.reader.Bind(encoding.Targets.Names()); err != nil {
		return err
	}
	j.plan = sheet.Plan{Types: make([]sheet.Type, len(j.reader.Names)), EveryRow: true, Cores: runtime.GOMAXPROCS(0)}
	for i, place := range j.places {
		j.plan.Types[place] = sheet.TypeOf(isText[j.names[i]])
	}
	for _, name := range options.Keep {
		place, err := j.reader.Locate("keep", name)
		if err != nil {
			return err
		}
		j.plan.Verbatim = append(j.plan.Verbatim, place)
	}
	return nil
}

// columns gives a block's columns the names that the model knows them by.
func (j *tableJob) columns(b *sheet.Block) []data.Column {
	columns := make([]data.Column, len(j.places))
	for i, place := range j.places {
		columns[i] = b.Columns[place]
		columns[i].Name = j.names[i]
		if raw, _ := j.predictor.program.Read(j.names[i]); raw.Text {
			columns[i] = data.Concat(columns[i]) // a step reads every label, so each must be a row's
		}
	}
	return columns
}

// fault gives an error about some rows its place in the file.
func (j *tableJob) fault(err error, columns []data.Column, lines []int) error {
	if overflow, ok := errors.AsType[OverflowError](err); ok && overflow.Row < len(lines) {
		return j.reader.Fault(lines[overflow.Row], sheet.NoColumn, "its values are so large that the prediction is not a finite number")
	}
	if date, ok := errors.AsType[*prepare.DateError](err); ok && slices.Contains(j.names, date.Column) {
		at := slices.Index(j.names, date.Column)
		row := slices.Index(columns[at].Codes, int32(slices.Index(columns[at].Labels, date.Text)))
		return j.reader.Fault(lines[max(row, 0)], j.places[at], err.Error())
	}
	return j.reader.Fault(0, sheet.NoColumn, err.Error())
}

// appendHeader gives the targets their own names, and marks any other column that has one of them.
func appendHeader(line []byte, kept []string, p Prediction) []byte {
	taken := map[string]bool{}
	distinct := func(name, mark string) string {
		for taken[name] {
			name += mark
		}
		taken[name] = true
		return name
	}
	var names []string
	for _, c := range slices.Concat(p.Targets, p.Bounds) {
		names = append(names, distinct(c.Name, "_"))
	}
	for _, c := range p.Probabilities {
		names = append(names, distinct("p_"+c.Name, "_"))
	}
	for i, name := range kept {
		names = slices.Insert(names, i, distinct(name, "_given"))
	}
	for _, name := range names {
		line = append(sheet.AppendText(line, name), ',')
	}
	return append(line[:len(line)-1], '\n')
}

// appendRows writes a prediction's rows, each after its cells of the kept columns, which begin at a row.
func (j *tableJob) appendRows(text []byte, kept [][][]byte, from int, p Prediction) []byte {
	columns := slices.Concat(p.Targets, p.Bounds, p.Probabilities)
	for row := range columns[0].Len() {
		for _, cells := range kept {
			text = append(sheet.AppendCell(text, cells[from+row]), ',')
		}
		for i := range columns {
			if c := &columns[i]; c.Categorical {
				text = append(text, j.classes[c.Codes[row]]...)
			} else {
				text = data.AppendNumber(text, c.Numbers[row])
			}
			text = append(text, ',')
		}
		text[len(text)-1] = '\n'
	}
	return text
}

func (j *tableJob) notes() []string {
	notes := j.reader.Notes()
	for i, name := range j.names {
		if given := j.reader.Names[j.places[i]]; given != name {
			notes = append(notes, fmt.Sprintf("took column %q as %q", given, name))
		}
	}
	lacksHistory := 0
	for i, f := range j.predictor.model.Encoding.Inputs {
		if j.predictor.isUnused(f.Name) {
			continue
		}
		gap := j.gaps[i]
		if j.predictor.looksBack(f.Name) {
			lacksHistory = max(lacksHistory, gap.Missing)
		} else if gap.Missing > 0 {
			name, _ := j.predictor.program.Origin(f.Name)
			notes = append(notes, fmt.Sprintf("%q has no value in %s", name, data.Count(gap.Missing, "row")))
		}
		// Long tails have a few such values in any table.
		if 20*gap.Far > j.rows {
			notes = append(notes, fmt.Sprintf("%q lies over %d standard deviations from its usual value in training, %.4g, in %s; is it in the same unit?",
				f.Name, data.FarDeviations, f.Center, data.Count(gap.Far, "row")))
		}
		if gap.Wild > 0 {
			notes = append(notes, gap.WildNote(f.Name))
		}
		if gap.Unseen > 0 {
			notes = append(notes, gap.UnseenNote(f.Name))
		}
	}
	if lacksHistory > 0 {
		notes = append(notes, fmt.Sprintf("earlier values are missing for at least %s, as at the start of a series or after a gap, whose predictions are thus poor",
			data.Count(lacksHistory, "row")))
	}
	return slices.Compact(notes) // the parts of a date all lack the same rows
}

// maxOutputs bounds the predicted values that a worker holds, which with many classes far outnumber a block's cells.
const maxOutputs = 1 << 18

type tableWorker struct {
	*tableJob
	inputs    []data.Column // of the block
	kept      [][][]byte
	blockGaps []data.Gap
	done      int // of the block's rows
	latest    Prediction
	text      []byte
}

func (w *tableWorker) Prepare(b *sheet.Block) error {
	columns := w.columns(b)
	inputs, err := w.predictor.inputs(columns)
	if err != nil {
		return w.fault(err, columns, b.Lines)
	}
	w.kept = w.kept[:0]
	for _, place := range w.plan.Verbatim {
		w.kept = append(w.kept, b.Verbatim[place])
	}
	return w.begin(inputs, b.Lines)
}

// begin takes the inputs of the rows on some lines, and predicts the first of them.
func (w *tableWorker) begin(inputs []data.Column, lines []int) error {
	w.inputs, w.blockGaps, w.done = inputs, w.blockGaps[:0], 0
	for i, f := range w.fields {
		w.blockGaps = append(w.blockGaps, f.Gap(inputs[i]))
	}
	return w.predictMore(lines)
}

// predictMore sets text to the lines of the next rows.
func (w *tableWorker) predictMore(lines []int) (err error) {
	from, to := w.done, min(len(lines), w.done+1+maxOutputs/w.predictor.model.Encoding.Targets.Width())
	inputs := make([]data.Column, len(w.inputs))
	for i, c := range w.inputs {
		inputs[i] = c.Slice(from, to)
	}
	if w.latest, err = w.predictor.Predict(inputs, 1); err != nil {
		return w.fault(err, nil, lines[from:])
	}
	w.text, w.done = w.appendRows(w.text[:0], w.kept, from, w.latest), to
	return nil
}

func (w *tableWorker) Commit(b *sheet.Block) error {
	w.rows += len(b.Lines)
	for i, gap := range w.blockGaps {
		w.gaps[i].Add(gap)
	}
	if !w.hasHeader {
		var kept []string
		for _, place := range w.plan.Verbatim {
			kept = append(kept, w.reader.Names[place])
		}
		w.text, w.hasHeader = append(appendHeader(nil, kept, w.latest), w.text...), true
	}
	for {
		if _, err := w.out.Write(w.text); err != nil || w.done == len(b.Lines) {
			return err
		}
		if err := w.predictMore(b.Lines); err != nil {
			return err
		}
	}
}

// A seriesCollector joins all blocks, since any row of a series may need any other.
type seriesCollector struct {
	*tableJob
	pieces [][]data.Column // by column
	kept   [][][]byte
	lines  []int
}

func (*seriesCollector) Prepare(*sheet.Block) error { return nil }

func (c *seriesCollector) Commit(b *sheet.Block) error {
	c.lines = append(c.lines, b.Lines...)
	if len(c.lines)*len(c.gaps) > data.MaxCells {
		return c.reader.Fault(0, sheet.NoColumn, fmt.Sprintf("a series is held whole, and its inputs pass the limit of %d values: give only its latest rows", data.MaxCells))
	}
	for i, column := range c.columns(b) {
		c.pieces[i] = append(c.pieces[i], data.Concat(column))
	}
	for i, place := range c.plan.Verbatim {
		for _, cell := range b.Verbatim[place] {
			c.kept[i] = append(c.kept[i], bytes.Clone(cell))
		}
	}
	return nil
}

func (j *tableJob) predictSeries(ctx context.Context, ahead int) error {
	c := &seriesCollector{tableJob: j, pieces: make([][]data.Column, len(j.names)), kept: make([][][]byte, len(j.plan.Verbatim))}
	if err := j.reader.Stream(ctx, j.plan, func() sheet.Consumer { return c }); err != nil {
		return err
	}
	columns := make([]data.Column, len(c.pieces))
	for i, pieces := range c.pieces {
		columns[i] = data.Concat(pieces...)
	}
	if ahead > 0 {
		return j.writeForecast(columns, c.lines, ahead)
	}
	inputs, err := j.predictor.seriesInputs(columns)
	if err != nil {
		return j.fault(err, columns, c.lines)
	}
	w := &tableWorker{tableJob: j, kept: c.kept}
	if err := w.begin(inputs, c.lines); err != nil {
		return err
	}
	return w.Commit(&sheet.Block{Lines: c.lines})
}

func (j *tableJob) writeForecast(columns []data.Column, lines []int, steps int) error {
	places, p, err := j.predictor.Forecast(columns, steps)
	if err != nil {
		return j.fault(err, columns, lines)
	}
	kept := make([][][]byte, len(places))
	for i, c := range places {
		for row := range c.Len() {
			kept[i] = append(kept[i], []byte(c.Text(row)))
		}
	}
	_, err = j.out.Write(j.appendRows(appendHeader(nil, data.Names(places), p), kept, 0, p))
	return err
}

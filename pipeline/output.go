package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/metric"
)

// The parts that are no group of their own. The last three are for people, so no key but a view's covers them.
const (
	notesPart    = "metrics/notes"
	declaredPart = "metrics/declared"
	withheldPart = "metrics/withheld"
	messagesPart = "record/messages"
	logPart      = "record/log"
	timingPrefix = "record/timings/"
	recordGroup  = Group("record")
)

func groupOf(part cache.Part) Group {
	group, _, _ := strings.Cut(part.Name, "/")
	return Group(group)
}

// An Output collects what a node gives. It is for one goroutine at a time. A mistake, such as
// a metric that is NaN, or a failure to store a part fails the node once Run has returned.
type Output struct {
	store    *partStore
	parts    map[string]cache.Part
	metrics  map[string]float64
	declared map[string]metric.Metric
	notes    map[string]string
	messages []string
	err      error
	// passed names the parts that are an input's, and stated the groups whose influences the kind has stated.
	passed map[string]bool
	stated map[Group]bool
}

func newOutput(store *partStore) *Output {
	return &Output{
		store: store, parts: map[string]cache.Part{}, metrics: map[string]float64{}, declared: map[string]metric.Metric{},
		notes: map[string]string{}, passed: map[string]bool{}, stated: map[Group]bool{},
	}
}

func (o *Output) fail(err error) { o.err = cmp.Or(o.err, err) }

// Metric records a finite number.
func (o *Output) Metric(name string, value float64) {
	if !isFinite(value) {
		o.fail(fmt.Errorf("the metric %q is %v, and must be a finite number", name, value))
	}
	o.metrics[name] = value
}

// Declare says what a metric means, where its name is not known or means something else.
func (o *Output) Declare(name string, meaning metric.Metric) { o.declared[name] = meaning }

// Note records a word or two that stand beside the metrics, such as the method that was picked.
func (o *Output) Note(name, text string) { o.notes[name] = text }

// Withhold keeps the metrics and tables from other stages' hooks, which are told the reason if they ask for them.
func (o *Output) Withhold(reason string) { o.putBytes(withheldPart, []byte(reason)) }

// Say records a line that is shown to the user with the result.
func (o *Output) Say(format string, args ...any) {
	o.messages = append(o.messages, fmt.Sprintf(format, args...))
}

// Table records a table.
func (o *Output) Table(name string, table Table) {
	if err := table.check(); err != nil {
		o.fail(fmt.Errorf("table %q: %w", name, err))
		return
	}
	o.put(cache.Part{Name: string(Tables) + "/" + name}, table.encode)
}

// File records a file, which is also copied out for people. Its name is a relative path with forward slashes.
func (o *Output) File(name string, write func(io.Writer) error) { o.file(name, false, write) }

// Program records a file that may be run.
func (o *Output) Program(name string, write func(io.Writer) error) { o.file(name, true, write) }

func (o *Output) file(name string, executable bool, write func(io.Writer) error) {
	if !fs.ValidPath(name) || name == "." {
		o.fail(fmt.Errorf("%q cannot be a file's name: it must be UTF-8, and a path that stays inside the output's folder", name))
		return
	}
	o.put(cache.Part{Name: string(Files) + "/" + name, Executable: executable}, write)
}

// Timing records a series of times, such as the seconds at the end of each epoch. Only views and readers of Times see it.
func (o *Output) Timing(name string, seconds []float64) {
	o.putBytes(timingPrefix+name, appendNumbers(nil, seconds))
}

// Pass gives an input's parts of the listed groups on unchanged, in place of any recorded so far.
// Metrics and notes are added to those recorded.
func (o *Output) Pass(from *Result, groups ...Group) {
	for _, part := range from.parts {
		if (groupOf(part) != Metrics || part.Name == withheldPart) && coversPart(groups, part) {
			o.parts[part.Name], o.passed[part.Name] = part, true
		}
	}
	if covers(groups, Metrics) {
		o.fail(cmp.Or(from.decodeJSON(string(Metrics), &o.metrics), from.decodeJSON(declaredPart, &o.declared), from.decodeJSON(notesPart, &o.notes)))
	}
}

func covers(groups []Group, group Group) bool {
	return slices.Contains(groups, group) || slices.Contains(groups, Everything) && group != recordGroup && group != Settings && group != Times
}

// coversPart reports whether a reader of some groups is given a part.
func coversPart(groups []Group, part cache.Part) bool {
	if of, _ := influenceOf(part); of != "" {
		return covers(groups, of) || of == Metrics && covers(groups, Tables) || of == Choice && covers(groups, choiceInfluence)
	}
	return covers(groups, groupOf(part)) || strings.HasPrefix(part.Name, timingPrefix) && covers(groups, Times)
}

// Choose passes on the setup of an input, whose Settings must be among the groups read, for a later stage to inherit.
func (o *Output) Choose(winner *Result) { o.putJSON(string(Choice), winner.Setup().bare()) }

func (o *Output) put(part cache.Part, write func(io.Writer) error) cache.Part {
	var err error
	part.Blob, err = o.store.Put(write)
	o.fail(err)
	o.parts[part.Name] = part
	delete(o.passed, part.Name)
	return part
}

func (o *Output) putBytes(name string, data []byte) {
	o.put(cache.Part{Name: name}, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func (o *Output) putJSON(name string, value any) {
	data, err := json.Marshal(value)
	o.fail(err)
	o.putBytes(name, data)
}

// finish returns the parts, sorted by name.
func (o *Output) finish(log []byte) ([]cache.Part, error) {
	for name, part := range o.parts {
		for folder := path.Dir(name); groupOf(part) == Files && folder != "."; folder = path.Dir(folder) {
			if _, isFile := o.parts[folder]; isFile {
				return nil, fmt.Errorf("%s cannot be both a file and a folder", folder)
			}
		}
	}
	if o.err != nil {
		return nil, o.err
	}
	if len(o.metrics) > 0 {
		o.putJSON(string(Metrics), o.metrics)
	}
	if len(o.declared) > 0 {
		o.putJSON(declaredPart, o.declared)
	}
	if len(o.notes) > 0 {
		o.putJSON(notesPart, o.notes)
	}
	if len(o.messages) > 0 {
		o.putJSON(messagesPart, o.messages)
	}
	if len(log) > 0 {
		o.putBytes(logPart, log)
	}
	return slices.SortedFunc(maps.Values(o.parts), func(a, b cache.Part) int { return cmp.Compare(a.Name, b.Name) }), o.err
}

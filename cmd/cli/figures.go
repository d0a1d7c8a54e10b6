package cli

import (
	"maps"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
)

// A setting is the nodes of a stage that differ only in replicate and fold.
type setting struct {
	point pipeline.Point
	runs  []*metric.Run
	notes map[string]string // those on which all its finished nodes agree
}

// settings keeps the settings of one stage, in the order in which they were first seen.
type settings struct {
	list    []*setting
	byPoint map[string]*setting
	runs    []*metric.Run
	study   *metric.Study
}

func (s *settings) add(point pipeline.Point, run *metric.Run, notes map[string]string) {
	point = point.Setting()
	one := s.byPoint[point.String()]
	if one == nil {
		if s.byPoint == nil {
			s.byPoint = map[string]*setting{}
		}
		one = &setting{point: point}
		s.list, s.byPoint[point.String()] = append(s.list, one), one
	}
	one.runs, s.runs = append(one.runs, run), append(s.runs, run)
	switch {
	case run.Failed:
	case one.notes == nil:
		one.notes = notes
	default:
		maps.DeleteFunc(one.notes, func(name, text string) bool { return notes[name] != text })
	}
}

// figures may be called once all nodes have been added.
func (s *settings) figures() *metric.Study {
	if s.study == nil {
		s.study = metric.NewStudy(s.runs)
	}
	return s.study
}

// figure words a setting's figure, or is "" if it has none.
func (s *settings) figure(one *setting, name string, digits int) string {
	if one == nil || !s.figures().Has(name) {
		return ""
	}
	m := s.figures().Metric(name)
	figure := s.figures().Figure(m, one.runs)
	if math.IsInf(figure, 0) {
		return m.Setback()
	}
	return number(figure, digits)
}

func (s *setting) failures() (count int) {
	for _, run := range s.runs {
		if run.Failed {
			count++
		}
	}
	return count
}

// besideNote adds to a metric's value the note of the same name, which it takes out of the notes.
func besideNote(value, name string, notes map[string]string) string {
	note, found := notes[name]
	if !found {
		return value
	}
	delete(notes, name)
	return value + " (" + note + ")"
}

func sortedMetrics[V float64 | string](metrics map[string]V) []string {
	names := slices.Collect(maps.Keys(metrics))
	metric.Sort(names)
	return names
}

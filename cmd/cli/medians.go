package cli

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// A setting is the nodes of a stage that differ only in replicate and fold.
type setting struct {
	point   pipeline.Point
	among   *settings
	runs    int
	metrics map[string][]float64
	notes   map[string]string // those on which all its nodes agree
}

// settings keeps the settings of one stage, in the order in which they were first seen.
type settings struct {
	list       []*setting
	byPoint    map[string]*setting
	anyReached bool
}

func settingOf(point pipeline.Point) pipeline.Point {
	return point.Without(pipeline.ReplicateAxis, parts.FoldAxis)
}

func (s *settings) add(point pipeline.Point, metrics map[string]float64, notes map[string]string) {
	point = settingOf(point)
	one := s.byPoint[point.String()]
	if one == nil {
		if s.byPoint == nil {
			s.byPoint = map[string]*setting{}
		}
		one = &setting{point: point, among: s, metrics: map[string][]float64{}, notes: notes}
		s.list, s.byPoint[point.String()] = append(s.list, one), one
	}
	one.runs++
	s.anyReached = s.anyReached || metrics["reached"] == 1
	for name, value := range metrics {
		one.metrics[name] = append(one.metrics[name], value)
	}
	maps.DeleteFunc(one.notes, func(name, text string) bool { return notes[name] != text })
}

// leadingMetrics are those that people look for first.
var leadingMetrics = []string{
	"error", "baseline_error", "accuracy", "r2", "validation_error", "correct", "reached", "epochs", "min_sse", "sse", "aic", "connections", "units",
}

func sortedMetrics[V any](metrics map[string]V) []string {
	rank := func(name string) uint { return uint(slices.Index(leadingMetrics, name)) }
	return slices.SortedFunc(maps.Keys(metrics), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}

func (s *settings) metricNames() []string {
	all := map[string][]float64{}
	for _, one := range s.list {
		maps.Copy(all, one.metrics)
	}
	return sortedMetrics(all)
}

// shares are the metrics that say yes or no, of which the mean is wanted.
var shares = []string{"correct", "reached", "accepted", "converged"}

// typical words the median of a metric, or its mean if it is one of shares. If some runs of the stage reached
// their goal, those that missed it count as longer than any of them.
func (s *setting) typical(name string, digits int) string {
	if s == nil || s.metrics[name] == nil {
		return ""
	}
	values, reached := slices.Clone(s.metrics[name]), s.metrics["reached"]
	if slices.Contains(shares, name) {
		sum := 0.0
		for _, value := range values {
			sum += value
		}
		return number(sum/float64(len(values)), digits)
	}
	if name == "epochs" && len(reached) == len(values) && s.among.anyReached {
		for i := range values {
			if reached[i] == 0 {
				values[i] = math.Inf(1)
			}
		}
	}
	slices.Sort(values)
	median := values[(len(values)-1)/2]/2 + values[len(values)/2]/2
	if math.IsInf(median, 1) {
		return "missed"
	}
	return number(median, digits)
}

package report

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
)

// checkNames finds the keys that name nothing. Metrics and tables are known only once the inputs have run,
// and an input that failed throughout may have been the one to give them.
func (r *report) checkNames(studies []*study) error {
	if slices.ContainsFunc(studies, func(s *study) bool { return len(s.done()) == 0 }) {
		return nil
	}
	var faults []error
	all := namesIn(studies, "")
	if r.Metric != "" {
		faults = append(faults, among("metric", "metric", r.Metric, all.metrics))
	}
	for _, s := range studies {
		if _, err := s.figures.RankingBy(r.Metric, r.Goal); err != nil && s.has(r.Metric) {
			return err
		}
	}
	if r.Reach != nil && !slices.ContainsFunc(studies, (*study).isTraining) {
		faults = append(faults, errors.New("reach: no input has a training curve"))
	}
	for _, axis := range r.Across {
		faults = append(faults, among("across", "axis", axis, slices.Sorted(maps.Keys(all.axes))))
	}
	for i, ref := range r.References {
		key, known := fmt.Sprintf("reference %d", i+1), namesIn(studies, ref.Input)
		faults = append(faults, known.checkWhere(key, ref.Where))
		for _, metric := range slices.Sorted(maps.Keys(ref.Values)) {
			faults = append(faults, among(key, "metric", metric, known.metrics))
		}
	}
	for i, c := range r.Charts {
		key, known := fmt.Sprintf("chart %d", i+1), namesIn(studies, c.Input)
		faults = append(faults, known.checkWhere(key, c.Where), among(key, "table", c.Table, known.tables))
	}
	return errors.Join(faults...)
}

type knownNames struct {
	metrics, tables []string
	axes            map[string]bool
}

func namesIn(studies []*study, input string) knownNames {
	known := knownNames{axes: map[string]bool{}}
	for _, s := range studies {
		if s.named(input) {
			known.metrics, known.tables = union(known.metrics, s.figures.Names()), union(known.tables, s.tables)
			for _, axis := range s.axes {
				known.axes[axis.Name] = true
			}
		}
	}
	return known
}

// checkWhere lets a label pass that no node has, since --set may have narrowed the sweep.
func (k knownNames) checkWhere(key string, where selection) error {
	var faults []error
	for _, axis := range slices.Sorted(maps.Keys(where)) {
		faults = append(faults, among(key, "axis", axis, slices.Sorted(maps.Keys(k.axes))))
	}
	return errors.Join(faults...)
}

func among(key, sort, name string, known []string) error {
	if slices.Contains(known, name) {
		return nil
	}
	return fmt.Errorf("%s: there is no %s %q%s", key, sort, name, pipeline.Suggest(name, known))
}

// union sorts the names of several lists, without repeats.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

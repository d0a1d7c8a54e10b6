package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
)

// checkNames finds the keys that name nothing. Metrics and tables are known only once the inputs have run,
// and an input that failed throughout may have been the one to give them.
func (r *report) checkNames(studies []*study) error {
	if slices.ContainsFunc(studies, func(s *study) bool { return len(s.done()) == 0 }) {
		return nil
	}
	var faults []error
	check := func(key string, err error) { faults = append(faults, faultAt(key, err)) }
	all := namesIn(studies, "")
	if r.Metric != "" {
		check("metric", among("metric", "metric", r.Metric, all.metrics))
	}
	if i := slices.IndexFunc(studies, func(s *study) bool { return s.has(r.Metric) }); i >= 0 {
		_, err := studies[i].figures.RankingBy(r.Metric, r.Goal)
		check("metric", err)
	}
	if r.Reach != nil && !slices.ContainsFunc(studies, (*study).isTraining) {
		check("reach", errors.New("reach: no input has a training curve"))
	}
	for _, axis := range r.Across {
		check("across", among("across", "axis", axis, slices.Sorted(maps.Keys(all.axes))))
	}
	for i, ref := range r.References {
		key, name, known := fmt.Sprint("references.", i+1), fmt.Sprint("reference ", i+1), namesIn(studies, ref.Input)
		check(key+".where", known.checkWhere(name, ref.Where, r.origin.Overrides))
		for _, metric := range slices.Sorted(maps.Keys(ref.Values)) {
			check(key, among(name, "metric", metric, known.metrics))
		}
	}
	for i, c := range r.Charts {
		key, name, known := fmt.Sprint("charts.", i+1), fmt.Sprint("chart ", i+1), namesIn(studies, c.Input)
		check(key+".where", known.checkWhere(name, c.Where, r.origin.Overrides))
		check(key, among(name, "table", c.Table, known.tables))
	}
	return cmp.Or(faults...)
}

// faultAt makes an error, if there is one, a fault of the recipe at a key.
func faultAt(key string, err error) error {
	if err == nil {
		return nil
	}
	return &pipeline.KeyError{Key: key, Err: err}
}

type knownNames struct {
	metrics, tables []string
	axes            map[string][]string // their labels
}

func namesIn(studies []*study, input string) knownNames {
	known := knownNames{axes: map[string][]string{}}
	for _, s := range studies {
		if s.named(input) {
			known.metrics, known.tables = union(known.metrics, s.figures.Names()), union(known.tables, s.tables)
			for _, axis := range s.axes {
				known.axes[axis.Name] = append(known.axes[axis.Name], texts(axis.Labels)...)
			}
		}
	}
	return known
}

// checkWhere lets a label pass that no node has only if --set may have taken it out of its sweep.
func (k knownNames) checkWhere(key string, where selection, overrides []string) error {
	for _, axis := range slices.Sorted(maps.Keys(where)) {
		if err := among(key, "axis", axis, slices.Sorted(maps.Keys(k.axes))); err != nil {
			return err
		}
		narrows := func(override string) bool {
			set, _, _ := strings.Cut(override, "=")
			return strings.Contains(set+".", "."+axis) || strings.HasSuffix(set, ".sweep")
		}
		if err := among(key, axis, where[axis].String(), k.axes[axis]); err != nil && !slices.ContainsFunc(overrides, narrows) {
			return err
		}
	}
	return nil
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

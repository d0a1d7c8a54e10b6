package dataset

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/prepare"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// This file has the keys derive and filter.

func deriveKey(name string) string { return "derive." + name }

// checkFormulas finds the faults that do not depend on the file.
func (k *csv) checkFormulas(c *pipeline.Check) {
	if k.Filter != "" {
		c.MayFailAt("filter")
		if _, err := prepare.Parse(k.Filter); err != nil {
			c.Fail("filter", "filter: %v", err)
		}
	}
	for name := range k.Derive {
		c.MayFailAt(deriveKey(name))
	}
	if _, err := k.derived(); err != nil {
		c.Fail(err.Key, "%v", err)
	}
}

func keyFault(key, format string, args ...any) *pipeline.KeyError {
	return &pipeline.KeyError{Key: key, Err: fmt.Errorf(key+": "+format, args...)}
}

type derivation struct {
	name    string
	formula *prepare.Formula
}

// derived lists the new columns by their names, but each after those that it reads.
func (k *csv) derived() (ordered []derivation, fault *pipeline.KeyError) {
	done := map[string]bool{} // false while a column's own sources are being added
	var add func(name string)
	add = func(name string) {
		if finished, begun := done[name]; begun || fault != nil {
			if !finished && fault == nil {
				fault = keyFault(deriveKey(name), "it is computed from itself; a new column needs a new name")
			}
			return
		}
		formula, err := prepare.Parse(k.Derive[name])
		if err != nil {
			fault = keyFault(deriveKey(name), "%v", err)
			return
		}
		done[name] = false
		for _, source := range formula.Names() {
			if _, isDerived := k.Derive[source]; isDerived {
				add(source)
			}
		}
		done[name], ordered = true, append(ordered, derivation{name, formula})
	}
	for _, name := range slices.Sorted(maps.Keys(k.Derive)) {
		add(name)
	}
	return ordered, fault
}

// addDerived gives each new column a field, as yet without values.
func (t *table) addDerived() error {
	derived, fault := t.keys.derived()
	if fault != nil {
		return fault
	}
	for _, d := range derived {
		if slices.Contains(t.reader.Names, d.name) || d.name == "" {
			return keyFault(deriveKey(d.name), "a new column needs a name that %s does not have", t.files[0])
		}
		text, sources, err := t.resolve(deriveKey(d.name), d.formula)
		if err != nil {
			return err
		}
		t.addField(data.Step{Name: d.name, Formula: text}, sources...).categorical = t.keys.Categorical.isAll()
	}
	if t.keys.Filter == "" {
		return nil
	}
	formula, err := prepare.Parse(t.keys.Filter)
	if err != nil {
		return err
	}
	t.filter, t.filterSources, err = t.resolve("filter", formula)
	return err
}

// resolve writes a formula with the exact names of its columns, and returns those.
func (t *table) resolve(key string, formula *prepare.Formula) (text string, sources []*field, err error) {
	exact := map[string]string{}
	for _, name := range formula.Names() {
		found, err := t.find(key, column{name: name})
		if err != nil {
			return "", nil, &pipeline.KeyError{Key: key, Err: err}
		}
		exact[name], sources = found[0].Name, append(sources, found[0])
	}
	return formula.Renamed(func(name string) string { return exact[name] }), sources, nil
}

// roots lists a field and all that it is computed from.
func (f *field) roots() []*field {
	roots := []*field{f}
	for i := 0; i < len(roots); i++ {
		for _, source := range roots[i].sources {
			if !slices.Contains(roots, source) {
				roots = append(roots, source)
			}
		}
	}
	return roots
}

// guardTargets keeps a target out of the inputs, in any disguise. The columns that a derived target is computed from
// may or may not give it away, so they are inputs only on the recipe's word.
func (t *table) guardTargets() error {
	for _, target := range t.targets {
		parts := target.roots()[1:]
		for _, f := range t.fields {
			roots := f.roots()
			isInput := f.use == asInput || f.lags != nil
			switch {
			case f.use == asTarget || !isInput:
			case slices.Contains(roots, target):
				return keyFault(deriveKey(f.Name), "it is computed from the target %q, so as an input it would give the answer away; "+
					"for earlier values of the target, set lags, and for a column that only filter needs, name it in ignore", target.Name)
			case f.use == asInput && !f.listed && slices.ContainsFunc(roots, func(root *field) bool { return slices.Contains(parts, root) }):
				f.use, f.remark = leftOut, "the target is computed from; to use it, list the inputs in features"
			}
		}
	}
	return nil
}

// derive computes the derived columns that are needed.
func (t *table) derive() error {
	for _, f := range t.fields {
		if f.step.Formula == "" || !f.needed || f.planned {
			continue
		}
		c, err := t.evaluate(f.step.Formula, f.sources)
		if err != nil {
			return keyFault(deriveKey(f.Name), "%v", err)
		}
		c.Name = f.Name
		if f.categorical {
			c = c.AsCategories()
		}
		f.Column = sheet.Column{Column: c, Lines: make([]int, len(c.Labels))}
	}
	return nil
}

func (t *table) evaluate(text string, sources []*field) (data.Column, error) {
	formula, err := prepare.Parse(text)
	if err != nil {
		return data.Column{}, err
	}
	return formula.Evaluate(prepare.NewRows(plain(sources)).Columns, t.rows)
}

// failures counts the rows in which a computed column has no value though all that it is computed from have one.
func (f *field) failures() (count int) {
	for row := range f.Len() {
		if f.IsMissing(row) && !lacksAny(f.sources, row) {
			count++
		}
	}
	return count
}

func lacksAny(fields []*field, row int) bool {
	return slices.ContainsFunc(fields, func(f *field) bool { return f.IsMissing(row) })
}

// applyFilter leaves out the rows for which the filter is not true.
func (t *table) applyFilter() error {
	if t.filter == "" {
		return nil
	}
	verdicts, err := t.evaluate(t.filter, t.filterSources)
	if err == nil {
		verdicts, err = prepare.AsNumbers(verdicts)
	}
	if err != nil {
		return keyFault("filter", "%v", err)
	}
	incomplete := 0
	count := t.drop(func(row int) bool {
		fails := !prepare.IsTrue(verdicts.Numbers[row])
		if fails && lacksAny(t.filterSources, row) {
			incomplete++
		}
		return fails
	})
	if t.rows == 0 {
		return keyFault("filter", "it is true for none of the %d rows of %s", count, t.files[0])
	}
	note := "filter left out " + data.Count(count, "row")
	if incomplete > 0 {
		note += fmt.Sprintf(", %d of them with a missing value in its columns", incomplete)
	}
	t.note("%s", note)
	return nil
}

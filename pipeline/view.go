package pipeline

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/scripting"
)

// view is what a view's task holds in place of its inputs. It never leaves the process.
type view struct {
	inputs     []Input
	provenance *Provenance
}

// ancestors lists all the steps that a step rests on, in the plan's order.
func ancestors(step *Step) (found []*Step) {
	seen := map[*Step]bool{}
	visit := func(steps []*Step) {
		for _, s := range steps {
			if !seen[s] {
				seen[s], found = true, append(found, s)
			}
		}
	}
	for next := 0; ; next++ {
		for _, sources := range step.inputs {
			visit(sources)
		}
		if step.loop != nil {
			visit(step.loop.steps)
		}
		if next == len(found) {
			slices.SortFunc(found, compareSteps)
			return found
		}
		step = found[next]
	}
}

// appendViewLines adds to a view's origin all else that it can see.
func (p *Plan) appendViewLines(origin []byte, step *Step) []byte {
	steps := ancestors(step)
	text, _ := json.Marshal(p.provenance(step, steps)) // it holds only texts and numbers
	records := sha256.New()
	for _, s := range steps {
		fmt.Fprintf(records, "%q %d %d %x %x %q\n", s.stage.name, s.point, s.Round, s.Key[:], math.Float64bits(s.cost()), s.Failure)
		if s.entry != nil {
			for _, part := range s.entry.Parts {
				records.Write(part.Hash[:])
			}
		}
	}
	return fmt.Appendf(origin, "recipe\t%v\nrecords\t%x\n", cache.HashOf(text), records.Sum(nil))
}

func (p *Plan) provenance(step *Step, ancestors []*Step) *Provenance {
	found := &Provenance{Recipe: p.Recipe.Name, Title: p.Title, Text: p.Recipe.FullText(), Overrides: p.Overrides, Seed: p.Seed, Version: Version()}
	seen, bundles, files := map[*variant]bool{nil: true}, map[*scripting.Bundle]bool{nil: true}, map[UsedFile]bool{}
	for _, s := range append(slices.Clip(ancestors), step) {
		if seen[s.variant] || s.loop != nil {
			continue
		}
		seen[s.variant] = true
		for _, file := range s.files {
			if used := (UsedFile{s.stage.name, file.Name, file.Hash.String()}); !files[used] {
				files[used], found.Files = true, append(found.Files, used)
			}
		}
		if bundle := s.variant.Script; !bundles[bundle] {
			bundles[bundle], found.Scripts = true, append(found.Scripts, p.scriptFiles(bundle)...)
		}
	}
	slices.SortFunc(found.Scripts, func(a, b scripting.Source) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Text, b.Text))
	})
	found.Scripts = slices.Compact(found.Scripts)
	return found
}

// scriptFiles lists the files of a bundle, named so that neither the current folder nor the recipe's shows.
func (p *Plan) scriptFiles(bundle *scripting.Bundle) (files []scripting.Source) {
	imports := importPaths(bundle)
	for i, source := range bundle.Sources {
		if source.Line > 0 { // it stands in the recipe
			continue
		}
		path := filepath.Join(source.Dir, filepath.Base(source.Name))
		if i > 0 {
			path = imports[i-1][0]
		}
		if name, err := filepath.Rel(p.Recipe.Dir, path); err == nil && source.Dir != "" {
			source.Name = name
		}
		files = append(files, scripting.Source{Name: filepath.ToSlash(source.Name), Text: source.Text})
	}
	return files
}

func (p *Plan) viewOf(step *Step) *view {
	steps := ancestors(step)
	results := make(map[*Step]*Result, len(steps))
	for _, s := range steps {
		results[s] = s.Result()
	}
	resultsOf := func(steps []*Step) []*Result {
		list := make([]*Result, len(steps))
		for i, s := range steps {
			list[i] = results[s]
		}
		return list
	}
	axes := map[*link][]Axis{}
	inputsOf := func(s *Step) []Input {
		inputs := make([]Input, len(s.inputs))
		for i, l := range s.stage.links {
			if axes[l] == nil {
				axes[l] = exportAxes(l.axes)
			}
			inputs[i] = Input{Name: l.name, Results: resultsOf(s.inputs[i]), Gathered: l.gathered, Stage: l.from.name, Axes: axes[l]}
		}
		return inputs
	}
	for _, s := range steps {
		if results[s].Inputs = inputsOf(s); s.loop != nil {
			results[s].Rounds = resultsOf(s.loop.steps)
			results[s].Trail = resultsOf(s.loop.trail())
		}
	}
	return &view{inputsOf(step), p.provenance(step, steps)}
}

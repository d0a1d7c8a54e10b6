package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
	"github.com/ngpipe/ngpipe/scripting"
)

// A variant is a stage at one point of its sweeps. Its nodes differ only in their inputs and random streams.
type variant struct {
	Setup
	stream      string
	cpus        int
	resources   Resources
	files       []NamedFile
	folders     []string          // whose listings gave some of the files
	places      map[string]string // in the recipe, of the keys that a run may fail at
	facts       map[string]fact
	kindAxis    countedAxis
	environment string
	alsoReads   []Group
	// proposer is the script that has the hook propose, if any.
	proposer *scripting.Bundle
	// keys are kept if the stage inherits a setup or is tuned, to be completed when that or the trial is known.
	keys *tree.Value
}

// spellOut checks a stage at each point of its sweeps.
func (p *planner) spellOut(s *plannedStage) {
	if s.kind == nil {
		return
	}
	p.checkSorts(s)
	p.checkOverlaps(s)
	p.checkUnswept(s)
	p.checkInheritedInputs(s)
	inherits, before := s.inherited() != nil, p.faults.Count()
	for i := range s.variantCount() {
		v := p.bindTuned(s, s.keysAt(i), inherits)
		if s.variants = append(s.variants, v); v.kindAxis != s.variants[0].kindAxis {
			p.fail(s, s.keys.Nearest("sweep"), "a sweep cannot change the stage's own axis %s; write a stage for each", max(v.kindAxis.name, s.variants[0].kindAxis.name))
		}
	}
	s.broken = s.broken || p.faults.Count() > before // its kind may not have been asked for its axis
	hasArgs := slices.ContainsFunc(s.variants, func(v *variant) bool { return v.Args != nil })
	if hasArgs && !s.kind.ReadsArgs && !s.mayHaveScript() {
		p.fail(s, s.keys.Nearest("args"), "nothing reads args, since the stage has no js or script")
	}
}

// variantCount is the number of points of the stage's sweeps.
func (s *plannedStage) variantCount() int {
	count := 1
	for _, w := range s.sweeps {
		count *= len(w.points)
	}
	return count
}

// inherited returns the input whose setup the stage inherits, or nil.
func (s *plannedStage) inherited() *link {
	if i := slices.IndexFunc(s.links, func(l *link) bool { return l.spec.Inherit }); i >= 0 {
		return s.links[i]
	}
	return nil
}

// checkInheritedInputs reports the inputs that a winner's script reads, and that the stage which inherits it lacks.
func (p *planner) checkInheritedInputs(s *plannedStage) {
	in := s.inherited()
	if in == nil || s.keys.Child("js") != nil || s.keys.Child("script") != nil {
		return
	}
	asked := map[*plannedStage]bool{}
	var check func(from *plannedStage)
	check = func(from *plannedStage) {
		if asked[from] {
			return
		}
		asked[from] = true
		for _, l := range from.links {
			switch {
			case from.kind != s.kind:
				check(l.from)
			case l.spec == scriptInput && s.keys.Child("inputs").Child(l.name) == nil:
				p.fail(s, in.at, "the winner of %s brings the script of %s, which reads the input %s; add inputs.%[3]s = %q here too", in.from.name, from.name, l.name, l.from.name)
			}
		}
	}
	check(in.from)
}

// variantAt returns the variant of a point.
func (s *plannedStage) variantAt(point int) *variant {
	index := 0
	for _, w := range s.sweeps {
		index = index*len(w.points) + s.coordinate(point, indexOfAxis(s.axes, w.Name))
	}
	return s.variants[index]
}

// bind checks one set of keys. Script is the one to use if they name none. If they are
// partial, they wait for a setup to inherit, and the kind's own Check is left until then.
func (p *Plan) bind(s *plannedStage, keys *tree.Value, script *scripting.Bundle, partial bool, faults *tree.Faults) *variant {
	common, own := defaultVariantKeys, s.kind.New()
	common.Stream, common.Slurm = cmp.Or(s.kind.Stream, s.name), p.resources
	sound := settings.Binder{Faults: faults, Owner: s.name, Others: keys.Keys()}.Bind(keys, &common)
	sound = settings.Binder{Faults: faults, Owner: s.name, Others: commonKeys, Partial: partial}.Bind(keys, own) && sound

	v := &variant{Setup: Setup{Kind: s.kind.Name, Script: script}, stream: common.Stream, cpus: common.CPUs, resources: common.Slurm}
	c := &Check{recipe: p.Recipe, stage: s, keys: keys, variant: v, faults: faults}
	if args := keys.Child("args"); args != nil && args.Table == nil {
		c.Fail("args", "args must be a table, not %v", args)
	} else if args != nil && len(args.Table) > 0 {
		if v.Args, _ = args.JSON(); s.kind.ReadsArgs { // binding has reported any fault
			v.Args, _ = args.TypedJSON()
		}
	}
	if keys.Child("js") != nil || keys.Child("script") != nil {
		before := faults.Count()
		v.takeScript(p.script(c, common, s.hookNames()))
		sound = sound && faults.Count() == before
	}
	if partial {
		v.keys = keys
	} else if checker, ok := own.(Checker); ok && sound {
		checker.Check(c)
	}
	for _, folder := range v.folders {
		p.watched[folder] = true
	}
	for _, file := range v.files {
		if file.Path != "" {
			p.watched[file.Path] = true
		}
	}
	var err error
	if v.Settings, err = settings.Encode(own); err != nil && sound {
		c.Fail("", "the keys cannot be stored: %v", err)
	}
	return v
}

// inherit lays the keys of a variant over a setup that an input chose.
func (p *Plan) inherit(s *plannedStage, v *variant, chosen *Setup) (*variant, error) {
	in := s.inherited()
	if chosen.Kind != s.kind.Name {
		return nil, fmt.Errorf("%v: the winner of %s has the kind %s, so its settings do not suit %s", in.at, in.from.name, chosen.Kind, s.kind.Name)
	}
	keys, err := settings.Changed(chosen.Settings, s.kind.New(), in.at)
	if err != nil {
		return nil, err
	}
	if chosen.Args != nil {
		if keys.Table["args"], err = tree.FromJSON(chosen.Args, in.at); err != nil {
			return nil, err
		}
	}
	for key, value := range v.keys.Table {
		if key != "args" {
			keys.Table[key] = value
		}
	}
	for _, key := range v.keys.Child("args").Keys() {
		keys = keys.With([]string{"args", key}, v.keys.Child("args").Child(key))
	}
	var faults tree.Faults
	if v = p.bind(s, keys, chosen.Script, false, &faults); faults.Count() > 0 {
		return nil, &RecipeError{Faults: faults.Lines()}
	}
	for _, hook := range s.kind.hookNames() {
		if v.Script != nil && chosen.Script.Has(hook) && !v.Script.Has(hook) {
			return nil, fmt.Errorf("%v: the winner of %s won with the hook %s, which this stage's own script would drop; export it here too", in.at, in.from.name, hook)
		}
	}
	return v, nil
}

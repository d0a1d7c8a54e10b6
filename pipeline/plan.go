package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
	"github.com/ngpipe/ngpipe/scripting"
)

// A Plan is a recipe that has been checked.
type Plan struct {
	Recipe    *Recipe
	Overrides []string
	Seed      int64
	Title     string
	// Headline and Model are the recipe's keys of those names.
	Headline []string
	Model    string

	kinds     *Registry
	resources Resources
	stages    []*plannedStage // each after those that it reads; a loop after its own stages
	byName    map[string]*plannedStage
	scripts   map[scriptSite]builtScript
	bundles   map[scripting.Source]*scripting.Bundle
	watched   map[string]bool
	// usersHooks has, for the code of each script, the hooks of the stages that are given it. It is filled when first needed.
	usersHooks map[string][]string
}

// A plannedStage is a stage or a loop of a plan.
type plannedStage struct {
	name   string
	keys   *tree.Value
	kind   *Kind         // nil for a loop
	loop   *loop         // nil for a stage
	within *plannedStage // the loop that holds it, if any
	order  int           // its place in the plan
	// broken says that a fault leaves its axes unknown, so that faults which follow from that are not listed.
	broken bool

	links      []*link // sorted by name
	gather     []string
	replicates int
	sweeps     []*sweep   // its own and its loop's
	variants   []*variant // one for each point of its sweeps
	grid

	// tuner is its own, and tunedBy the one that sets keys of it: its own or its loop's.
	tuner, tunedBy *tuner
	// inTrial says that trials pass through it on the way to their metric.
	inTrial bool
}

type loop struct {
	loopKeys
	// judge is the stage whose metric judgedBy ranks the states of next.
	judge    *plannedStage
	judgedBy string
	next     *plannedStage
	body     []*plannedStage
	parts    []*link // for each stage of the body, its points in one round
}

// A RecipeError lists all that is wrong with a recipe.
type RecipeError struct {
	// Faults each start with file:line:column, or with the flag at fault.
	Faults []string
	// Files are those that the recipe was found to name, any of which could mend it.
	Files []string
}

func (e *RecipeError) Error() string { return strings.Join(e.Faults, "\n") }

// planner builds a plan and collects its faults.
type planner struct {
	*Plan
	faults   tree.Faults
	declared []*plannedStage
}

// Plan checks the recipe with each STAGE.KEY=VALUE of overrides applied. Its error is a *RecipeError.
func (r *Recipe) Plan(kinds *Registry, overrides []string) (*Plan, error) {
	p := &planner{Plan: &Plan{
		Recipe: r, Overrides: overrides, kinds: kinds,
		byName: map[string]*plannedStage{}, watched: map[string]bool{},
		scripts: map[scriptSite]builtScript{}, bundles: map[scripting.Source]*scripting.Bundle{},
	}}
	if root := p.parse(); root != nil {
		for _, override := range overrides {
			root = p.override(root, override)
		}
		p.build(root)
	}
	if p.faults.Count() > 0 {
		return nil, &RecipeError{p.faults.Lines(), p.Files()}
	}
	return p.Plan, nil
}

// Files lists the files on disk that the recipe names, with its scripts' imports.
func (p *Plan) Files() []string { return slices.Sorted(maps.Keys(p.watched)) }

func (p *planner) build(root *tree.Value) {
	top := defaultRecipeKeys
	p.binder("").Bind(root.Without("stages", "loops"), &top)
	p.Seed, p.Title, p.Headline, p.Model, p.resources = top.Seed, top.Title, top.Headline, top.Model, top.Slurm

	p.declare(root.Child("stages"), nil, p.declareStage)
	p.declare(root.Child("loops"), nil, p.declareLoop)
	if len(p.declared) == 0 && p.faults.Count() == 0 {
		p.faults.Add(root.Pos, "the recipe has no stage; add one as [stages.NAME], or start from `ngpipe init`")
	}
	for _, s := range p.declared {
		p.connect(s)
		if s.tuner != nil {
			p.connectJudge(s.tuner)
		}
	}
	p.sort()
	p.checkNames(root)
	// Axes are laid out first without those that kinds add, so that too large a sweep is refused before it is spelt out.
	if !p.layOut(false) {
		return
	}
	for _, s := range p.stages {
		p.spellOut(s)
	}
	p.layOut(true)
}

func (p *planner) binder(owner string, others ...string) settings.Binder {
	return settings.Binder{Faults: &p.faults, Owner: owner, Others: others}
}

// fail records a fault of a stage.
func (p *planner) fail(s *plannedStage, at tree.Pos, format string, args ...any) {
	p.faults.Add(at, "%s: %s", s.name, fmt.Sprintf(format, args...))
}

// isTable reports whether a value is a table, and records a fault if it is there but something else.
func (p *planner) isTable(v *tree.Value, what string) bool {
	if v != nil && v.Table == nil {
		p.faults.Add(v.Pos, "%s must be a table, not %v", what, v)
	}
	return v != nil && v.Table != nil
}

// isPlainName reports whether a text can name a stage or an input, which stand in --set and in paths.
func isPlainName(name string) bool {
	return name != "" && name[0] != '-' && len(name) <= 200 && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && r != '-' && !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
	})
}

// maxStages bounds the stages of a recipe.
const maxStages = 100_000

func (p *planner) declare(table *tree.Value, within *plannedStage, read func(*plannedStage)) {
	if !p.isTable(table, "a list of stages or loops, written as [stages.NAME] with single brackets,") {
		return
	}
	for _, name := range table.Keys() {
		keys := table.Table[name]
		switch twin := p.byName[name]; {
		case !p.isTable(keys, fmt.Sprintf("the stage %q, written as [stages.NAME] with single brackets,", name)):
		case twin != nil:
			p.faults.Add(keys.Pos, "the name %q is taken by the stage or loop at %v", name, twin.keys.Pos)
		case len(p.declared) == maxStages:
			p.faults.Add(table.Pos, "a recipe may have at most %d stages", maxStages)
		default:
			if !isPlainName(name) {
				p.faults.Add(keys.Pos, "%q cannot name a stage: use letters, digits, _ and -", name)
			}
			s := &plannedStage{name: name, keys: keys, within: within}
			p.byName[name], p.declared = s, append(p.declared, s)
			read(s)
		}
	}
}

func (p *planner) declareStage(s *plannedStage) {
	var shape shapeKeys
	sound := p.binder(s.name, s.keys.Keys()...).Bind(s.keys.Without("inputs", "sweep", "tune"), &shape)
	s.kind, s.gather = p.kinds.Kind(shape.Kind), shape.Gather
	switch at := s.keys.Child("kind"); {
	case at == nil:
		p.fail(s, s.keys.Pos, "the key kind is missing%s", Suggest("", p.kinds.Names()))
	case s.kind == nil && sound:
		p.fail(s, at.Pos, "unknown kind %q%s", shape.Kind, Suggest(shape.Kind, p.kinds.Names()))
	case s.kind != nil && s.kind.View && s.within != nil:
		p.fail(s, at.Pos, "a %s cannot stand inside a loop; outside, with the input %q, it shows every round", s.kind.Name, s.within.name)
	}
	s.broken = s.kind == nil || !sound
	p.readAxes(s, shape.axisKeys)
	p.readTune(s)
}

func (p *planner) declareLoop(s *plannedStage) {
	s.loop = &loop{loopKeys: defaultLoopKeys}
	s.broken = !p.binder(s.name).Bind(s.keys.Without("stages", "sweep", "tune"), &s.loop.loopKeys)
	first := len(p.declared)
	p.declare(s.keys.Child("stages"), s, p.declareStage)
	s.loop.body = slices.Clone(p.declared[first:])
	p.readAxes(s, s.loop.axisKeys)
	p.readTune(s)
}

// checkNames checks the stages that the keys at the top name.
func (p *planner) checkNames(root *tree.Value) {
	for _, entry := range p.Headline {
		if name, _, _ := strings.Cut(entry, "."); p.byName[name] == nil {
			p.faults.Add(root.Nearest("headline"), "headline: unknown stage %q%s", name, Suggest(name, p.StageNames()))
		}
	}
	if p.Model != "" && p.byName[p.Model] == nil {
		p.faults.Add(root.Nearest("model"), "model: unknown stage %q%s", p.Model, Suggest(p.Model, p.StageNames()))
	}
}

// StageNames lists the stages and loops, sorted.
func (p *Plan) StageNames() []string { return slices.Sorted(maps.Keys(p.byName)) }

// sort orders the stages so that each follows those that it reads, and reports cycles.
func (p *planner) sort() {
	done, depth := map[*plannedStage]bool{}, map[*plannedStage]int{}
	var path []string
	var visit func(s *plannedStage)
	visit = func(s *plannedStage) {
		path = append(path, s.name)
		depth[s] = len(path)
		s.links = slices.DeleteFunc(s.links, func(l *link) bool {
			switch {
			case l.from == s.within || done[l.from]:
			case depth[l.from] > 0:
				p.fail(s, l.at, "the inputs form a cycle: %s needs %s", strings.Join(path[depth[l.from]-1:], " needs "), l.from.name)
				s.broken = true
				return true
			default:
				visit(l.from)
			}
			return false
		})
		if s.loop != nil {
			for _, inner := range s.loop.body {
				if !done[inner] {
					visit(inner)
				}
			}
			slices.SortFunc(s.loop.body, func(a, b *plannedStage) int { return a.order - b.order })
		}
		path, done[s], s.order = path[:len(path)-1], true, len(p.stages)
		p.stages = append(p.stages, s)
	}
	for _, s := range p.declared {
		if !done[s] && s.within == nil {
			visit(s)
		}
	}
}

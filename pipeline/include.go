package pipeline

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// This file finds the recipes that a recipe includes. Each is read once, and laid over those before it.

const includeKey = "include"

// A layer is one of the recipes that make up a plan.
type layer struct {
	*Recipe
	root *tree.Value // nil if it is not valid TOML
	// below holds the recipes that it includes, directly or not. It is nil while they are being read.
	below map[*layer]bool
}

// An includer reads a recipe and all that it includes.
type includer struct {
	*planner
	byIdentity map[string]*layer
	chain      []*layer // each includes the next
	layers     []*layer // each after those that it includes
}

// parse reads the plan's recipe with those that it includes, as one document. It returns nil if one cannot be read.
func (p *planner) parse() *tree.Value {
	own := *p.Recipe
	p.Recipe, own.Included, own.reached = &own, nil, map[string]bool{}
	in := includer{planner: p, byIdentity: map[string]*layer{}}
	in.read(&own)
	if p.faults.Count() > 0 {
		return nil
	}
	for _, l := range in.layers[:len(in.layers)-1] {
		own.Included = append(own.Included, l.Recipe)
	}
	in.checkRivals()
	root := in.layers[0].root
	for _, l := range in.layers[1:] {
		root = p.overlay(root, l.root)
	}
	return root
}

// identity is the same for all the paths of one recipe.
func (r *Recipe) identity() string {
	if r.IsBuiltIn() {
		return r.Name
	}
	return withoutLinks(r.Path())
}

func (in *includer) read(r *Recipe) *layer {
	document := &tree.Document{File: r.File, Text: r.Text}
	l := &layer{Recipe: r, root: document.Parse(&in.faults)}
	in.byIdentity[r.identity()] = l
	in.chain = append(in.chain, l)
	below := map[*layer]bool{}
	if list := l.root.Child(includeKey); list != nil {
		l.root = l.root.Without(includeKey)
		for _, included := range in.readList(r, list) {
			below[included] = true
			for deeper := range included.below {
				below[deeper] = true
			}
		}
	}
	in.chain = in.chain[:len(in.chain)-1]
	l.below, document.Layer = below, len(in.layers)
	in.layers = append(in.layers, l)
	return l
}

// maxIncluded bounds the recipes that one takes in.
const maxIncluded = 1000

func (in *includer) readList(from *Recipe, list *tree.Value) (layers []*layer) {
	if list.List == nil {
		in.faults.Add(list.Pos, `include must be a list, as in include = ["base.toml"], not %v`, list)
	}
	for _, item := range list.List {
		name, isText := item.Text()
		if !isText {
			in.faults.Add(list.Pos, "include must list the names of recipes, not %v", item)
			continue
		}
		at := list.Pos.Find(name)
		r, err := in.load(from, name)
		if err != nil {
			in.faults.Add(at, "include: %v", err)
			continue
		}
		r.includedAs, r.fixed, r.reached = name, from.fixed || isRooted(name), from.reached
		switch known := in.byIdentity[r.identity()]; {
		case known == nil && len(in.byIdentity) > maxIncluded:
			in.faults.Add(at, "a recipe may include at most %d others", maxIncluded)
		case known == nil:
			layers = append(layers, in.read(r))
		case known.below == nil:
			in.faults.Add(at, "the recipes form a cycle: %s", in.cycle(known))
		default:
			layers = append(layers, known)
		}
	}
	return layers
}

func (in *includer) cycle(start *layer) string {
	var files []string
	for _, l := range in.chain[slices.Index(in.chain, start):] {
		files = append(files, l.File)
	}
	return strings.Join(append(files, start.File), " includes ")
}

// load takes a built-in recipe's name for that recipe, whatever files there are, and any other for a path.
func (in *includer) load(from *Recipe, name string) (*Recipe, error) {
	if files := in.kinds.recipes[name]; files != nil {
		r, err := BuiltInRecipe(name, files)
		if err == nil {
			r.File, r.Dir = "built-in "+r.File, from.Dir
		}
		return r, err
	}
	named, err := from.namedFile(tree.Pos{}, name)
	in.watched[named.Path] = true
	if _, missing := os.Stat(named.Path); missing != nil && filepath.Ext(name) == "" && filepath.Base(name) == name {
		return nil, fmt.Errorf("%q is neither a file nor a built-in recipe%s", name, Suggest(name, append(recipesIn(from.Dir), slices.Sorted(maps.Keys(in.kinds.recipes))...)))
	}
	if err != nil {
		return nil, err
	}
	r, err := LoadRecipe(named.Path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", named.Path, err)
	}
	if !isRooted(name) {
		r.File = filepath.Join(filepath.Dir(from.File), name)
	}
	return r, nil
}

func recipesIn(folder string) (names []string) {
	entries, _ := os.ReadDir(folder) // it only serves advice
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".toml" {
			names = append(names, entry.Name())
		}
	}
	return names
}

// checkRivals reports a stage that two recipes define without knowing of each other. Laid one over the other, it would be neither's.
func (in *includer) checkRivals() {
	definers := map[string]*layer{}
	for _, l := range in.layers[:len(in.layers)-1] {
		for table, definingKey := range map[string]string{"stages": "kind", "loops": "next"} {
			for _, name := range l.root.Child(table).Keys() {
				keys := l.root.Child(table).Child(name)
				if keys.Child(definingKey) == nil {
					continue
				}
				if rival := definers[name]; rival != nil && !l.below[rival] {
					in.faults.Add(keys.Pos, "%s defines %q too, and neither recipe includes the other; rename one of the two, or leave out %s here to change that one", rival.File, name, definingKey)
				}
				definers[name] = l
			}
		}
	}
}

// FullText is the text of a plan's recipe, followed by that of each recipe that it includes.
func (r *Recipe) FullText() string {
	var text strings.Builder
	text.WriteString(r.Text)
	for _, included := range slices.Backward(r.Included) {
		fmt.Fprintf(&text, "\n# ---- included as %q ----\n%s", included.includedAs, included.Text)
	}
	return text.String()
}

// holding returns the recipe in which a place lies: an included one, or else r.
func (r *Recipe) holding(at tree.Pos) *Recipe {
	if layer := at.Layer(); layer < len(r.Included) {
		return r.Included[layer]
	}
	return r
}

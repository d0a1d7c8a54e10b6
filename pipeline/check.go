package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// A Check is what a [Checker] sees of one setting of its stage. A key may be dotted, as in "charts.2.x"
// for a key of the second table in a list.
type Check struct {
	recipe  *Recipe
	stage   *plannedStage
	keys    *tree.Value
	variant *variant
	faults  *tree.Faults
}

// Stage is the stage's name, for advice in a message.
func (c *Check) Stage() string { return c.stage.name }

// Fail reports a fault at a key, or at the stage if the key is "" or not set.
func (c *Check) Fail(key, format string, args ...any) {
	c.faults.Add(c.keys.Nearest(key), "%s: %s", c.stage.name, fmt.Sprintf(format, args...))
}

// IsSet reports whether the recipe sets a key. Spelling out a default must not change a result, so use it for faults alone.
func (c *Check) IsSet(key string) bool { return c.keys.Get(key) != nil }

// HasHook reports whether the stage's script exports a hook.
func (c *Check) HasHook(name string) bool { return c.variant.Script.Has(name) }

// RejectHook reports a fault if the script exports the hook, since these settings would never call it.
// The reason completes "the hook NAME would never be called: ".
func (c *Check) RejectHook(name, reason string) {
	if c.HasHook(name) {
		c.faults.AddText(cmp.Or(c.keys.Child("js"), c.keys.Child("script"), c.keys).Pos, c.variant.Script.Place(name), "%s: the hook %s would never be called: %s", c.stage.name, name, reason)
	}
}

// InputNames lists the inputs that the recipe gives the stage, sorted.
func (c *Check) InputNames() []string {
	names := make([]string, len(c.stage.links))
	for i, link := range c.stage.links {
		names[i] = link.name
	}
	return names
}

// HasInput reports whether the recipe gives the stage an input.
func (c *Check) HasInput(name string) bool { return slices.Contains(c.InputNames(), name) }

// ReadAlso lets Run read more groups of each input than the kind lists, where only some settings need them.
func (c *Check) ReadAlso(groups ...Group) { c.variant.alsoReads = groups }

// Axis gives the stage an axis with the labels 1 to count, on which [Node.Position] is a node's place.
func (c *Check) Axis(name string, count int) { c.variant.kindAxis = countedAxis{name, count} }

// Resolve returns the absolute form of a path that a key holds: relative to the recipe that sets it, or to the current folder if --set gave it.
func (c *Check) Resolve(key, path string) string {
	at := c.keys.Nearest(key)
	return c.recipe.holding(at).resolve(at, path)
}

// File declares that Run will open the file that a key names, which puts its content into the node's key.
func (c *Check) File(key, name string) {
	at := c.keys.Nearest(key)
	named, err := c.recipe.holding(at).namedFile(at, name)
	if err != nil {
		c.Fail(key, "%s: %v", key, err)
	}
	named.Key = key
	c.variant.files = append(c.variant.files, named)
}

// Fact puts something from outside the recipe, such as a program's version, into the node's key. Find is called
// at most once a run for each id, when the key is made; the name stands in the reason for a rerun.
func (c *Check) Fact(name, id string, find func(context.Context) (string, error)) {
	if c.variant.facts == nil {
		c.variant.facts = map[string]fact{}
	}
	c.variant.facts[name] = fact{id, find}
}

// Variable puts an environment variable that Run reads into the node's key. The value may be a secret, so only its hash is stored.
func (c *Check) Variable(name string) {
	digest := cache.HashOf([]byte(os.Getenv(name))).String()[:32]
	c.Fact("variable "+name, "variable "+name, func(context.Context) (string, error) { return digest, nil })
	c.variant.environment += name + "=" + digest + "\n"
}

type fact struct {
	id   string
	find func(context.Context) (string, error)
}

func (v *variant) factNames() []string { return slices.Sorted(maps.Keys(v.facts)) }

// Suggest returns advice on a name that is not among those known: the nearest, or else all of them.
// It is meant to end a sentence, as in `unknown column "x"` + Suggest("x", columns).
func Suggest(name string, known []string) string { return tree.Suggest(name, known) }

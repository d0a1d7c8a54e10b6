package pipeline

import (
	"reflect"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline/internal/settings"
)

// This file holds the keys that belong to no kind.

// freeTable is a key whose table the planner reads itself.
type freeTable struct{}

func (*freeTable) UnmarshalJSON([]byte) error  { return nil }
func (freeTable) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

// recipeKeys stand at the top of a recipe.
type recipeKeys struct {
	Include  []string  `toml:"include" doc:"Recipes to take in and change key by key: files, or the names of built-in ones."`
	Seed     int64     `toml:"seed" doc:"Where all random numbers come from."`
	Title    string    `toml:"title" doc:"A title for the results."`
	Headline []string  "toml:\"headline\" doc:\"What to print at the end of a run. Each entry is STAGE, STAGE.METRIC or, for a stage of up to 4 settings with one node each, STAGE.TABLE. The default is the last stages that have metrics.\""
	Model    string    "toml:\"model\" doc:\"A stage with a model. A run ends by printing the `predict` command for it.\""
	Slurm    Resources `toml:"slurm" doc:"What to ask Slurm for."`
	Stages   freeTable `toml:"stages" type:"table" doc:"The stages, each under its name."`
	Loops    freeTable `toml:"loops" type:"table" doc:"The loops, each under its name."`
}

// Resources are what a node asks of a cluster. They are no part of its key.
type Resources struct {
	Partition string   `toml:"partition" json:",omitempty" doc:"The partition."`
	Account   string   `toml:"account" json:",omitempty" doc:"The account to charge."`
	Time      string   `toml:"time" json:",omitempty" doc:"A job's time limit, as sbatch takes it."`
	Memory    string   `toml:"memory" json:",omitempty" doc:"A job's memory, such as 4G."`
	CPUs      int      "toml:\"cpus\" json:\",omitempty\" min:\"1\" max:\"4096\" doc:\"A job's cores, on which it runs as many nodes at once as fit; by default the stage's `cpus`.\""
	Options   []string `toml:"options" json:",omitempty" doc:"More options for sbatch, such as --gres=gpu:1."`
}

// axisKeys give a stage or a loop axes of its own.
type axisKeys struct {
	Sweep      freeTable "toml:\"sweep\" type:\"table\" doc:\"For each key, a list of values to try. In a loop, name the key as STAGE.KEY. A value may be a table of several keys with a `name`. That name also sets the swept key if it is a number or one of the key's choices.\""
	Replicates *int      "toml:\"replicates\" min:\"1\" doc:\"Repeats each node with this many random streams, along the axis `replicate`.\""
	Tune       tuneKeys  "toml:\"tune\" doc:\"Searches ranges of keys for the best setting.\""
}

// shapeKeys are the keys of every stage that say which nodes it has.
type shapeKeys struct {
	Kind   string    `toml:"kind" doc:"What the stage does."`
	Inputs freeTable "toml:\"inputs\" type:\"table\" doc:\"For each input, a stage's name, or `{ stage, where }` for some of its nodes.\""
	axisKeys
	Gather []string `toml:"gather" doc:"Axes of the inputs whose nodes are read all at once."`
}

// variantKeys are the keys of every stage that a sweep may vary.
type variantKeys struct {
	Stream string    `toml:"stream" doc:"The name of the random stream. The default is the stage's name, or data for a csv stage."`
	CPUs   int       `toml:"cpus" min:"1" max:"4096" doc:"How many cores to reserve for a node."`
	JS     string    `toml:"js" doc:"Hooks, as JavaScript."`
	Script string    `toml:"script" doc:"Hooks, as a .js or .ts file."`
	Args   freeTable `toml:"args" type:"table" doc:"Values for the hooks or the command."`
	Slurm  Resources `toml:"slurm" doc:"What to ask Slurm for, over what the recipe asks."`
}

// loopKeys are the keys of a loop.
type loopKeys struct {
	Start     string `toml:"start" required:"true" doc:"The stage outside the loop that gives its first state."`
	Next      string `toml:"next" required:"true" doc:"The stage inside the loop that gives the next state."`
	MaxRounds int    `toml:"max_rounds" min:"1" doc:"The most rounds."`
	Patience  int    `toml:"patience" min:"1" doc:"The loop ends when its state has stayed the same for this many rounds. States are compared by their model if they have one. Metrics count only if a state has nothing else."`
	Metric    string `toml:"metric" doc:"A metric of next, or STAGE.METRIC of another stage inside. The loop's result is then the best state of any round, and next may have several nodes. The best of them continues, and failed ones drop out."`
	Goal      string `toml:"goal" enum:"min,max" doc:"Whether less or more of the metric is better; needed only if its name does not tell."`
	Beam      int    `toml:"beam" min:"1" max:"1000" doc:"How many of a round's best distinct states continue. The axis beam gives their rank. If next is a single node, empty places are filled by running it with other random numbers."`
	axisKeys
	Stages freeTable `toml:"stages" type:"table" doc:"The stages of one round, each under its name."`
}

// CommonKeys returns structs, filled with their defaults, that describe the keys of a recipe, of every stage and of a loop.
func CommonKeys() (recipe, stage, loop any) {
	recipeDefaults, loopDefaults := defaultRecipeKeys, defaultLoopKeys
	return &recipeDefaults, &struct {
		shapeKeys
		variantKeys
	}{shapeKeys{axisKeys: defaultLoopKeys.axisKeys}, defaultVariantKeys}, &loopDefaults
}

var (
	defaultRecipeKeys  = recipeKeys{Seed: 1}
	defaultLoopKeys    = loopKeys{MaxRounds: 100, Patience: 1, Beam: 1, axisKeys: axisKeys{Tune: defaultTuneKeys}}
	defaultVariantKeys = variantKeys{CPUs: 1}

	shapeKeyNames = settings.Names(reflect.TypeFor[shapeKeys]())
	commonKeys    = slices.Concat(shapeKeyNames, settings.Names(reflect.TypeFor[variantKeys]()))
)

package pipeline

import (
	"context"
	"reflect"
	"slices"

	"github.com/ngpipe/ngpipe/scripting"
)

// A Stage is a pointer to a struct whose fields are the recipe keys of a kind. These tags describe a key:
//
//	toml:"learning_rate"   its name; a field without one is no key, and an embedded struct adds its keys
//	doc:"…"                one sentence for the reference
//	required:"true"
//	min:"0" max:"1"        bounds on a number, or on each of a list; above and below exclude the bound
//	enum:"tanh,relu"       the texts allowed
//	type:"fraction or path"  words for a type that reads itself as a json.Unmarshaler and json.Marshaler
//
// A method Choices(key string) []string adds to a key's enum the texts that are known only when the program runs.
//
// A field may be a bool, an integer, a float64 (always finite), a string, a struct, or a pointer to, slice of
// or string-keyed map of those. A default is always allowed, so it may lie outside the bounds to mean "not set".
//
// Run gets a fresh struct for each node. Its output must depend on nothing but the struct and the node.
// It should return ctx.Err() soon after ctx ends.
type Stage interface {
	Run(ctx context.Context, node *Node, out *Output) error
}

// A Checker is a Stage that looks for faults in its keys before anything runs, and names the files
// that it will read. Check must not change the struct.
type Checker interface {
	Check(c *Check)
}

// A Kind is a sort of stage that recipes can name.
type Kind struct {
	Name string
	Doc  string
	// Version is part of every node's key: raise it whenever the kind's output changes.
	// With 0, any change to the binary reruns the kind's nodes.
	Version int
	// New returns the kind's struct, filled with its defaults.
	New    func() Stage
	Inputs []InputSpec
	// AnyInput, if set, describes inputs of every other name. One is needed unless it is Optional.
	AnyInput *InputSpec
	// Gives lists the groups of parts that other stages can count on, besides metrics and tables.
	Gives []Group
	// Stream is the name of the random stream where a recipe gives none. With "", it is the stage's name.
	Stream string
	// Length names a key of whole numbers, such as epochs, that only says when to stop: a node with a higher value begins
	// exactly as one with a lower. It then goes on from where that ended, if Run calls [Checkpoint.Keep] and [Checkpoint.Load].
	Length string
	// PassesOn says that the kind also gives whatever its inputs give.
	PassesOn bool
	Hooks    []HookSpec
	// Library is what the stage's script can import from "ngpipe".
	Library scripting.Library
	// ReadsArgs says that Run reads the stage's `args`, which otherwise serve only its script.
	ReadsArgs bool
	// GatherAll makes the kind gather every axis of its inputs, unless the recipe lists some.
	GatherAll bool
	// GatherRepeats is GatherAll for replicates and folds alone, so that each setting keeps a node of its own.
	GatherRepeats bool
	// View makes the kind one that shows a run. It sees all of each input with its stage, times and
	// ancestors, and is redrawn when any of that or the recipe's text changes. It runs even if inputs failed.
	View bool
}

// An InputSpec describes one input of a kind.
type InputSpec struct {
	Name string
	Doc  string
	// Needs is the group that the input's stage must give, if any.
	Needs Group
	// Reads lists the other groups that Run may read. The node's key covers these and Needs, and Run sees no others.
	Reads    []Group
	Optional bool
	// Many allows any axis of the input to be gathered, and Gathers only those listed.
	Many    bool
	Gathers []string
	// MayFail lets a node run though some of these inputs failed, as long as one is left. Their results have a Failure and no parts.
	MayFail bool
	// Inherit makes the [Setup] that the input passes on the stage's own, under the keys that the recipe sets.
	// The pipeline does that before Check and Run, which need not read the input.
	Inherit bool
}

// A HookSpec describes a function that a stage's script may export.
type HookSpec struct {
	Name string
	Doc  string
	// Arg is the struct that the hook is called with; its fields have json and doc tags.
	Arg reflect.Type
	// Returns is the TypeScript type of the hook's result and of its `value`.
	// In it, Candidate is an item of the argument's `candidates`.
	Returns string
	// NoValue says that the stage has nothing to use without the hook, so that its `value` is null.
	NoValue bool
	// Declarations is TypeScript for a hook that is shown more of its inputs than others are: it
	// declares what Returns names, and the inputs' type under the kind's name followed by Input.
	Declarations string
}

// A Group names a part of an output, or several parts of one sort. Each [PartType] is a group too.
type Group string

// The groups that the pipeline itself knows.
const (
	Metrics Group = "metrics" // with the notes
	Tables  Group = "tables"
	Files   Group = "files"
	// Model is the part by which a loop tells whether its state has changed.
	Model Group = "model"
	// Settings is no part, but the [Setup] of the node that made the output.
	Settings Group = "settings"
	// Choice is a Setup that an output passes on: see [Output.Choose].
	Choice Group = "choice"
	// Times are how long the node took, and its timings. They differ each time that it runs.
	Times Group = "times"
	// Everything stands for every group but Settings and Times.
	Everything Group = "everything"
)

// input returns the description of the input of that name, or nil if the kind takes none.
func (k *Kind) input(name string) *InputSpec {
	if i := slices.IndexFunc(k.Inputs, func(spec InputSpec) bool { return spec.Name == name }); i >= 0 {
		return &k.Inputs[i]
	}
	return k.AnyInput
}

func (k *Kind) hookNames() []string {
	names := make([]string, len(k.Hooks))
	for i, hook := range k.Hooks {
		names[i] = hook.Name
	}
	return names
}

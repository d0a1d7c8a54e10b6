package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/ngpipe/ngpipe/pipeline"
)

const oneStage = "[stages.one]\nkind = 'add'\n"

var faultyRecipes = []struct{ recipe, want string }{
	{"", "1:1: the recipe has no stage"},
	{"sed = 1\n" + oneStage, `1:1: unknown key "sed"; did you mean "seed"?`},
	{"[stage.one]\nkind = 'add'", `1:1: unknown key "stage"; did you mean "stages"?`},
	{"[[stages]]\nkind = 'add'", "1:1: a list of stages or loops, written as [stages.NAME]"},
	{"[stages.one]\n  kind = 'ad'", `2:3: one: unknown kind "ad"; did you mean "add"?`},
	{"[stages.one]\ntext = 'x'", "1:1: one: the key kind is missing; choose from add, list, pick"},
	{"[stages.'../up']\nkind = 'add'", `1:1: "../up" cannot name a stage`},
	{oneStage + "Text = 'x'", `3:1: one: unknown key "Text"; did you mean "text"?`},
	{oneStage + "text = x", `3:8: expected value but found "x" instead; a text needs "quotes"`},
	{oneStage + "rate = 0,5", "a number takes a decimal point"},
	{oneStage + "text = “x”", "only straight quotes"},
	{oneStage + `path = "C:\data"`, "write a Windows path with /"},
	{oneStage + "# caf\xe9\n", "save the recipe as UTF-8"},
	{oneStage + "repeat = 1.5", "3:1: one: repeat must be a whole number, not 1.5"},
	{oneStage + "repeat = '2'", `repeat must be a whole number, not the text "2"; leave out the quotes`},
	{oneStage + "repeat = [1, 2]", "write sweep = { repeat = […] }"},
	{oneStage + "repeat = -1", "repeat must be at least 1, not -1"},
	{oneStage + "rate = nan", "rate must be a finite number"},
	{oneStage + "rate = 0", "rate must be above 0 and at most 1, not 0"},
	{oneStage + "sizes = [2, 0]", "sizes.2 must be at least 1, not 0"},
	{oneStage + "sizes = 2", "put it in [brackets]"},
	{oneStage + "mode = 'plian'", `mode cannot be "plian"; did you mean "plain"?`},
	{oneStage + "items = [{ x = 1 }, # a = b\n  { y = '=' }]", `4:5: one: unknown key "items.2.y"`},
	{oneStage + "[[stages.one.items]]\nx = 1\n[[stages.one.items]]\n", "5:1: one: the key items.2.x is missing"},
	{oneStage + "text = '''\n[a]\nb = 'c''''\n\"é\" = 1\n cpus = 0", "7:2: one: cpus must be at least 1"},
	{oneStage + "path = 'recipe.tml'", `did you mean "recipe.toml"?`},
	{oneStage + "path = '.'", "is a folder"},
	{oneStage + "args = 1", "args must be a table"},
	{oneStage + "args = { a = inf }", "args may hold only finite numbers"},
	{oneStage + "args = { a = 1 }", "nothing reads args"},
	{oneStage + "sizes = " + strings.Repeat("[", 100), "3:73: tables and lists may nest at most 64 deep"},

	{oneStage + "js = '''\nexport const score = () => 1\nexport const scoer = () => 1'''", `5:14: one: unknown hook "scoer"; did you mean "score"?`},
	{oneStage + "js = 'export const score = (=> 1'", "3:29: one: Unexpected"},
	{oneStage + "js = 'const score = () => 1'", "the script exports no hook"},
	{oneStage + "js = 'import \"./gone.js\"'", `3:14: one: Could not resolve "./gone.js"`},
	{oneStage + "script = 'gone.js'", "3:1: one: script: there is no file"},
	{oneStage + "mode = 'fail'\njs = 'export const score = () => 1'", "4:20: one: the hook score would never be called: it fails first"},
	{oneStage + "[stages.two]\nkind = 'pick'\ninputs.a = 'one'\njs = 'x'", "the kind pick has no hooks"},

	{oneStage + "inputs = 'two'", "must be a table"},
	{oneStage + "inputs = { a = 'on' }", `3:12: one: unknown stage "on"; did you mean "one"?`},
	{oneStage + "[stages.two]\nkind = 'add'\ninputs.setings = 'one'", `5:1: two: unknown input "setings" for the kind add; did you mean "settings"?`},
	{oneStage + "[stages.two]\nkind = 'add'\ninputs.settings = 'one'", "needs the settings of a winner, which the add stage one does not give"},
	{"[stages.one]\nkind = 'pick'", "the kind pick needs an input"},
	{oneStage + "inputs.a = 'two'\n[stages.two]\nkind = 'add'\ninputs.a = 'one'", "6:1: two: the inputs form a cycle: one needs two needs one"},
	{oneStage + "inputs.a = 'one'", "a cycle: one needs one"},

	{oneStage + "sweep = { rat = [1] }", `3:11: one: sweep: unknown key "rat"; did you mean "rate"?`},
	{oneStage + "sweep = { rate = 1 }", "must be a list"},
	{oneStage + "sweep = { rate = [] }", "has no value"},
	{oneStage + "sweep = { rate = [1, 1.0] }", "has 1 twice"},
	{oneStage + "sweep = { rate = [1, 2] }", "3:11: one: rate must be above 0 and at most 1, not 2"},
	{oneStage + "sweep = { kind = ['add'] }", "kind cannot be swept"},
	{oneStage + "sweep = { way = [{ rate = 1 }] }", "needs a name"},
	{oneStage + "sweep = { rate = [1], way = [{ name = 'x', rate = 1 }] }", "the axes rate and way both set rate"},
	{oneStage + "sweep = { folds = [2, 3] }", "a sweep cannot change the stage's own axis fold"},
	{oneStage + "replicates = 2_000_000_000", "its 2000000000 nodes (2000000000 replicate) bring the recipe to 2000000000, and the limit is 1000000"},
	{oneStage + "replicates = 400_000\nsweep = { repeat = [1, 2, 3] }", "its 1200000 nodes (3 repeat × 400000 replicate)"},
	{oneStage + "replicates = 5000\n[stages.two]\nkind = 'add'\ninputs.a = 'one'\ngather = ['replicate']\nreplicates = 5000", "25000000 inputs in all"},
	{oneStage + "sweep.rate = [1]\n[stages.two]\nkind = 'add'\ninputs.a = 'one'\nsweep.rate = [1]", "7:1: two: one and two each declare an axis rate"},
	{oneStage + "replicates = 2\n[stages.two]\nkind = 'add'\ninputs.a = 'one'\nreplicates = 3", "one has 2 replicates and two has 3"},
	{oneStage + "replicates = 2\n[stages.two]\nkind = 'add'\ninputs.a = 'one'\ngather = ['replicates']", `no input has the axis "replicates" to gather; did you mean "replicate"?`},
	{oneStage + "replicates = 2\n[stages.two]\nkind = 'add'\ninputs.b = 'one'\ngather = ['replicate']", "cannot gather replicate on its input b"},
	{oneStage + "replicates = 2\n[stages.two]\nkind = 'add'\ninputs.a = { stage = 'one', where = { replicate = 3 } }", "6:39: two: one: the axis replicate has no label 3; choose from 1, 2"},

	{oneStage + "[loops.go]\nstart = 'one'", "3:1: go: the key next is missing"},
	{oneStage + "[loops.go]\nstart = 'one'\nnext = 'one'", "next must be a stage of the loop"},
	{oneStage + loop + "sweep.rate = [1]", "the loop's next state must be one node, but it has one for each rate"},
	{oneStage + loop + "[stages.after]\nkind = 'add'\ninputs.a = 'step'", "step lies inside the loop go"},
	{oneStage + "inputs.a = 'go'\n" + loop, "a cycle: one needs go needs one"},
	{oneStage + "replicates = 2\n" + loop + "gather = ['replicate']", "can be gathered only outside it"},
	{oneStage + loop + "[loops.go.stages.one]\nkind = 'add'", `the name "one" is taken`},
}

const loop = "[loops.go]\nstart = 'one'\nnext = 'step'\n[loops.go.stages.step]\nkind = 'add'\ninputs.a = 'go'\n"

func TestFaultsNameTheirPlaceAndCause(t *testing.T) {
	p := newProject(t)
	for _, test := range faultyRecipes {
		if got := p.Faults(test.recipe); !strings.Contains(got, test.want) || !strings.HasPrefix(got, "recipe.toml:") {
			t.Errorf("%s\n got: %s\nwant: %s", test.recipe, got, test.want)
		}
	}
}

func TestAllFaultsAreListedOnceAndInOrder(t *testing.T) {
	got := newProject(t).Faults(oneStage+"replicates = 3\nsweep.text = ['a', 'b']\nrate = 7\ninputs.a = 'none'\n[stages.two]\nkind = 'sum'\n", "one.most=-1")
	var places []string
	for line := range strings.Lines(got) {
		place, _, _ := strings.Cut(line, ": ")
		places = append(places, place)
	}
	expect(t, places, "recipe.toml:5:1", "recipe.toml:6:1", "recipe.toml:8:1", "--set one.most=-1")
}

func TestAFaultThatHidesAnAxisIsTheOnlyOneListed(t *testing.T) {
	got := newProject(t).Faults(oneStage + "folds = 3\nrate = 7\n[stages.two]\nkind = 'add'\ninputs.a = 'one'\ngather = ['fold']")
	if !strings.Contains(got, "rate") || strings.Contains(got, "gather") {
		t.Error(got)
	}
}

func TestRecipesAsEditorsSaveThemHaveTheSameKeys(t *testing.T) {
	const recipe = oneStage + "text = '''\né\nb'''\nscript = 'hook.js'\n"
	const script = "export const score = () => `a\nb`.length\n"
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	p := newProject(t)
	p.Write("hook.js", script)
	p.Run(recipe)
	for _, save := range []func(string) string{
		crlf,
		func(text string) string { return "\ufeff" + crlf(text) },
		func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		func(text string) string {
			var wide []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + crlf(text))) {
				wide = append(wide, byte(unit), byte(unit>>8))
			}
			return string(wide)
		},
	} {
		p.Write("hook.js", save(script))
		expect(t, p.Run(save(recipe)).With(pipeline.Ran))
	}
}

// FuzzRecipe checks that any text is either planned or refused with a place.
func FuzzRecipe(f *testing.F) {
	for _, test := range faultyRecipes {
		if !strings.Contains(test.recipe, "00") {
			f.Add(test.recipe, "one.rate=1")
		}
	}
	f.Add(sweptRecipe, "one.text=a,b")
	f.Add(searchRecipe, "step.sweep.rate=[1]")
	kinds, err := pipeline.NewRegistry(testKinds(nil)...)
	if err != nil {
		f.Fatal(err)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, override string) {
		if strings.Contains(text+override, "/") {
			t.Skip("it could name a file outside the folder")
		}
		recipe := pipeline.Recipe{Name: "r", File: "r.toml", Dir: dir, Text: text}
		for _, overrides := range [][]string{nil, {override}} {
			if _, err := recipe.Plan(kinds, overrides); err != nil && !strings.HasPrefix(err.Error(), "r.toml:") && !strings.HasPrefix(err.Error(), "--set") {
				t.Errorf("no place in %v", err)
			}
		}
	})
}

func TestPathsInSetAreRelativeToTheCurrentFolder(t *testing.T) {
	p, here := newProject(t), t.TempDir()
	p.Write("x.txt", "beside")
	if err := os.WriteFile(filepath.Join(here, "x.txt"), []byte("here"), 0o666); err != nil {
		t.Fatal(err)
	}
	t.Chdir(here)
	expect(t, models(t, p.Run(oneStage+"path = 'x.txt'"), "one"), "beside")
	expect(t, models(t, p.Run(oneStage, "one.path=x.txt"), "one"), "here")
}

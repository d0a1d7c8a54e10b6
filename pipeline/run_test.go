package pipeline_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
)

const secondStage = "[stages.two]\nkind = 'add'\ninputs.a = 'one'\n"

func TestSpellingChangesNoKey(t *testing.T) {
	p := newProject(t)
	p.Write("x.txt", "x")
	p.Run(oneStage + "path = 'x.txt'\nrate = 1\nargs = { a = 1, b = 2 }\njs = 'export const score = () => 1'\n" + secondStage)
	moved := filepath.Join(t.TempDir(), "a b'c")
	if err := os.Rename(p.Dir, moved); err != nil {
		t.Fatal(err)
	}
	p.Dir, p.Jobs = moved, 1
	expect(t, p.Run("seed = 1 # as by default\n"+secondStage+"cpus = 2\nslurm.time = '5'\n"+oneStage+`
js = """
// Always the same.
export const score = () =>   1.0;
"""
args.b = 2.0
args.a = 1
rate = 1e0
repeat = 1
sizes = []
stream = "one"
path = "x.txt"`).With(pipeline.Ran))
}

func TestAnEditToAHookOrItsImportRerunsItsStage(t *testing.T) {
	const recipe = oneStage + "script = 'hook.js'\n" + secondStage
	p := newProject(t)
	p.Write("hook.js", "import { k } from './lib/k.js'\nexport const score = () => k")
	p.Write("lib/k.js", "export const k = 1")
	p.Run(recipe)
	p.Write("lib/k.js", "// The same.\nexport const k = 1")
	expect(t, p.Run(recipe).With(pipeline.Ran))
	p.Write("lib/k.js", "export const k = 2")
	run := p.Run(recipe)
	// The model is the same bytes, so nothing after it runs.
	if expect(t, run.With(pipeline.Ran), "one"); run.Metrics("one")["score"] != 2 {
		t.Error("the old hook ran")
	}
}

func TestAHookRerunsForWhatItReadOfItsInputs(t *testing.T) {
	for hook, want := range map[string][2]int{
		"() => 1":                                {1, 1},
		"({ inputs }) => inputs.a.metrics.score": {1, 2},
		"({ inputs }) => inputs.a.settings.sizes.length": {2, 2},
		// No word in the script's text decides.
		`(call) => call[["in", "puts"].join("")].a[["set", "tings"].join("")].sizes.length`:            {2, 2},
		"({ inputs }) => { let n = 0; for (const key in inputs.a) n += !!inputs.a[key]; return n }":    {2, 2},
		`({ inputs, value }) => { console.log("settings"); return value < 9 ? 1 : inputs.a.settings }`: {1, 1},
	} {
		p, recipe := newProject(t), oneStage+secondStage+"js = 'export const score = "+hook+"'"
		p.Run(recipe)
		got := [2]int{p.Run(recipe, "one.sizes=3").Count(pipeline.Ran), p.Run(recipe, "one.rate=1").Count(pipeline.Ran)}
		if got != want {
			t.Errorf("with %s, another setting and another metric reran %v nodes, want %v", hook, got, want)
		}
	}
}

func TestRenamingOrRenestingArgsChangesTheKey(t *testing.T) {
	p := newProject(t)
	for _, args := range []string{"{ a = 1 }", "{ b = 1 }", "{ a = '1' }", "{ a = [1] }", "{ a = { b = 1 } }", "{ 'a.b' = 1 }", "{ a = {}, b = 1 }"} {
		expect(t, p.Run(oneStage+"js = 'export const score = () => 1'\nargs = "+args).With(pipeline.Ran), "one")
	}
}

func TestAnEditThatKeepsSizeAndTimeIsNoticed(t *testing.T) {
	p := newProject(t)
	for i, text := range []string{"aaa", "bbb", "ccc", "ddd"} {
		p.Write("x.txt", text)
		if err := os.Chtimes(filepath.Join(p.Dir, "x.txt"), time.Time{}, time.Unix(1e9, 0)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Duration(i%2) * 30 * time.Millisecond) // so that the stamp is remembered
		expect(t, models(t, p.Run(oneStage+"path = 'x.txt'"), "one"), text)
	}
}

func TestAFileEditedDuringARunIsNotRecordedAsUsed(t *testing.T) {
	const recipe = oneStage + "path = 'x.txt'"
	var p *pipelinetest.Project
	edits := []string{"new"}
	p = pipelinetest.New(t, testKinds(func() {
		if len(edits) > 0 {
			p.Write("x.txt", edits[0])
			edits = edits[1:]
		}
	})...)
	p.Write("x.txt", "old")
	expect(t, models(t, p.Run(recipe), "one"), "new")
	p.Write("x.txt", "old")
	expect(t, models(t, p.Run(recipe), "one"), "old")

	edits = strings.Fields("a b c d e f")
	p.Write("x.txt", "restless")
	if failures := p.Try(t.Context(), recipe).Failures(); failures != "one: x.txt changed while it was being read" {
		t.Error(failures)
	}
}

func TestAFailureStopsOnlyWhatDependsOnIt(t *testing.T) {
	const recipe = oneStage + "sweep.mode = ['fail', 'plain', 'panic']\n" + secondStage +
		"[stages.seen]\nkind = 'list'\ninputs.runs = { stage = 'two', where = { mode = ['plain', 'fail'] } }"
	p := newProject(t)
	run := p.Try(t.Context(), recipe)
	expect(t, run.With(pipeline.Failed), "one mode=fail", "one mode=panic")
	expect(t, run.With(pipeline.Blocked), "two mode=fail", "two mode=panic")
	expect(t, models(t, run, "seen"), "two mode=plain; two mode=fail needs one mode=fail, which failed")
	if run.Steps[0].Log != "last words" || !strings.Contains(run.Failures(), "told to panic") {
		t.Errorf("the log is %q, and the failures are %s", run.Steps[0].Log, run.Failures())
	}
	expect(t, p.Try(t.Context(), recipe).With(pipeline.Failed), "one mode=fail", "one mode=panic")
}

func TestAViewIsRedrawnWhenTheRecipesTextChanges(t *testing.T) {
	const recipe = oneStage + "[stages.seen]\nkind = 'list'\ninputs.runs = 'one'\n"
	p := newProject(t)
	p.Run(recipe)
	expect(t, p.Run(recipe).With(pipeline.Ran))
	expect(t, p.Run(recipe+"# A remark.").With(pipeline.Ran), "seen")
}

func TestNodesWithOneKeyRunOnce(t *testing.T) {
	runs := 0
	p := pipelinetest.New(t, testKinds(func() { runs++ })...)
	p.Write("x.txt", "x")
	run := p.Run(oneStage + "path = 'x.txt'\nsweep.way = [{ name = 'a' }, { name = 'b' }]")
	if expect(t, run.With(pipeline.Ran), "one way=a", "one way=b"); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
}

func TestSilentDamageToEveryBlobIsMendedInOneRun(t *testing.T) {
	const recipe = oneStage + "text = 'x'\nrepeat = 5000\n" + secondStage + "text = 'y'\n[stages.three]\nkind = 'add'\ninputs.a = 'two'\n"
	p := newProject(t)
	p.Run(recipe + "most = 1")
	filepath.Walk(filepath.Join(p.Dir, pipeline.DefaultCache, "blobs"), func(path string, info fs.FileInfo, _ error) error {
		if !info.IsDir() {
			os.WriteFile(path, make([]byte, info.Size()), 0o666)
			os.Chtimes(path, time.Time{}, info.ModTime())
		}
		return nil
	})
	run := p.Run(recipe)
	expect(t, run.With(pipeline.Ran), "one", "two", "three")
	expect(t, models(t, run, "three"), strings.Repeat("x", 5000)+"y")
}

func TestAnInterruptKeepsWhatHasFinished(t *testing.T) {
	const recipe = oneStage + secondStage + "path = 'x.txt'\n[stages.three]\nkind = 'add'\ninputs.a = 'two'"
	ctx, cancel := context.WithCancel(t.Context())
	p := pipelinetest.New(t, testKinds(cancel)...)
	p.Write("x.txt", "x")
	expect(t, p.Try(ctx, recipe).With(pipeline.Blocked), "three")
	expect(t, p.Run(recipe).With(pipeline.Ran), "three")
}

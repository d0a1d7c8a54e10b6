package pipeline_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages"
)

// The property test is seeded and short unless -rapid.seed and -rapid.checks say otherwise.
func TestMain(m *testing.M) {
	flag.Set("rapid.seed", "1")
	flag.Set("rapid.checks", "20")
	flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

var undeclared = []string{"notes", "where", "data/a", "data/b", "bin/tool", "first/tool", "bin/helper"}

// An experiment is a recipe with its hooks and data, as a set of choices that edits make anew.
type experiment struct {
	stages  int
	choices map[string]string
	traces  bool // this system can follow what a command reads
}

// options lists what each piece of an experiment can be. In a stage's pieces, # is its number and @ an earlier stage's.
var options = map[string][]string{
	"top":      {"", "seed = 2", "# A comment.", "seed = 1"},
	"x.txt":    {"aa", "ab", strings.Repeat("long ", 1000)},
	"lib.js":   {"export const k = 1", "export const k = 2", "export const k = 1 // the same"},
	"hook.js":  {"import { k } from './lib.js'\nexport const score = ({ args }) => k + (args.k ?? 0)", "export const score = () => Math.random()"},
	"data.csv": {"x,y\n1,2\n2,4\n3,7\n4,8\n5,9\n", "x,y\n1,2\n2,4\n3,6\n4,8\n5,9\n", "x;y\r\n1;2\r\n2;4\r\n3;7\r\n4;8\r\n5;9\r\n"},
	"fit":      {"epochs = 2", "epochs = 3", "epochs = 2\nreplicates = 2", "epochs = 2\njs = 'export const learningRate = ({ epoch }) => 0.1 / epoch'"},
	"loop":     {"", "max_rounds = 2", "patience = 2", "sweep.step.text = ['p', 'q']"},
	"step":     {"most = 3", "most = 1", "most = 3\nscript = 'hook.js'"},

	"search": {
		"trials = 7", "trials = 9", "trials = 9\nparallel = 3", "trials = 8\nsampler = 'quasi'", "trials = 7\nranges.mode = ['plain', 'fail']",
		"trials = 7\njs = 'export const propose = ({ trials }) => ({ rate: trials.at(-1)?.value > 0.5 ? 0.2 : 0.9 })'",
	},
	"judge":  {"inputs.tuned.metrics.score", "inputs.tuned.metrics.score > 0.6 ? NaN : Math.random()"},
	"pruned": {"trials = 5", "trials = 5\nprune = true", "trials = 6\nprune = true"},

	// The command declares none of these. An empty one is not there.
	"command":    {`cat "$PROJECT/notes"`, "tool", `ls "$PROJECT/data"`, `cat "$PROJECT/data/a" || tool`, `(cd "$PROJECT/data" && cat *) | sort`, `cat "$(cat "$PROJECT/where")"`},
	"notes":      {"one", "two", ""},
	"where":      {"../../../notes", "../../../data/a", "../../../data/b"},
	"data/a":     {"a", "b", ""},
	"data/b":     {"", "b", "c"},
	"bin/tool":   {"#!/bin/sh\necho 1", "#!/bin/sh\necho 2", "#!/usr/bin/env helper"},
	"first/tool": {"", "", "#!/bin/sh\ncat \"$PROJECT/data/b\""},
	"bin/helper": {"#!/bin/sh\necho 3", "#!/bin/sh\ncat \"$PROJECT/notes\""},

	"#text":   {"", "text = 'a'", "text = 'b'", "path = 'x.txt'", "text = 'b'\nmost = 1", "mode = 'plain'"},
	"#inputs": {"inputs.a = 's@'", "inputs.b = 's@'", "inputs = { a = 's@', b = 's0' }", ""},
	"#axes": {
		"", "", "replicates = 2", "sweep.w# = [{ name = 1, repeat = 1 }, { name = 2, repeat = 2 }]",
		"sweep.w# = [{ name = 2, repeat = 2 }, { name = 3, repeat = 1 }, { name = 1, repeat = 1 }]",
	},
	"#hook": {
		"", "script = 'hook.js'", "script = 'hook.js'\nargs.k = 1", "rate = 1", "stream = 'shared'",
		"js = 'export const score = ({ inputs }) => inputs.a?.metrics.score ?? 0'",
		"js = 'export const score = ({ inputs }) => inputs.a?.settings.most ?? 0'",
		"js = 'export const score = ({ inputs }) => inputs.a?.metrics.draw < 0.5 ? NaN : 1'",
	},
}

func (e *experiment) pieces() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		for stage := range e.stages {
			if name[0] == '#' && (stage > 0 || name != "#inputs") {
				names = append(names, fmt.Sprint(stage, name))
			}
		}
		if name[0] != '#' {
			names = append(names, name)
		}
	}
	return names
}

func (e *experiment) choose(t *rapid.T, piece string) {
	var stage int
	name := piece
	fmt.Sscanf(piece, "%d%s", &stage, &name)
	earlier := rapid.IntRange(0, max(stage-1, 0)).Draw(t, "earlier")
	choice := rapid.SampledFrom(options[name]).Draw(t, piece)
	if e.choices[piece] = choice; name[0] == '#' {
		e.choices[piece] = strings.NewReplacer("#", fmt.Sprint(stage), "@", fmt.Sprint(earlier)).Replace(choice)
	}
}

// write saves the experiment's files, and returns its recipe.
func (e *experiment) write(p *pipelinetest.Project) string {
	for _, file := range []string{"x.txt", "lib.js", "hook.js", "data.csv"} {
		if there, _ := os.ReadFile(filepath.Join(p.Dir, file)); string(there) != e.choices[file] {
			p.Write(file, e.choices[file])
		}
	}
	lines := []string{e.choices["top"], e.writeCommand(p)}
	for stage := range e.stages {
		lines = append(lines, fmt.Sprintf("[stages.s%d]\nkind = 'add'", stage))
		for _, name := range []string{"#text", "#inputs", "#axes", "#hook"} {
			lines = append(lines, e.choices[fmt.Sprint(stage, name)])
		}
	}
	last := fmt.Sprint("'s", e.stages-1, "'")
	return strings.Join(append(lines,
		"[loops.go]\nnext = 'step'\nstart = 's0'", e.choices["loop"], "[loops.go.stages.step]\nkind = 'add'\ninputs.a = 'go'\ntext = 'z'", e.choices["step"],
		"[stages.winner]\nkind = 'pick'\ninputs.runs = "+last, "[stages.again]\nkind = 'add'\ninputs = { settings = 'winner', a = 'go' }",
		"[stages.data]\nkind = 'csv'\npath = 'data.csv'\ntarget = 'y'",
		"[stages.fit]\nkind = 'train'\ninputs.data = 'data'\nhidden = [2]\noptimizer = 'ogl'", e.choices["fit"],
		"[stages.tuned]\nkind = 'add'\ninputs.a = 's0'\n[stages.tuned.tune]\nmetric = 'judge.score'\ngoal = 'max'\nranges.rate = { min = 0.1, max = 1.0 }", e.choices["search"],
		"[stages.judge]\nkind = 'add'\ninputs.tuned = 'tuned'\njs = 'export const score = ({ inputs }) => "+e.choices["judge"]+"'",
		"[stages.chosen]\nkind = 'pick'\ninputs.runs = 'judge'",
		"[stages.pruned]\nkind = 'train'\ninputs.data = 'data'\nhidden = [2]\noptimizer = 'ogl'\nepochs = 9",
		"[stages.pruned.tune]\nmetric = 'sse'\nranges.learning_rate = { min = 0.001, max = 0.1, log = true }", e.choices["pruned"],
		"[stages.sum]\nkind = 'js'\ninputs = { fit = 'fit', again = 'again' }",
		"js = 'export const run = ({ inputs }) => ({ metrics: { sum: inputs.fit.metrics.sse + inputs.again.metrics.score } })'",
	), "\n")
}

// writeCommand saves what the command reads, and returns its stage and one that follows it.
func (e *experiment) writeCommand(p *pipelinetest.Project) string {
	if !e.traces {
		return ""
	}
	for _, file := range undeclared {
		path := filepath.Join(p.Dir, file)
		if there, _ := os.ReadFile(path); string(there) != e.choices[file] {
			p.Write(file, e.choices[file])
			os.Chmod(path, 0o777)
		}
		if e.choices[file] == "" {
			os.Remove(path)
		}
	}
	return fmt.Sprintf("[stages.command]\nkind = 'command'\nrun = ['sh', '-c', '''export PROJECT=\"$PWD/../../..\"; PATH=$PROJECT/first:$PROJECT/bin:$PATH\n(%s) > out/x; true''']\n", e.choices["command"]) +
		"[stages.follower]\nkind = 'command'\ninputs.command = 'command'\nrun = ['cp', 'inputs/command/x', 'out']"
}

// contents gives each node's output, or what became of it if it has none.
func contents(run *pipelinetest.Run) map[string]string {
	found := map[string]string{}
	for _, step := range run.Selected() {
		if found[step.String()] = string(step.Status); step.HasOutput() {
			found[step.String()] = step.Digest().String()
		}
	}
	return found
}

func TestIncrementalRunsEqualFreshOnesAndStatusForetellsThem(t *testing.T) {
	kinds := append(testKinds(func() {}), stages.Kinds()...)
	const probe = "stages.probe = { kind = 'command', run = ['grep', 'TracerPid:.[1-9]', '/proc/self/status'] }"
	traces := runtime.GOOS == "linux" && pipelinetest.New(t, kinds...).Try(t.Context(), probe).Failures() == ""
	rapid.Check(t, func(rt *rapid.T) {
		p, e := pipelinetest.New(t, kinds...), &experiment{stages: rapid.IntRange(1, 4).Draw(rt, "stages"), choices: map[string]string{}, traces: traces}
		edited := e.pieces()
		for range 5 {
			for _, piece := range edited {
				e.choose(rt, piece)
			}
			edited = rapid.SliceOfN(rapid.SampledFrom(e.pieces()), 1, 2).Draw(rt, "edits")
			edited = append(edited, rapid.SliceOfN(rapid.SampledFrom(undeclared), 0, 3).Draw(rt, "undeclared edits")...)
			recipe, foretold := e.write(p), map[string]pipeline.Status{}
			for _, step := range p.Inspect(recipe).Steps {
				foretold[step.String()] = step.Status
			}
			p.Jobs = rapid.IntRange(1, 4).Draw(rt, "jobs")
			run := p.Try(t.Context(), recipe)
			for _, step := range run.Steps {
				worked := step.Status == pipeline.Ran || step.Status == pipeline.Failed
				if said := foretold[step.String()]; said == pipeline.Cached && step.Status != said || said == pipeline.Stale && !worked {
					rt.Fatalf("%v was called %s and ended as %s in\n%s", step, said, step.Status, recipe)
				}
			}
			empty := pipelinetest.New(t, kinds...)
			if got, want := contents(run), contents(empty.Try(t.Context(), e.write(empty))); !maps.Equal(got, want) {
				rt.Fatalf("the incremental run gave\n%v\nand a fresh one\n%v\nfor\n%s", got, want, recipe)
			}
		}
	})
}

package pipeline_test

import (
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
)

func TestSetKeepsTheRecipesTypeWhereverItStands(t *testing.T) {
	kinds := testKinds(nil)
	kinds[0].ReadsArgs = true // as for a command, which tells 1.0 from 1
	p := pipelinetest.New(t, kinds...)
	for _, test := range []struct{ keys, set, want string }{
		{`args.v = "2.0"`, "one.sweep.args.v=3.10,3.20", `{"v":"3.10"} {"v":"3.20"}`},
		{`args.v = "2.0"`, "one.sweep.args.v=[3.10, 3.20]", `{"v":"3.10"} {"v":"3.20"}`},
		{`sweep.args.v = ["2.0"]`, "one.sweep.args.v=3.10", `{"v":"3.10"}`},
		{`sweep."args.v" = ["2.0"]`, "one.args.v=3.10", `{"v":"3.10"}`},
		{`sweep.args.v = ["3.10", "3.20"]`, "one.args.v=3.10", `{"v":"3.10"}`},
		{`sweep.way = [{ name = "a", args.v = "2.0" }]`, "one.args.v=3.10", `{"v":"3.10"}`},
		{`args.v = ["2.0"]`, "one.args.v=3.10,true", `{"v":["3.10","true"]}`},
		{`args.v = 0.5`, "one.args.v=1", `{"v":1.0}`},
		{`args.v = 0.5`, "one.sweep.args.v=1,2", `{"v":1.0} {"v":2.0}`},
		{`args.v = 0.5`, "one.sweep={ args.v = [1] }", `{"v":1.0}`},
		{`args.v = 0.5`, "one.args={ v = 1, w = 1 }", `{"v":1.0,"w":1}`},
		{`args.v = [[0, 0.5]]`, "one.args.v=[[1], [2]]", `{"v":[[1.0],[2.0]]}`},
		{`sweep.args.v = [0, 0.5]`, "one.args.v=1", `{"v":1.0}`},
		{`args.v = 5`, "one.args.v=1e3", `{"v":1000}`},
		{`args.v = 5`, "one.args.v=2.5", `{"v":2.5}`},
		{`args.v = [1, "a"]`, "one.args.v=b,2", `{"v":["b",2]}`},
	} {
		var got []string
		for _, result := range p.Run(oneStage+test.keys, test.set).Results("one") {
			got = append(got, string(result.Setup().Args))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s with %s gave %s, want %s", test.keys, test.set, got, test.want)
		}
	}
	run := p.Run(oneStage+loop+"most = 0\nargs.v = '2.0'", "go.sweep.step.args.v=3.10")
	expect(t, run.With(pipeline.Ran)[1:2], "step step.args.v=3.10 round=1")
}

func TestANumberInASetTableDoesNotReplaceAText(t *testing.T) {
	faults := newProject(t).Faults(oneStage+"js = 'export const score = () => 1'\nargs.v = '2.0'", "one.args={ v = 3.10 }")
	if !strings.Contains(faults, "give it TOML's quotes") {
		t.Error(faults)
	}
}

func TestAKeyIsAValueOrATableButNotBoth(t *testing.T) {
	p := newProject(t)
	const stage = oneStage + "js = 'export const score = () => 1'\n"
	for _, keys := range []string{
		"args.rate.start = 1\nargs.rate = 0.5",
		"args.rate.start = 1\nargs.'rate' = [0.5]",
		"args.rate = [0.5]\nargs.rate.start = 1",
		"args.rate = [0.5]\n[stages.one.args.rate.start]",
		"args = { rate.start = 1,\nrate = 0.5 }",
		"args = { rate.start = 1 }\nargs.rate = 0.5",
		"args.list = [{ rate.start = 1,\nrate = 0.5 }]",
		"[stages.one.args.rate.start]\n[stages.one.args]\nrate = 0.5",
	} {
		got := p.Faults(stage + keys)
		if !strings.HasPrefix(got, "recipe.toml:5:") && !strings.HasPrefix(got, "recipe.toml:6:") || !strings.Contains(got, "rate") {
			t.Errorf("%s\ngave %s", keys, got)
		}
	}
	p.Run(stage + "args.list = [{ rate.start = 1 }, { rate = 0.5 }]\n[[stages.one.args.more]]\nrate.start = 1\n[[stages.one.args.more]]\nrate = 0.5")
}

//go:build unix

package custom_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
)

func shellStage(name, script string) string {
	return "[stages." + name + "]\nkind = 'command'\nrun = ['sh', '-c', '''" + script + "''']\n"
}

func fileOf(t *testing.T, r *pipeline.Result, name string) string {
	t.Helper()
	var text strings.Builder
	if err := r.CopyFile(&text, name); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func writeProgram(t *testing.T, p *pipelinetest.Project, name, script string) {
	p.Write(name, "#!/bin/sh\n"+script)
	if err := os.Chmod(filepath.Join(p.Dir, name), 0o777); err != nil {
		t.Fatal(err)
	}
}

func TestACommandsFolderHoldsWhatItDeclares(t *testing.T) {
	p := newProject(t)
	p.Jobs = 1
	p.Write("lib/deep/a.txt", "a")
	p.Write("undeclared.txt", "")
	t.Setenv("SECRET", "x")
	run := p.Run(jsStage("data", "", lineData) + lineFit +
		shellStage("litter", "mkdir -p a/b out/c && touch a/b/x out/c/$NGPIPE_SEED && chmod 500 a/b") + "replicates = 2\n" +
		shellStage("look", `find . -type f -o -empty | sort | sed 's|c/.*|c/SEED|' | tr '\n' ' ' >&2; cat args.json >&2; echo " $SECRET$MODE" >&2`) +
		"files = ['lib']\nargs.k = 1\nenv.MODE = 'on'\ninputs = { data = 'data', fit = 'fit', all = 'litter' }\ngather = ['replicate']")
	want := "./args.json ./inputs/all/replicate=1/c/SEED ./inputs/all/replicate=2/c/SEED " +
		"./inputs/data/dataset.json ./inputs/data/metrics.json ./inputs/data/test.csv ./inputs/data/train.csv " +
		"./inputs/fit/curve.csv ./inputs/fit/metrics.json ./inputs/fit/model.json ./lib/deep/a.txt ./out {\"k\":1} on\n"
	if got, _ := run.Result("look").Log(); got != want {
		t.Errorf(" got: %s\nwant: %s", got, want)
	}
	if litter := run.Results("litter"); slices.Equal(litter[0].FileNames(), litter[1].FileNames()) {
		t.Error("two replicates had one seed")
	}
}

func TestACommandGivesMetricsTablesAndData(t *testing.T) {
	run := newProject(t).Run(shellStage("make", `echo '{"a": 1.5, "ok": true, "by": "me", "in": {"b": 2}, "list": []}' > out/metrics.json
		(echo x,y; for i in 1 2 3 4 5 6; do echo $i,1$i; done) > out/line.csv`) +
		"[stages.data]\nkind = 'csv'\ninputs.files = 'make'\npath = 'line.csv'\ntarget = 'y'\nvalidation = 0\n" + lineFit)
	expectMetrics(t, run.Metrics("make"), map[string]float64{"a": 1.5, "ok": 1, "in.b": 2})
	if table := run.Table("make", "line"); table.Len() != 6 || table[1].Numbers[5] != 16 || run.Metrics("fit")["sse"] > 1e-6 {
		t.Error(table, run.Metrics("fit"))
	}
}

func TestACommandsKeyCoversItsProgramFilesVersionAndVariables(t *testing.T) {
	const recipe = "[stages.one]\nkind = 'command'\nrun = ['bin/tool']\nfiles = ['data']\nversion = ['cat', 'version.txt']\npass_env = ['LEVEL']"
	p := newProject(t)
	p.Write("data/a", "1")
	p.Write("version.txt", "1")
	writeProgram(t, p, "bin/tool", "echo one > out/x")
	for i, edit := range []func(){
		func() {},
		func() { writeProgram(t, p, "bin/tool", "cat data/* > out/x; echo $LEVEL >> out/x") },
		func() { p.Write("data/a", "2") },
		func() { p.Write("data/b", "3") },
		func() { p.Write("version.txt", "2") },
		func() { t.Setenv("LEVEL", "4") },
	} {
		edit()
		if p.Run(recipe).Count(pipeline.Ran) != 1 || p.Run(recipe).Count(pipeline.Ran) != 0 {
			t.Errorf("edit %d did not rerun the node just once", i)
		}
	}
	if got := fileOf(t, p.Run(recipe).Result("one"), "x"); got != "234\n" {
		t.Errorf("the output is %q", got)
	}
}

func TestACommandRunsAProgramFromItsFilesOrInputs(t *testing.T) {
	p := newProject(t)
	writeProgram(t, p, "build.sh", `printf '#!/bin/sh\necho built > out/x' > out/tool; chmod +x out/tool`)
	run := p.Run("[stages.build]\nkind = 'command'\nrun = ['./build.sh']\nfiles = ['build.sh']\n" +
		"[stages.use]\nkind = 'command'\nrun = ['inputs/b/tool']\ninputs.b = 'build'")
	if got := fileOf(t, run.Result("use"), "x"); got != "built\n" {
		t.Errorf("the output is %q", got)
	}
}

func TestAScriptCannotReadUndeclaredFilesBesideIt(t *testing.T) {
	const recipe = "[stages.one]\nkind = 'command'\nrun = ['./tool']\n"
	p := newProject(t)
	p.Write("lib.sh", "echo 1 > out/x")
	writeProgram(t, p, "tool", `. "$(dirname "$0")/lib.sh"`)
	if p.Try(t.Context(), recipe).Failures() == "" {
		t.Error("the undeclared file was read")
	}
	p.Run(recipe + "files = ['lib.sh']")
	for _, want := range []string{"2\n", "3\n"} {
		p.Write("lib.sh", "echo "+want[:1]+" > out/x")
		if got := fileOf(t, p.Run(recipe, "one.run=sh,"+filepath.Join(p.Dir, "lib.sh")).Result("one"), "x"); got != want {
			t.Errorf("a script named by its absolute path gave %q, want %q", got, want)
		}
	}
}

func TestACommandsFaults(t *testing.T) {
	p := newProject(t)
	p.Write("beside.txt", "")
	for script, want := range map[string]string{
		"exit 3":                               "sh: exit status 3",
		"cat beside.txt":                       "is a file missing from `files`?",
		`echo '{"a": NaN}' > out/metrics.json`: `out/metrics.json: it must be one JSON object of finite numbers, such as {"error": 0.1}: it has "a": NaN`,
		"mkfifo out/pipe":                      "out/pipe: only plain files, folders",
	} {
		if got := p.Try(t.Context(), shellStage("one", script)).Failures(); !strings.Contains(got, want) {
			t.Errorf("%s\n got: %s\nwant: %s", script, got, want)
		}
	}
	for keys, want := range map[string]string{
		"run = []":                        "run needs a program",
		"run = ['sh -c true']":            "give each argument as an item of its own",
		"run = ['beside.txt']":            "write ./beside.txt",
		"run = ['sh']\nfiles = ['.']":     "would collide",
		"run = ['sh']\nfiles = ['x.txt']": "there is no file",
	} {
		if got := p.Faults("[stages.one]\nkind = 'command'\n" + keys); !strings.Contains(got, want) {
			t.Errorf("%s\n got: %s\nwant: %s", keys, got, want)
		}
	}
}

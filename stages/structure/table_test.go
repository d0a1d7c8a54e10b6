package structure

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dop251/goja"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// writeTaught writes a table whose targets follow from two units on year, mass and site. The other six columns are idle.
func writeTaught(p *pipelinetest.Project, rows int, targets ...string) []string {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	text.WriteString("year,mass,site,a,b,c,d,e,f," + strings.Join(targets, ",") + "\n")
	for row := range rows {
		year, mass, site := random.NormFloat64(), random.NormFloat64(), random.IntN(3)
		fmt.Fprintf(&text, "%.3f,%.4g,%s", 2000+3*year, 1e-3*mass, []string{"north", "south", "west"}[site])
		for range 6 {
			fmt.Fprintf(&text, ",%.3f", random.NormFloat64())
		}
		u, v := math.Tanh(2*year-mass), math.Tanh(mass+2*flag(site == 1)-1)
		noisy := func(x float64) float64 { return x + 0.2*random.NormFloat64() }
		values := map[string]any{
			"size": 50 + 10*noisy(u+v), "gap": noisy(u - v), "big": noisy(u+v) > 0,
			"sort": fmt.Sprint("k", flag(noisy(u) > 0)+2*flag(noisy(v) > 0)),
		}
		if row == 7 {
			values["size"] = 999999
		}
		for _, target := range targets {
			fmt.Fprint(&text, ",", values[target])
		}
		text.WriteString("\n")
	}
	p.Write("taught.csv", text.String())
	return []string{"data.kind=csv", "data.path=" + p.Dir + "/taught.csv", "data.test=0", `data.target=["` + strings.Join(targets, `","`) + `"]`}
}

func texts(table pipeline.Table, name string) []string {
	c, _ := table.Column(name)
	return c.Texts
}

func TestSearchFindsTheTrueInputsOfAnyTarget(t *testing.T) {
	for _, targets := range [][]string{{"size"}, {"size", "gap"}, {"big"}, {"sort"}} {
		t.Run(strings.Join(targets, "+"), func(t *testing.T) {
			p := newProject(t)
			run := p.Run(builtIn(t, "search"), with(writeTaught(p, 2500, targets...), "data.replicates=2", "grow.sample=1500")...)
			expect(t, "the columns chosen", texts(run.Table("stability", "inputs"), "column"), []string{"mass", "site", "year"})
			expect(t, "by how many", column(run.Table("stability", "inputs"), "searches"), []float64{2, 2, 2})
			expectNear(t, "units", run.Metrics("search", "replicate=1")["units"], 3, 1)
			expectFormulasPredict(t, run)
		})
	}
}

// asJavaScript turns the names in formulas into those of variables.
var asJavaScript = func() func(string) string {
	indicator, class := regexp.MustCompile(`\[(\w+)=(\w+)\]`), regexp.MustCompile(`(?:P|odds)\(\w+=(\w+)\)`)
	return func(text string) string {
		return strings.ReplaceAll(class.ReplaceAllString(indicator.ReplaceAllString(text, `($1=="$2")`), "p_$1"), "'", "_")
	}
}()

// expectFormulasPredict works a search's formulas out for some raw rows, beside its model as that is exported.
func expectFormulasPredict(t *testing.T, run *pipelinetest.Run) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	stored, err := parts.Model.Get(run.Result("search", "replicate=1"))
	check(err)
	var exported bytes.Buffer
	check(stored.WriteJSON(&exported))
	m, err := model.ReadJSON(&exported)
	check(err)
	formulas := run.Table("search", "formulas", "replicate=1")
	program := "var { sqrt, exp, max } = Math, sigmoid = a => 1 / (1 + exp(-a)), soft = (d, r) => d / sqrt(1 + (d / r) ** 2);"
	for i, name := range texts(formulas, "name") {
		if name != "soft(d, r)" && name != "P(class)" {
			program += asJavaScript("var " + name + " = " + texts(formulas, "formula")[i] + ";")
		}
	}
	d, err := parts.GetDataset(run.Result("data", "replicate=1"))
	check(err)
	rows := d.Train.Sample(20)
	predicted, err := m.Predictor().Predict(rows.Columns(), 1)
	check(err)
	for row := range rows.Len() {
		vm := goja.New()
		for _, c := range rows.Inputs {
			check(vm.Set(c.Name, cell(c, row)))
		}
		value := func(expression string) float64 {
			result, err := vm.RunString(program + expression)
			check(err)
			return result.ToFloat()
		}
		switch classes := m.Encoding.Classes(); len(classes) {
		case 0:
			for i, f := range m.Encoding.Targets {
				expectNear(t, f.Name, value(f.Name), predicted.Targets[i].Numbers[row], 0.01*f.Spread)
			}
		case 2:
			expectNear(t, "the second class", value("p_"+classes[1]), predicted.Probabilities[1].Numbers[row], 0.01)
		default:
			expectNear(t, "the first class", value("p_k0 / (p_k0 + p_k1 + p_k2 + p_k3)"), predicted.Probabilities[0].Numbers[row], 0.01)
		}
	}
}

func cell(c data.Column, row int) any {
	if c.Categorical {
		return c.Text(row)
	}
	return c.Numbers[row]
}

func TestHooksGovernTheLinksToOutputsToo(t *testing.T) {
	p := newProject(t)
	run := p.Run(builtIn(t, "search"), with(writeTaught(p, 1500, "size", "gap"), "grow.max_units=3",
		`grow.js=export const allow = ({candidate: c}) => c.move !== "connect" || c.input !== "mass" && c.output !== "gap"`)...)
	from, to := texts(run.Table("search", "network"), "from"), texts(run.Table("search", "network"), "to")
	toGap := len(slices.DeleteFunc(to, func(name string) bool { return name != "gap" }))
	if slices.Contains(from, "mass") || toGap > 2 || run.Metrics("search")["units"] > 3 { // the first unit and the bias start with a link
		t.Errorf("the network is %v", run.Table("search", "formulas"))
	}
}

func TestAnAnnealedSearchGivesItsBestModel(t *testing.T) {
	run := newProject(t).Run(builtIn(t, "search"), "search.metric=ebic", "search.max_rounds=6", "search.patience=6", "grow.starts=0",
		"grow.js=export const select = ({candidates, round}) => candidates.at(round < 5 ? 0 : -1)", "check.js=export const accept = () => true")
	var values []float64
	for _, result := range run.Results("check") {
		metrics, _ := result.Metrics()
		values = append(values, metrics["ebic"])
	}
	if got := run.Metrics("search")["ebic"]; got != slices.Min(values) || got == values[len(values)-1] {
		t.Errorf("the rounds had %v, and the loop gave %v", values, got)
	}
}

// An interruption ends a run once its stage has looked at the context so many times.
type interruption struct {
	context.Context
	looks  int
	cancel context.CancelFunc
}

func (i *interruption) Err() error {
	i.looks--
	if i.looks == 0 {
		i.cancel()
	}
	return i.Context.Err()
}

type interruptedEM struct {
	em
	cancel context.CancelFunc
}

func (e *interruptedEM) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	return e.em.Run(&interruption{ctx, 7, e.cancel}, node, out)
}

func TestResumingAFitChangesNoBit(t *testing.T) {
	var cancel context.CancelFunc
	kind := Kinds()[2]
	kind.Name, kind.New = "interrupted", func() pipeline.Stage { return &interruptedEM{em{Method: auto}, cancel} }
	p := newProject(t, kind)
	recipe, _, _ := strings.Cut(round, "[stages.grow]")
	for _, keys := range [][]string{
		with(writeTaught(p, 1500, "sort"), "start.connections=full", "start.hidden=2"),
		{"fit.js=let heat = 3; export const temperature = () => Math.max(1, heat *= 0.8 + Math.random() / 5)"},
	} {
		keys = with(keys, "fit.restarts=2", "fit.iterations=12")
		want, tries := p.Run(recipe, keys...), 0
		var got *pipelinetest.Run
		for ended := false; !ended && tries < 20; tries++ {
			var ctx context.Context
			ctx, cancel = context.WithCancel(t.Context())
			got = p.Try(ctx, recipe, with(keys, "fit.kind=interrupted")...)
			ended = ctx.Err() == nil
			cancel()
		}
		if tries < 3 || tries == 20 {
			t.Fatalf("the fits took %d tries: %s", tries, got.Failures())
		}
		expect(t, "the model", perceptronOf(t, got.Result("fit")), perceptronOf(t, want.Result("fit")))
		expect(t, "the iterations", got.Table("fit", "iterations"), want.Table("fit", "iterations"))
	}
}

// oneRule holds the hooks of two stages. It fails if the columns that it is shown differ from those of the networks.
const oneRule = `
const same = (shown, input) => {
  const used = new Set(input.tables.network.filter(e => e.layer === 1 && e.from !== "(bias)").map(e => e.from.split("=")[0]));
  if (shown.length !== used.size || !shown.every(name => used.has(name))) throw new Error(shown + " is not " + [...used]);
  return true;
};
export const allow = ({ columns, inputs }) => same(columns, inputs.model);
export function select({ candidates, columns, inputs, memory }) {
  same(columns, inputs.model);
  memory.promised = [...candidates[0].columns];
  return candidates[0];
}
export const accept = ({ value, current, proposed, inputs, memory }) =>
  same(current.columns, inputs.current) && same(proposed.columns, inputs.proposed) && same(memory.promised, inputs.proposed) && value;
`

func TestOneScriptServesTwoStagesAndIsShownTheColumns(t *testing.T) {
	p := newProject(t)
	p.Write("rule.js", oneRule)
	rules := `search.sweep.rule=[{name = "own", grow.script = "RULE", check.script = "RULE"}, {name = "blind", grow.js = "export const allow = ({candidate}) => candidate.input !== 'mass'"}]`
	run := p.Run(builtIn(t, "search"), with(writeTaught(p, 600, "size"), "data.replicates=2", strings.ReplaceAll(rules, "RULE", p.Dir+"/rule.js"))...)
	for rule, usesMass := range map[string]bool{"rule=own": true, "rule=blind": false} {
		expect(t, "searches of "+rule, run.Metrics("stability", rule)["searches"], 2)
		expect(t, "mass under "+rule, slices.Contains(texts(run.Table("stability", "inputs", rule), "column"), "mass"), usesMass)
	}
	first := []string{"rule=own", "replicate=1", "round=1"}
	brought := strings.Split(texts(run.Table("grow", "candidates", first...), "new_columns")[0], ", ")
	expect(t, "the first round's new columns", float64(len(brought)), run.Metrics("refit", first...)["inputs"])
	metrics := run.Metrics("search", "rule=own", "replicate=1")
	expect(t, "the criterion in use", metrics["criterion"], metrics["ebic"])
}

func TestASharedScriptMayExportNoIdleHook(t *testing.T) {
	p := newProject(t)
	p.Write("both.js", "export const select = () => null\nexport const accept = () => true")
	p.Write("slip.js", "export const select = () => null\nexport const accept = () => true\nexport const criterio = () => 1")
	for keys, want := range map[string][]string{
		`grow.script = "both.js"`:                           {`grow: unknown hook "accept"; choose from allow, select, or give the script to the stage check too`},
		`grow.script = "slip.js", check.script = "slip.js"`: {`grow: unknown hook "criterio"; did you mean "criterion"?`, `check: unknown hook "criterio"`},
		`grow.script = "both.js", check.script = "both.js", refit.script = "both.js"`: {
			`refit: unknown hook "accept"; the script has no hook for this stage`, `refit: unknown hook "select"`,
		},
	} {
		sweep := fmt.Sprintf("max_rounds = 50\nsweep.rule = [{ name = 'a', %s }, { name = 'b', %[1]s }]", keys)
		faults := p.Faults(strings.Replace(builtIn(t, "search"), "max_rounds = 50", sweep, 1))
		expect(t, "the lines of "+faults, strings.Count(faults, "\n")+1, len(want))
		for _, fault := range want {
			expect(t, fault+" in "+faults, strings.Contains(faults, fault), true)
		}
	}
}

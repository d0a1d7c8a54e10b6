package train

import (
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/recipes"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const plainStep = "export const step = ({ layers, rate }) => layers.map((l) => l.gradient.scale(-rate));"

// script gives the keys of a scripted method.
func script(js string) string { return "optimizer = 'script'\njs = '''\n" + js + "'''\n" }

// rule gives those of a rule of the recipe optimizers.
func rule(t testing.TB, name string) string {
	js, err := fs.ReadFile(recipes.Files("optimizers"), name+".js")
	if err != nil {
		t.Fatal(err)
	}
	return script(string(js))
}

func flatWeights(t *testing.T, run *pipelinetest.Run) []float64 {
	t.Helper()
	return slices.Concat(slices.Concat(weightsOf(t, run.Result("fit"))...)...)
}

func TestScriptedMethodsEqualTheBuiltInOnes(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 900, classRow)
	// SNGL once more, with only products in place of rowNorms and of repeated columns.
	const byProducts = `import { eye, zeros } from "ngpipe";
export const step = ({ layers, rate, damping, rows }) => layers.map(({ gradient, inputs, deltas }) => {
  const sizes = inputs.mul(inputs).dot(zeros(inputs.cols, deltas.cols).add(1));
  return deltas.mul(sizes).t().dot(deltas).div(rows - 1).add(eye(deltas.cols).mul(damping)).solve(gradient).scale(-rate) })`
	const byRows = "export const step = ({ layers, rate }) => layers.map((l) => l.deltas.t().dot(l.inputs).scale(-rate))"
	for _, c := range []struct{ method, script, keys string }{
		{"ogl", script(plainStep), "prior = 0.1"},
		{"ogl", script(plainStep), "prior = 0.1\nbatch = 10"},
		{"ogl", script(byRows), "output_bias = false"},
		{"ogl", script(byRows), "batch = 300"},
		{"sngl", rule(t, "sngl"), "prior = 0.1"},
		{"sngl", rule(t, "sngl"), "prior = 0.1\nmomentum = 0.5\nbatch = 270"},
		{"sngl", script(byProducts), "prior = 0.01\ndamping = 0.1"},
	} {
		for _, task := range []string{recipe(noisyLDPC, paperNet), recipe(table, "hidden = [20, 15]")} {
			task += "learning_rate = 0.0005\nepochs = 10\n" + c.keys + "\n"
			want, got := flatWeights(t, p.Run(task+"optimizer = '"+c.method+"'")), flatWeights(t, p.Run(task+c.script))
			if gap := floats.Distance(got, want, math.Inf(1)); !(gap < 1e-12) {
				t.Errorf("%s%s\ndiffers from %s by %g", task, c.script, c.method, gap)
			}
		}
	}
}

func TestAScriptClaimsNoFigureForItsMemory(t *testing.T) {
	metrics, err := newProject(t).Run(recipe(noisyLDPC, paperNet) + "epochs = 2\n" + script(plainStep)).Result("fit").Metrics()
	if _, claimed := metrics["optimizer_bytes"]; claimed || err != nil || metrics["epochs"] != 2 {
		t.Error(metrics, err)
	}
}

// A plainRule gives a step's change of weights, with gonum.
type plainRule func(g *mat.Dense, step int) *mat.Dense

func times(factors ...mat.Matrix) *mat.Dense {
	var m mat.Dense
	m.Product(factors...)
	return &m
}

func each(like mat.Matrix, f func(i, j int) float64) *mat.Dense {
	m := mat.DenseCopyOf(like)
	m.Apply(func(i, j int, _ float64) float64 { return f(i, j) }, m)
	return m
}

// plainMuon applies the iteration's polynomial to the singular values themselves.
func plainMuon() plainRule {
	velocity := mat.NewDense(3, 3, nil)
	return func(g *mat.Dense, _ int) *mat.Dense {
		velocity = each(g, func(i, j int) float64 { return 0.9*velocity.At(i, j) + g.At(i, j) })
		ahead := each(g, func(i, j int) float64 { return 0.9*velocity.At(i, j) + g.At(i, j) })
		var svd mat.SVD
		var u, v mat.Dense
		svd.Factorize(ahead, mat.SVDThin)
		svd.UTo(&u)
		svd.VTo(&v)
		values := svd.Values(nil)
		floats.Scale(1/(floats.Norm(values, 2)+1e-7), values)
		for i := range 5 * len(values) {
			s := values[i/5]
			values[i/5] = 3.4445*s - 4.775*math.Pow(s, 3) + 2.0315*math.Pow(s, 5)
		}
		return times(&u, mat.NewDiagDense(3, values), v.T())
	}
}

// plainSOAP takes its bases from singular vectors, whose order and signs must not matter.
func plainSOAP() plainRule {
	zero := mat.NewDense(3, 3, nil)
	left, right, first, second := zero, zero, zero, zero
	var u, v mat.Dense
	blend := func(mean, x *mat.Dense, beta float64) *mat.Dense {
		return each(x, func(i, j int) float64 { return beta*mean.At(i, j) + (1-beta)*x.At(i, j) })
	}
	return func(g *mat.Dense, step int) *mat.Dense {
		left, right = blend(left, times(g, g.T()), 0.95), blend(right, times(g.T(), g), 0.95)
		if step%10 == 1 {
			var svd mat.SVD
			svd.Factorize(left, mat.SVDFull)
			svd.UTo(&u)
			svd.Factorize(right, mat.SVDFull)
			svd.UTo(&v)
		}
		turned := times(u.T(), g, &v)
		turned.MulElem(turned, turned)
		first, second = blend(first, g, 0.9), blend(second, turned, 0.95)
		mean, t := times(u.T(), first, &v), float64(step)
		return times(&u, each(g, func(i, j int) float64 {
			return mean.At(i, j) / (1 - math.Pow(0.9, t)) / (math.Sqrt(second.At(i, j)) + 1e-8) * math.Sqrt(1-math.Pow(0.95, t))
		}), v.T())
	}
}

// The network is one linear layer, whose gradient is (W·X − Y)·Xᵀ.
func TestMuonAndSOAPEqualIndependentReferences(t *testing.T) {
	p := newProject(t)
	var inputs, targets []float64
	writeTable(p, "table.csv", "a,b,y,z,w", 20, func(a, b, noise float64) string {
		inputs, targets = append(inputs, a, b, 1), append(targets, a*b+1, noise, a-noise)
		return fmt.Sprintf("%v,%v,%v,%v,%v", a, b, a*b+1, noise, a-noise)
	})
	x, y := mat.NewDense(20, 3, inputs), mat.NewDense(20, 3, targets)
	// SOAP's first step divides rounding errors by its ε, off the diagonal.
	for name, c := range map[string]struct {
		next      plainRule
		tolerance float64
	}{"muon": {plainMuon(), 1e-12}, "soap": {plainSOAP(), 1e-7}} {
		weights := mat.NewDense(3, 3, []float64{0.5, -0.2, 0.1, 0.3, 0.9, -0.4, -0.7, 0.2, 0.6})
		for step := 1; step <= 25; step++ {
			misses := times(x, weights.T())
			misses.Sub(misses, y)
			change := c.next(times(misses.T(), x), step)
			weights = each(weights, func(i, j int) float64 { return weights.At(i, j) - 0.01*change.At(i, j) })
		}
		got := flatWeights(t, p.Run(recipe("kind = 'csv'\npath = 'table.csv'\ntarget = ['y', 'z', 'w']\nvalidation = 0\nscale = false", rule(t, name)+
			"weights = [[[0.5, -0.2, 0.1], [0.3, 0.9, -0.4], [-0.7, 0.2, 0.6]]]\nlearning_rate = 0.01\nmomentum = 0.9\nepochs = 25")))
		if gap := floats.Distance(got, weights.RawMatrix().Data, math.Inf(1)); !(gap < c.tolerance) {
			t.Errorf("%s differs from its reference by %g", name, gap)
		}
	}
}

// A large batch's matrices are computed late, from memory that the next step uses again.
func TestAMatrixThatIsKeptStaysTheSame(t *testing.T) {
	p := newProject(t)
	writeTable(p, "table.csv", "a,b,y", 600, smoothRow)
	const rest = `
  if (keep.late?.sub(keep.early).norm() > 0) throw new Error("it has changed");
  [keep.late, keep.early] = [deltas.scale(2), matrix(deltas.scale(2).toArray())];
  return gradient.scale(-rate) })`
	for _, start := range []string{
		"export const step = ({ layers, rate }) => layers.map(({ gradient, deltas, state: keep }) => {",
		"const kept = [{}, {}]; export const step = ({ layers, rate }) => layers.map(({ gradient, deltas }, i) => { const keep = kept[i];",
	} {
		if got := p.Try(t.Context(), recipe(table, "hidden = [3]\nepochs = 4\n"+script(`import { matrix } from "ngpipe";`+start+rest))).Failures(); got != "" {
			t.Error(got)
		}
	}
}

func TestFaultsOfAStepNameTheirLine(t *testing.T) {
	p := newProject(t)
	for body, want := range map[string]string{
		"l.gradient.add(l.inputs)":                ":14:18: step: TypeError: add: the shapes 10 × 6 and 32 × 6 do not fit",
		"l.gradient.dot(l.gradient)":              ":14:18: step: TypeError: dot: the shapes 10 × 6 and 10 × 6",
		"l.gradient.sqrt()":                       ":14:19: step: TypeError: sqrt: the result holds NaN",
		"l.gradient.scale(l.rate)":                "scale: it needs a finite number, and got undefined",
		"l.gradient * 2":                          "operators do not work on a matrix",
		"l.gradient.t()":                          ":13:14: step: returned a matrix of 6 × 10 for layer 1, whose weights are 10 × 6",
		"l.gradient.abs().div(0)":                 ":13:14: step: returned a matrix that holds +Inf for layer 1 in step 1",
		"{ l.gradient }":                          "for layer 1 it returned undefined (is a `return` missing?)",
		"l.gradient.toArray()":                    "for layer 1 it returned an array, and must return a matrix",
		"l.gradient).slice(1":                     "a list of 1, but the network has 2 layers",
		"(l.state.l ??= l).gradient.scale(0)":     "only in the call that was given the layer",
		"zeros(1e5, 1e5)":                         "passes the limit",
		"zeros(l.weights.rows).solve(l.gradient)": "singular",
	} {
		js := "import { zeros } from 'ngpipe';\nexport const step = ({ layers }) => layers.map((l) =>\n  " + body + ")"
		if got := p.Try(t.Context(), recipe(ldpc, paperNet+script(js))).Failures(); !strings.Contains(got, want) {
			t.Errorf("%s\nfails with %q, want %q", body, got, want)
		}
	}
	for keys, want := range map[string]string{
		"optimizer = 'script'":     "needs the hook step",
		"js = '" + plainStep + "'": `it needs optimizer = "script"`,
		script(`import { eyes } from "ngpipe"; export const step = () => eyes(1)`): `No matching export in "ngpipe:ngpipe" for import "eyes"`,
	} {
		if got := p.Faults(recipe(ldpc, keys)); !strings.Contains(got, want) {
			t.Errorf("%s\nis refused with %q, want %q", keys, got, want)
		}
	}
}

// BenchmarkStep gives the time of an epoch, its measurement included, as the curve's clock has it.
func BenchmarkStep(b *testing.B) {
	for _, task := range []struct {
		name, recipe string
		epochs       int
	}{
		{"ldpc", recipe(noisyLDPC, paperNet+"learning_rate = 0.001\n"), 20_000},
		{"96x96", recipe("kind = 'mackey_glass'\nrows = 4000\nlags = 8\ntest = 0", "hidden = [96, 96]\nlearning_rate = 1e-6\n"), 200},
	} {
		for _, method := range [][2]string{
			{"ogl", "optimizer = 'ogl'\n"}, {"script-ogl", script(plainStep)},
			{"sngl", "optimizer = 'sngl'\nprior = 0.001\n"}, {"script-sngl", rule(b, "sngl") + "prior = 0.001\n"},
			{"script-muon", rule(b, "muon") + "momentum = 0.9\n"}, {"script-soap", rule(b, "soap") + "momentum = 0.9\n"},
		} {
			b.Run(task.name+"/"+method[0], func(b *testing.B) {
				p, seconds := pipelinetest.New(b, slices.Concat(Kinds(), dataset.Kinds())...), 0.0
				p.Force = true
				for b.Loop() {
					times, _ := p.Run(task.recipe+method[1], fmt.Sprint("fit.epochs=", task.epochs)).Result("fit").Timing("curve")
					seconds += times[task.epochs-1]
				}
				b.ReportMetric(1e6*seconds/float64(b.N*task.epochs), "µs/epoch")
			})
		}
	}
}

package scripting

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// asInNode holds expressions with what Node gives for them, as a text.
var asInNode = [][2]string{
	{"[8 ** (1 / 3), 27 ** (1 / 3), 1000 ** (1 / 3), 10 ** 308, 2 ** -1074, (-2) ** -3]", "2,3,9.999999999999998,1e+308,5e-324,-0.125"},
	{"(() => { const root = 8 ** (1 / 3); return root })()", "2"},
	{"[Math.exp(1) === Math.E, Math.log(Math.E), Math.log10(1000), Math.log10(1e-7), Math.log2(2 ** 29), Math.log(1000) / Math.LN10]", "true,1,3,-7,29,2.9999999999999996"},
	{"[Math.sin(Math.PI), Math.cos(Math.PI / 2), Math.tan(Math.PI / 4), Math.cos(Math.PI), Math.sin(1e9)]", "1.2246467991473532e-16,6.123233995736766e-17,0.9999999999999999,-1,0.5458434494486996"},
	{"[1 ** NaN, 1 ** Infinity, NaN ** 0, (-8) ** (1 / 3), 0 ** -1, (-0) ** -3, 2 ** 1e308, 0.5 ** 1e308, (-1) ** 1e308]", "NaN,NaN,1,NaN,Infinity,-Infinity,Infinity,0,1"},
	{"[Math.exp(710), Math.exp(-746), Math.log(0), Math.log(-1), Math.tanh(700), 1 / Math.sinh(-0), Math.cosh(710) < Infinity, Math.sin(Infinity)]", "Infinity,0,-Infinity,NaN,1,-Infinity,true,NaN"},
	{"(() => { function f() {} const g = () => {}; return [f.name, g.name, (function inner() {}).name, (class Box {}).name, (() => { function f() {} return f.name })()] })()", "f,g,inner,Box,f"},
	{"(() => { const a = { m: new Map([[1, [2]]]), t: new Float64Array([3]), d: new Date(5) }; a.a = a; const b = structuredClone(a); a.t[0] = a.m.get(1)[0] = 0; return [b.a === b, b.m.get(1), b.t, +b.d] })()", "true,2,3,5"},
	{"(() => { try { structuredClone({ f() {} }) } catch (e) { return e.name } })()", "DataCloneError"},
	{"[1234567.891, 0.0005, -1234.5, 1e21, NaN, -Infinity, 0].map((x) => x.toLocaleString()).join(' ')", "1,234,567.891 0.001 -1,234.5 1,000,000,000,000,000,000,000 NaN -∞ 0"},
	{"[1.005, 2.5, 1234].map((x) => x.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2 })).join(' ')", "1.01 2.50 1,234.00"},
	{"[0.1235, 12, 0.07].map((x) => x.toLocaleString(undefined, { style: 'percent', maximumFractionDigits: 1 })).join(' ')", "12.4% 1,200% 7%"},
	{"[123456, 0.00012345].map((x) => x.toLocaleString('en', { maximumSignificantDigits: 3, useGrouping: false })).join(' ')", "123000 0.000123"},
	{"(1234567.5).toLocaleString('de-DE') + ' ' + [1000, 2].toLocaleString()", "1.234.567,5 1,000,2"},
	{"(() => { const { area, ...rest } = { side: 3, get area() { return this.side ** 2 } }; return JSON.stringify({ ...rest, area }) })()", `{"side":3,"area":9}`},
	{"JSON.stringify({ b: 1, ...null, ...'x', ...{ get a() { return this.b }, b: 2 } })", `{"0":"x","b":2,"a":2}`},
	{"new Date(Date.UTC(2020, 0, 2, 15, 4)).toLocaleDateString()", "1/2/2020"},
	{`[globalThis["Ma" + "th"].exp(1) === Math.E, typeof globalThis["con" + "sole"].assert, Object.keys(Math).length]`, "true,function,0"},
}

// evaluate gives the value of an expression as a text, and what it printed.
func evaluate(t *testing.T, expression string) (text, log string) {
	t.Helper()
	var printed strings.Builder
	hook := start(t, t.Context(), Source{Name: "hook.js", Text: "export const f = ({ args }) => String(" + expression + ")"}, &printed).Hook("f")
	err := hook.Call(epochArg{}, nil, func(v Value) error {
		text, _ = v.Text()
		return nil
	})
	if err != nil {
		t.Errorf("%s: %v", expression, err)
	}
	return text, printed.String()
}

func inNode(t *testing.T, expression string) string {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("this needs Node.js")
	}
	node := exec.Command("node", "-")
	node.Stdin, node.Env = strings.NewReader("process.stdout.write(String("+expression+"))"), append(os.Environ(), "TZ=UTC", "LC_ALL=en_US.UTF-8")
	out, err := node.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestScriptsGiveWhatNodeGives(t *testing.T) {
	var expressions, wanted []string
	for _, test := range asInNode {
		if got, _ := evaluate(t, test[0]); got != test[1] {
			t.Errorf("%s\n got: %s\nwant: %s", test[0], got, test[1])
		}
		expressions, wanted = append(expressions, test[0]), append(wanted, test[1])
	}
	t.Run("in Node itself", func(t *testing.T) {
		for i, got := range strings.Split(inNode(t, "["+strings.Join(expressions, ",")+`].join("\n")`), "\n") {
			if got != wanted[i] {
				t.Errorf("%s\n got: %s\nwant: %s", expressions[i], got, wanted[i])
			}
		}
	})
}

func TestMathIsWithinNodesOwnError(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	xs := make([]float64, 500)
	for i := range xs {
		xs[i] = (2*random.Float64() - 1) * math.Pow(700, 3*random.Float64()-2)
	}
	list, _ := json.Marshal(xs)
	calls := []string{"1.7 ** x", "Math.abs(x) ** 0.37", "x ** 7", "(1 + x / 1e6) ** -1e5"}
	for _, f := range mathFunctions {
		calls = append(calls, "Math."+f.name+"(x)")
	}
	expression := fmt.Sprintf("%s.flatMap((x) => [%s])", list, strings.Join(calls, ","))
	ours, _ := evaluate(t, expression)
	theirs := strings.Split(inNode(t, expression), ",")
	for i, text := range strings.Split(ours, ",") {
		var got, want float64
		fmt.Sscan(text, &got)
		fmt.Sscan(theirs[i], &want)
		if apart := int64(math.Float64bits(got) - math.Float64bits(want)); apart < -2 || apart > 2 {
			t.Errorf("%s at %v is %s, and %s in Node", calls[i%len(calls)], xs[i/len(calls)], text, theirs[i])
		}
	}
}

func TestConsoleAndClonesOfArguments(t *testing.T) {
	got, log := evaluate(t, `(console.assert(true, "no"), console.assert(0, "%s is %i%%", "x", 2.5, [1]), console.assert(), console.time(), console.count(), console.count(),
		JSON.stringify(Object.assign(structuredClone(args), { tau: 3 })))`)
	if got != `{"a":null,"b":[1],"tau":3}` || log != "Assertion failed: x is 2% [1]\nAssertion failed\ndefault: 1\ndefault: 2\n" {
		t.Errorf("got %s, and the log %q", got, log)
	}
}

func TestFunctionsKeepTheirNamesAcrossImports(t *testing.T) {
	source := Source{Name: "hook.js", Dir: t.TempDir(), Text: "import { score as other } from './other.js'\nfunction score() {}\nexport const f = () => score.name + other.name == 'scorescore'"}
	if err := os.WriteFile(filepath.Join(source.Dir, "other.js"), []byte("export function score() {}"), 0o666); err != nil {
		t.Fatal(err)
	}
	if kept, err := start(t, t.Context(), source, nil).Hook("f").Bool(epochArg{}, false); !kept || err != nil {
		t.Error(kept, err)
	}
}

func BenchmarkStart(b *testing.B) {
	bundle, _ := Build(Source{Name: "hook.js", Text: "export const f = () => Math.random()"}, nil)
	for b.Loop() {
		r, _ := Start(b.Context(), bundle, Options{Rand: rand.New(rand.NewPCG(1, 2))})
		r.Close()
	}
}

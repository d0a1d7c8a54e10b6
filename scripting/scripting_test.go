package scripting

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type epochArg struct {
	Epoch  int       `json:"epoch"`
	Error  float64   `json:"error"`
	Losses []float64 `json:"losses"`
}

func start(t testing.TB, ctx context.Context, source Source, log *strings.Builder) *Runtime {
	t.Helper()
	bundle, err := Build(source, func(path string) (string, error) {
		text, err := os.ReadFile(path)
		return string(text), err
	})
	if err != nil {
		t.Fatal(err)
	}
	shared := map[string]any{"args": json.RawMessage(`{"tau": 2, "b": [1], "a": null}`)}
	r, err := Start(ctx, bundle, Options{Rand: rand.New(rand.NewPCG(1, 2)), Log: log, Shared: shared, Memory: 32 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func rate(t *testing.T, text string) (float64, error) {
	r := start(t, t.Context(), Source{Name: "hook.js", Text: text}, &strings.Builder{})
	r.SetTimeLimit(100 * time.Millisecond)
	return r.Hook("rate").Number(epochArg{Epoch: 4, Error: math.NaN(), Losses: []float64{3, 1}}, 0.5, NonNegative)
}

func TestHookSeesItsArgument(t *testing.T) {
	for text, want := range map[string]float64{
		"({ epoch, args, value }) => value + args.tau / epoch":                   1,
		"({ error }) => error === null ? 1 : 0":                                  1,
		"({ losses }) => Math.min(...losses) + losses.map((x) => x * 2)[0]":      7,
		"({ losses }) => [...losses].sort()[0] + Array.isArray(losses)":          2,
		"({ args }) => +(Object.keys(args).join() === 'a,b,tau')":                1,
		`({ args }) => +(JSON.stringify(args) === '{"a":null,"b":[1],"tau":2}')`: 1,
		"() => Date.now()":                        0,
		"({ args }) => args.missing?.x ?? 2 ** 3": 8,
		"() => +(typeof require + typeof fetch + typeof process).includes('u')": 1,
	} {
		if got, err := rate(t, "export const rate = "+text); err != nil || got != want {
			t.Errorf("%s gave %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestFaultsNameTheirPlaceAndCause(t *testing.T) {
	for body, want := range map[string]string{
		"throw new Error('boom')":         "hook.js:3:9: rate: Error: boom",
		"return missing + 1":              "hook.js:3:10: rate: ReferenceError: missing is not defined",
		"1 / call.epoch":                  "hook.js:2:17: rate: returned undefined (is a `return` missing?)",
		"return NaN":                      "hook.js:2:17: rate: returned NaN, and must return a finite number, 0 or more",
		"return -1":                       "returned -1, and must",
		"return '1'":                      `returned the text "1"`,
		"return Promise.resolve(1)":       "cannot be async",
		"for (;;) call.epoch":             "passed the time limit of 100ms",
		"return rate(call)":               "is the recursion endless?",
		"call.losses.sort()":              "read-only",
		"call.args.tau = 1":               "read-only",
		"return new Float64Array(2e7)[0]": "more than 32 MiB of memory",
	} {
		_, err := rate(t, "// a comment\nexport function rate(call) {\n  "+body+"\n}")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "hook.js:") {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}

func TestRunawayMemoryIsStopped(t *testing.T) {
	r := start(t, t.Context(), Source{Name: "hook.js", Text: "const kept = []\nexport function rate() { for (;;) kept.push(new Float64Array(1e4)) }"}, nil)
	if _, err := r.Hook("rate").Number(epochArg{}, 0, Finite); err == nil || !strings.Contains(err.Error(), "MiB of memory") {
		t.Error(err)
	}
}

func TestCancellingInterruptsACall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := start(t, ctx, Source{Name: "hook.js", Text: "export function rate() { for (;;); }"}, nil)
	cancel()
	if _, err := r.Hook("rate").Number(epochArg{}, 0, Finite); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestImportsAndTypeScript(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b'c")
	if err := os.MkdirAll(filepath.Join(dir, "my lib"), 0o777); err != nil {
		t.Fatal(err)
	}
	build := func(library string) (*Runtime, *Bundle) {
		if err := os.WriteFile(filepath.Join(dir, "my lib", "half.ts"), []byte(library), 0o666); err != nil {
			t.Fatal(err)
		}
		r := start(t, t.Context(), Source{
			Name: "hooks/rate.ts", Dir: dir,
			Text: "import { half } from './my lib/half'\nexport const rate = (call: { epoch: number }): number => half(call.epoch)",
		}, nil)
		return r, r.bundle
	}
	r, plain := build("export const half = (x: number) => x / 2")
	if got, err := r.Hook("rate").Number(epochArg{Epoch: 3}, 0, Finite); got != 1.5 || err != nil {
		t.Error(got, err)
	}
	if _, commented := build("/** Halves. */\r\nexport const half = (x: number): number =>\r\n   x / 2;"); commented.Code != plain.Code {
		t.Errorf("a comment changed the code from %s to %s", plain.Code, commented.Code)
	}
	r, _ = build("export function half(x: number) {\n  throw new RangeError('odd')\n}")
	if _, err := r.Hook("rate").Number(epochArg{}, 0, Finite); err == nil || !strings.HasPrefix(err.Error(), filepath.FromSlash("hooks/my lib/half.ts:2:")) {
		t.Error(err)
	}
}

func TestInlineScriptsKeepTheRecipesPositions(t *testing.T) {
	_, err := Build(Source{Name: "r.toml", Text: "export const a = 1\nexport const b = (", Line: 10, Column: 7}, nil)
	if err == nil || !strings.HasPrefix(err.Error(), "r.toml:11:19: ") {
		t.Error(err)
	}
}

func TestStateRandomnessAndLog(t *testing.T) {
	const text = "let sum = 0\nexport function rate() { console.log('sum', { sum }, [NaN, undefined, 'a'], new Map([[1, 2]])); return sum += Math.random() }"
	var log strings.Builder
	hook, random := start(t, t.Context(), Source{Name: "hook.js", Text: text}, &log).Hook("rate"), rand.New(rand.NewPCG(1, 2))
	for want := 0.0; want < 2; {
		want += random.Float64()
		if got, err := hook.Number(epochArg{}, 0, Finite); got != want || err != nil {
			t.Fatal(got, err, want)
		}
	}
	if !strings.HasPrefix(log.String(), `sum {"sum":0} [NaN,undefined,"a"] [[1,2]]`) {
		t.Errorf("the log is %q", log.String())
	}
}

func TestMathAgreesWithGos(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for text, reference := range map[string]func(float64) float64{
		"Math.exp(x)": math.Exp, "Math.tanh(x)": math.Tanh, "Math.sinh(x)": math.Sinh, "Math.cosh(x)": math.Cosh,
		"1.7 ** x":                   func(x float64) float64 { return math.Pow(1.7, x) },
		"Math.pow(-2, Math.ceil(x))": func(x float64) float64 { return math.Pow(-2, math.Ceil(x)) },
		"Number(3n ** 4n) * x ** 0":  func(float64) float64 { return 81 },
	} {
		hook := start(t, t.Context(), Source{Name: "hook.js", Text: "export const f = ({ value: x }) => " + text}, nil).Hook("f")
		for range 300 {
			x := (2*random.Float64() - 1) * math.Pow(700, 2*random.Float64()-1)
			if got, err := hook.Number(epochArg{}, x, Finite); err != nil || math.Abs(got/reference(x)-1) > 1e-15*(2+math.Abs(x)) {
				t.Fatalf("%s at %v is %v (%v), not %v", text, x, got, err, reference(x))
			}
		}
	}
}

func TestPick(t *testing.T) {
	arg := struct {
		Candidates []epochArg `json:"candidates"`
	}{[]epochArg{{Epoch: 5}, {Epoch: 9}, {Epoch: 7}}}
	for text, want := range map[string]int{
		"({ candidates }) => candidates.sort((a, b) => b.epoch - a.epoch)[0]": 1,
		"({ value }) => value": 2,
		"() => null":           -1,
		"({ candidates }) => ({ ...candidates[0] })": -2,
		"({ candidates }) => candidates[3]":          -2,
	} {
		got, err := start(t, t.Context(), Source{Name: "hook.js", Text: "export const select = " + text}, nil).Hook("select").Pick(arg, "candidates", 2)
		if err != nil {
			got = -2
		}
		if got != want {
			t.Errorf("%s picked %d (%v), want %d", text, got, err, want)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	hook := start(b, b.Context(), Source{Name: "hook.js", Text: "export const rate = ({ epoch, args }) => Math.min(0.2, args.tau / epoch)"}, nil).Hook("rate")
	for b.Loop() {
		hook.Number(epochArg{Epoch: 3}, 0, Finite)
	}
}

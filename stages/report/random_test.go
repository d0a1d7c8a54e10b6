package report_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
)

// erratic fails at random, and otherwise gives the metrics and tables that args.shape has a bit for.
const erratic = `js = """export function run({ args }) {
  if (Math.random() < args.fails) throw Error("no luck")
  const pick = () => args.wild ? [0, -1, 1, 1e-300, 1e300][Math.floor(5 * Math.random())] : Math.random()
  const rows = row => Array.from({ length: 1 + Math.floor(4 * Math.random()) }, (_, i) => row(i))
  const some = (all, bits) => Object.fromEntries(Object.entries(all).filter((_, i) => bits >> i & 1 && !(args.wild && Math.random() < 0.2)))
  return {
    metrics: some({ error: pick(), validation_error: pick(), aic: pick(), baseline_error: pick(), rows: pick() }, args.shape),
    tables: some({
      curve: rows(i => ({ epoch: i + 1, sse: pick(), seconds: pick() })),
      predictions: rows(i => ({ target: "y" + i % 2, actual: pick(), predicted: pick() })),
      confusion: rows(i => ({ actual: "a" + i, predicted: "a0", count: pick() })),
    }, args.shape >> 5),
  }
}"""
`

func TestAnyMixOfResultsAndFailuresIsDrawn(t *testing.T) {
	random, notANumber := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`.{0,60}\bNaN\b`)
	for range 20 {
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] + "\n" }
		fit := fmt.Sprintf("args = { shape = %d, fails = %g, wild = %t }\n", random.IntN(256), float64(random.IntN(3))/3, random.IntN(2) == 0) +
			pick("", "replicates = 2", "replicates = 6") + pick("", "sweep.'args.a' = [1, 2]", "sweep = { 'args.a' = [0, 1], 'args.b' = ['p', 'q'] }")
		keys := pick("", "metric = 'seconds'")
		result := newProject(t).Try(t.Context(), fmt.Sprintf("seed = %d\n[stages.fit]\nkind = 'js'\n%s%s[stages.report]\nkind = 'report'\ninputs.runs = 'fit'\n%s",
			random.IntN(1000), fit, erratic, keys)).Result("report")
		if result.Failure != "" {
			t.Errorf("%s%s: %.900s", fit, keys, result.Failure)
		} else if found := notANumber.FindString(written{t, result}.file("report.html")); found != "" {
			t.Errorf("%s%s: the page has %s", fit, keys, found)
		}
	}
}

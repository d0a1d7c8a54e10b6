package train

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
)

// slow is train after a pause that makes its work worth keeping.
type slow struct{ stage }

func (s *slow) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	node.Checkpoint()
	time.Sleep(6 * time.Millisecond)
	return s.stage.Run(ctx, node, out)
}

func TestMoreEpochsGoOnWithTheSameBits(t *testing.T) {
	kind := Kinds()[0]
	kind.Name, kind.New = "slow", func() pipeline.Stage { return &slow{*newStage(Extensions{})} }
	p := newProject(t, kind)
	writeTable(p, "table.csv", "a,b,y", 400, classRow)
	const observed = "probes = ['gradient_norm', 'weight_norm', 'weights', 'fisher_spectrum']\neffective_rate = true\n"
	for _, c := range []struct {
		keys   string
		goesOn bool
	}{
		{observed, true},
		{observed + "optimizer = 'sngl'\nmomentum = 0.5\nbatch = 16", true},
		{observed + "optimizer = 'angl'", true},
		{"optimizer = 'lm'", true},
		{"optimizer = 'lbfgs'", true},
		{"optimizer = 'adam'\nstop_at = 0", true},
		{"js = 'export const stop = ({ epoch }) => epoch == 5'", true},
		{"js = 'let rate = 0.01; export const learningRate = () => rate *= 0.9 + Math.random() / 6'", true},
		{"js = 'export const measure = ({ layers: [{ state }], epoch }) => epoch % 5 ? null : { n: state.n = (state.n ?? 0) + 1 }'", true},
		{rule(t, "soap") + "momentum = 0.9\nbatch = 20", true},
		{rule(t, "sngl") + "momentum = 0.9\nprior = 0.1", true},
		{script("export const step = ({ layers }) => layers.map(({ state: s, deltas, inputs }) => (s.d = s.d?.scale(0.5).add(deltas) ?? deltas).t().dot(inputs).scale(-1e-4))"), true},
		{script("let t = 0; export const step = ({ layers }) => layers.map((l) => l.gradient.scale(-1e-3 / ++t))"), false},
		{script("export const step = ({ layers }) => layers.map((l) => l.gradient.scale(-1e-3 * Math.random()))"), false},
		{script("export const step = ({ layers }) => layers.map((l) => l.gradient.scale((l.state.next ??= ((t) => () => -1e-3 / ++t)(0))()))"), false},
	} {
		for _, data := range []string{noisyLDPC, table} {
			text := recipe(data, "hidden = [3]\n"+c.keys)
			p.Force = false
			p.Run(text, "fit.kind=slow", "fit.epochs=11")
			continued := p.Run(text, "fit.kind=slow", "fit.epochs=23")
			p.Force = true
			whole := p.Run(text, "fit.kind=slow", "fit.epochs=23")
			if continued.Steps[1].Digest() != whole.Steps[1].Digest() {
				t.Errorf("going on changes the result of\n%s", text)
			}
			said := func(r *pipeline.Result) bool {
				log, _ := r.Log()
				return strings.Contains(log, "resumed after")
			}
			if said(continued.Result("fit")) != c.goesOn || said(whole.Result("fit")) {
				t.Errorf("it goes on: %t, want %t, for\n%s", said(continued.Result("fit")), c.goesOn, text)
			}
		}
	}
}

//go:build linux

package slurm_test

import "testing"

func TestASearchOnSlurmIsTheLocalOne(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(`[stages.f]
kind = "js"
js = "export const run = ({ args: { x } }) => ({ metrics: { loss: x == 0.5 ? NaN : (x - 0.3) ** 2 } })"
tune = { trials = 8, parallel = 4, metric = "loss", goal = "min", ranges."args.x" = { min = 0.0, max = 1.0 } }`)
		const tally = `(?m)^(\d) ran, 0 cached, [1-4] of failed trials`
		p.run().exits(0, tally)
		p.runLocally().exits(0, `(?m)^0 ran`)
		p.runLocally("--force", "--jobs", "1").exits(0, tally)
		p.run().exits(0, `(?m)^0 ran`)
	})
}

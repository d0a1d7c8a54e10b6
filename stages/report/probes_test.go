package report_test

import "testing"

// The line stays at 3x + 4 on the rows (1, 7) and (2, 11), of which it misses the second by 1.
func TestProbesAreDrawn(t *testing.T) {
	w := draw(t, `[stages.data]
kind = "js"
js = "export const run = () => ({ dataset: { train: [{ x: 1, y: 7 }, { x: 2, y: 11 }], target: 'y', scale: false } })"
[stages.fit]
kind = "train"
inputs.data = "data"
optimizer = "ogl"
learning_rate = 0
epochs = 2
weights = [[[3, 4]]]
sweep.prior = [0, 1]
probes = ["gradient_norm", "weight_norm", "fisher_spectrum", "weights"]
js = "export const measure = ({ epoch }) => ({ own: 10 * epoch })"
[stages.report]
kind = "report"
inputs.runs = "fit"
`)
	w.wantText("report.html", "Norm of the gradient in each layer", "Eigenvalues of the Fisher matrix", "layer 1, unit 1, input 2", "own by epoch")
	w.wantColumn("fit-weight_norm-by-epoch.csv", "y", "5", "5", "5", "5")
	w.wantColumn("fit-weights-by-epoch.csv", "y", "3", "3", "4", "4")
}

package metric

import "slices"

// details are the built-in metrics that repeat another, or that say how a result came about.
var details = []string{
	"best_epoch", Parameters, "optimizer_bytes", "iterations", "log_likelihood", "current", "proposed", "accepted",
	"rmse", "rmse_low", "rmse_high", "baseline_rmse", "baseline_mae", "baseline_r2", "baseline_accuracy",
	"average_precision", "brier", "seen_rows",
}

// Main picks from some metrics those that people come for. If none is such, it is all of them.
func Main(names []string) []string {
	main := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(details, name) })
	if len(main) == 0 {
		return names
	}
	return main
}

package metric

import (
	"cmp"
	"slices"
	"strings"
)

// The metrics that are derived from a run's record and its training curve.
const (
	Time          = "seconds"
	EpochsToGoal  = "epochs_to_goal"
	SecondsToGoal = "seconds_to_goal"
	ReachedGoal   = "reached_goal"
)

// IsDerived reports whether a name is one of those.
func IsDerived(name string) bool {
	return name == Time || name == EpochsToGoal || name == SecondsToGoal || name == ReachedGoal
}

// The metrics that the rules of this package name.
const (
	ValidationLogLoss = "validation_log_loss"
	Epochs            = "epochs"
	Reached           = "reached"
	Parameters        = "parameters"
)

// known lists the built-in metrics and those of the field at large, in the order in which people look for them.
var known = []Metric{
	{Name: "error", Label: "Error", Goal: Min},
	{Name: "unseen_error", Label: "Unseen rows' error", Goal: Min},
	{Name: "baseline_error", Label: "Baseline's error"},
	{Name: "linear_error", Label: "Linear model's error"},
	{Name: "last_value_error", Label: "Last value's error"},
	{Name: "accuracy", Label: "Accuracy", Goal: Max, Unit: Fraction},
	{Name: "auc", Label: "AUC", Goal: Max, Additive: true},
	{Name: "log_loss", Label: "Log loss", Goal: Min},
	{Name: "baseline_log_loss", Label: "Baseline's log loss"},
	{Name: "linear_log_loss", Label: "Linear model's log loss"},
	{Name: "r2", Label: "R²", Goal: Max, Additive: true},
	{Name: "validation_error", Label: "Validation error", Goal: Min},
	{Name: ValidationLogLoss, Label: "Validation log loss", Goal: Min},
	{Name: "correct", Label: "Hit rate", Goal: Max, Summary: Share},
	{Name: ReachedGoal, Label: "Reached the goal", Goal: Max, Summary: Share},
	{Name: EpochsToGoal, Label: "Epochs to the goal", Goal: Min, Summary: Median, ToGoal: true},
	{Name: SecondsToGoal, Label: "Time to the goal", Goal: Min, Summary: Median, ToGoal: true, Unit: Seconds},
	{Name: Reached, Label: "Reached stop_at", Goal: Max, Summary: Share},
	{Name: Epochs, Label: "Epochs", Goal: Min},
	{Name: "min_sse", Label: "Lowest SSE", Goal: Min},
	{Name: "sse", Label: "Final SSE", Goal: Min},
	{Name: "aic", Label: "AIC", Goal: Min, Additive: true},
	{Name: "bic", Label: "BIC", Goal: Min, Additive: true},
	{Name: "ebic", Label: "EBIC", Goal: Min, Additive: true},
	{Name: "connections", Label: "Connections", Goal: Min},
	{Name: "units", Label: "Hidden units", Goal: Min},
	{Name: "distance", Label: "Connections unlike the teacher's", Goal: Min},
	{Name: "wrong_bits", Label: "Wrong bits", Goal: Min, Unit: Fraction},
	{Name: "wrong_words", Label: "Wrong words", Goal: Min, Unit: Fraction},
	{Name: "ml_wrong_bits", Label: "Maximum likelihood's wrong bits", Unit: Fraction},
	{Name: "ml_wrong_words", Label: "Maximum likelihood's wrong words", Unit: Fraction},
	{Name: "average_precision", Label: "Average precision", Goal: Max, Additive: true},
	{Name: "brier", Label: "Brier score", Goal: Min},
	{Name: "rmse", Label: "RMSE", Goal: Min},
	{Name: "mae", Label: "MAE", Goal: Min},
	{Name: "log_likelihood", Label: "Log-likelihood", Goal: Max, Additive: true},
	{Name: "accepted", Label: "Accepted", Goal: Max, Summary: Share},
	{Name: "converged", Label: "Converged", Goal: Max, Summary: Share},
	{Name: "iterations", Label: "Iterations", Goal: Min},
	{Name: "best_epoch", Label: "Best epoch", Goal: Min},
	{Name: Parameters, Label: "Parameters", Goal: Min},
	{Name: "optimizer_bytes", Label: "Optimizer's memory", Goal: Min, Unit: Bytes},
	{Name: "seen_rows", Label: "Seen rows"},
	{Name: "alike_rows", Label: "Rows like seen ones"},
	{Name: Time, Label: "Time", Goal: Min, Unit: Seconds},

	{Name: "loss", Goal: Min},
	{Name: "mse", Goal: Min},
	{Name: "mape", Goal: Min},
	{Name: "nll", Goal: Min},
	{Name: "logloss", Goal: Min},
	{Name: "cross_entropy", Goal: Min},
	{Name: "perplexity", Goal: Min},
	{Name: "acc", Goal: Max},
	{Name: "balanced_accuracy", Goal: Max},
	{Name: "precision", Goal: Max},
	{Name: "recall", Goal: Max},
	{Name: "f1", Goal: Max},
	{Name: "f1_score", Goal: Max},
	{Name: "f1_macro", Goal: Max},
	{Name: "macro_f1", Goal: Max},
	{Name: "roc_auc", Goal: Max},
	{Name: "auroc", Goal: Max},
	{Name: "mcc", Goal: Max},
}

// counts are the other built-in metrics that may be 0 or 1 in every run, and are no answer of yes or no for that.
var counts = []string{
	"rows", "train_rows", "validation_rows", "test_rows", "repeated_test_rows", "unseen_categories",
	"message_bits", "code_bits", "members", "trees", "candidates", "inputs", "input_sets", "searches",
}

var places = func() map[string]int {
	places := map[string]int{}
	for i, m := range known {
		places[m.Name] = i
	}
	return places
}()

// rowWords may begin a name, as in val_accuracy, since they only say on which rows it was measured.
// Any other word might turn it round, as in neg_log_loss.
var rowWords = []string{"train", "training", "val", "valid", "validation", "dev", "eval", "cv", "test"}

// Known gives the built-in meaning of a name. An unknown one has no goal, and is its own label.
func Known(name string) Metric {
	if i, found := places[name]; found {
		return known[i].over(Metric{Name: name, Label: name})
	}
	plain := strings.ToLower(name)
	if end := strings.IndexAny(plain, "_./ "); end > 0 && slices.Contains(rowWords, plain[:end]) {
		plain = plain[end+1:]
	}
	m := Metric{Name: name, Label: name}
	if i, found := places[plain]; found {
		m.Goal, m.Additive = known[i].Goal, known[i].Additive
	}
	return m
}

// Sort puts names into the order in which people look for them.
func Sort(names []string) {
	place := func(name string) int {
		if i, found := places[name]; found {
			return i
		}
		return len(known)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(place(a)-place(b), cmp.Compare(a, b)) })
}

// leading lists the metrics that rank settings when a recipe names none, in order of preference.
var leading = []string{
	EpochsToGoal, ValidationLogLoss, "validation_error", "error", "correct", "min_sse", "sse", "aic", "accuracy", "rmse", "log_loss", "loss",
}

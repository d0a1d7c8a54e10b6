package report

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
)

// The notes that the report adds to a run's own, since a label such as "trial = 7" or "again" names no value.
const (
	chosenNote = "chosen"
	triedNote  = "tried"
)

// settingsInput is the input through which a stage takes a winner's settings.
const settingsInput = "settings"

// withChoice adds to a result's notes the values that were tried in it, or chosen for it.
func withChoice(notes map[string]string, r *pipeline.Result) (map[string]string, error) {
	if notes["winner"] != "" { // the node that chose has said it all
		return notes, nil
	}
	name, values, err := choiceBehind(r)
	if values == "" {
		return notes, err
	}
	all := map[string]string{name: values}
	maps.Copy(all, notes)
	return all, nil
}

var trialLabel = regexp.MustCompile(` ` + pipeline.TrialAxis + `=\d+ `)

// telling takes out of a winner's name what tells nothing: the number of its trial, and the labels of the run that uses it.
func telling(winner string, own pipeline.Point) string {
	winner = trialLabel.ReplaceAllString(" "+winner+" ", " ")
	for i := range own {
		winner = strings.Replace(winner, " "+own[i:i+1].String()+" ", " ", 1)
	}
	return strings.TrimSpace(winner)
}

func choiceBehind(r *pipeline.Result) (name, values string, err error) {
	point := r.Point
	for ; r != nil; r = settingsSource(r) {
		notes, err := r.Notes()
		switch {
		case err != nil:
			return "", "", err
		case notes["winner"] != "":
			return chosenNote, strings.Trim(telling(notes["winner"], point)+", "+notes["tuned"], ", "), nil
		case r.Tuned != nil:
			return triedNote, strings.Join(pipeline.Trial{Settings: r.Tuned.Settings}.TOML(), ", "), nil
		}
	}
	return "", "", nil
}

// settingsSource is the node whose settings a result took, or whose model it measured, or nil.
// A model that was made of others, as an ensemble is, has the settings of none of them.
func settingsSource(r *pipeline.Result) *pipeline.Result {
	var models []*pipeline.Result
	for _, input := range r.Inputs {
		if input.Name == settingsInput && len(input.Results) == 1 {
			return input.Results[0]
		}
		models = append(models, input.Results...)
	}
	models = slices.DeleteFunc(models, func(input *pipeline.Result) bool { return !input.Has(pipeline.Model) })
	if r.Has(pipeline.Model) || len(models) != 1 {
		return nil
	}
	return models[0]
}

// choiceRemark names the values that were chosen for some runs, if those are the same for all.
func choiceRemark(runs []*run) string {
	if chosen := sharedNotes(succeeded(runs))[chosenNote]; chosen != "" {
		return " The chosen setting is " + chosen + "."
	}
	return ""
}

// reusedRowsRemark says if the rows behind a ranking also shaped what it compares. No number of replicates makes up for that.
func (d *draft) reusedRowsRemark() (string, error) {
	const advice = " To settle it, compare on test rows with evaluate."
	if d.isEvaluation() {
		if _, seen := (evaluation{d}).mostSeen(); seen == "all" || seen == "some" {
			return " These rows also shaped the models, so the lead may not hold on new ones." + advice, nil
		}
		return "", nil
	}
	if !isOfValidation(d.ranking.Name) {
		return "", nil
	}
	for _, g := range d.settings {
		chosen, err := chosenOnValidation(g.runs[0].Result)
		if !chosen && err == nil {
			continue
		}
		what := "the settings"
		if d.has("best_epoch") {
			what += " and the best epoch"
		}
		return " These validation rows also chose " + what + ", so the lead may not hold on new rows." + advice, err
	}
	return "", nil
}

func isOfValidation(metric string) bool { return strings.HasPrefix(metric, "validation_") }

// chosenOnValidation reports whether a result has the settings of a winner that was ranked on validation rows:
// by a metric of those, or by an evaluation of them.
func chosenOnValidation(r *pipeline.Result) (bool, error) {
	for ; r != nil; r = settingsSource(r) {
		if !slices.Contains(r.TableNames(), "ranking") {
			continue
		}
		ranking, err := r.Table("ranking")
		if err != nil || slices.ContainsFunc(ranking, func(c pipeline.Column) bool { return isOfValidation(c.Name) }) {
			return true, err
		}
		for _, input := range r.Inputs {
			if notes, err := input.Results[0].Notes(); err != nil || notes["rows"] == "validation" {
				return true, err
			}
		}
	}
	return false, nil
}

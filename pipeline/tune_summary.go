package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/pipeline/tuning"
)

// A Search is what became of the trials of a stage or a loop, at one point of its other axes.
type Search struct {
	Stage string
	Point Point
	// Round counts from 1 for a stage in a loop.
	Round int
	// Metric is a metric of the stage Judge.
	Judge  string
	Metric metric.Metric
	Space  tuning.Space
	Trials []Trial
	// Best is the index of the winner, or -1 if all failed.
	Best int
}

// A Trial is one setting of a search.
type Trial struct {
	tuning.Trial
	// Settings has the key and the value of each range.
	Settings Point
	// Value is the metric's figure over the replicates and folds. It is not finite if the trial failed or missed its goal.
	Value float64
	// Failure is why one of its nodes failed, or "".
	Failure string
	Pruned  bool
	// Log is what the hook propose printed.
	Log string
	// written is Settings as a recipe would have them, if a search has worked that out.
	written Point
}

// Tuned is what a reader of [Settings] is told of the trial that a result belongs to.
type Tuned struct {
	// Settings has the key and the value of each range.
	Settings Point
	// Metric and Goal are the keys of `tune`, where the metric is the result's own.
	Metric, Goal string `json:",omitempty"`
}

// Tuned is nil for a step that is of no trial, or of one that was never proposed.
func (s *Step) Tuned() *Tuned {
	if s.trial == nil || s.trial.proposal.Status != Cached {
		return nil
	}
	t := s.trial.search.tuner
	tuned := &Tuned{Settings: settingsOf(t.space, s.trial.values)}
	if s.stage == t.judge {
		tuned.Metric, tuned.Goal = t.judgedBy, t.Goal
	}
	return tuned
}

// Searches lists those that came to their end, in the plan's order.
func (r *Run) Searches() (searches []*Search) {
	ended := slices.DeleteFunc(slices.Clone(r.aides), func(s *Step) bool {
		return s.search == nil || s != s.search.conclusion || s.search.summary == nil
	})
	for _, step := range slices.SortedFunc(slices.Values(ended), compareSteps) {
		searches = append(searches, step.search.summary)
	}
	return searches
}

// FailedSearches lists the steps at which searches could not go on, or found that all their trials had failed.
func (r *Run) FailedSearches() []*Step {
	return slices.DeleteFunc(slices.Clone(r.aides), func(s *Step) bool { return s.search == nil || s.Status != Failed })
}

// searchSummary is that of the step's search, or nil.
func (s *Step) searchSummary() *Search {
	if s.trial == nil {
		return nil
	}
	return s.trial.search.summary
}

// appendSearchLines adds to a view's origin the searches that it is shown, which rest on nodes that it may not see.
func (s *Step) appendSearchLines(origin []byte) []byte {
	if s.run.aides == nil {
		return origin
	}
	seen := map[*Search]bool{nil: true}
	for _, step := range ancestors(s) {
		if search := step.searchSummary(); !seen[search] {
			seen[search] = true
			origin = fmt.Appendf(origin, "records\t%v\n", cache.HashOf(fmt.Append(nil, search.Metric, search.Trials)))
		}
	}
	return origin
}

// awaitsSearches has a view wait until the searches that it shows have ended, and reports whether any is still to.
func (c *coordinator) awaitsSearches(view *Step) bool {
	if len(c.searches) == 0 {
		return false
	}
	for _, step := range ancestors(view) {
		if step.trial != nil {
			s := step.trial.search
			c.trialOf(s, s.Trials)
			view.after(s.conclusion)
		}
	}
	return view.waiting > 0
}

func (s *search) point() Point {
	return s.owner.point(s.first).Without(append([]string{TrialAxis}, s.nodes.gathered...)...)
}

// conclude is the action that ends a search.
func (c *coordinator) conclude(s *search) {
	if c.follows(s.conclusion, s.trials[s.Trials-1].proposal) || !c.judgeUpTo(s, s.Trials, s.conclusion) {
		return
	}
	var err error
	if s.summary, err = s.summarise(); err == nil && s.summary.Best < 0 {
		err = c.giveUp(s)
	}
	if err != nil {
		c.fail(s.conclusion, c.outcomeOf(err))
		return
	}
	c.end(s.conclusion, Cached)
}

func (s *search) summarise() (*Search, error) {
	summary := &Search{Stage: s.owner.name, Point: s.point(), Round: s.round, Judge: s.judge.name, Space: s.space, Best: -1}
	settings := make([][]*metric.Run, len(s.trials))
	for i, t := range s.trials {
		var err error
		if settings[i], err = s.runsOf(t.judges); err != nil {
			return nil, err
		}
		one := Trial{Trial: s.history[i], Settings: settingsOf(s.space, t.values), Value: math.NaN(), Log: t.proposal.Log}
		one.written = s.withWholeLists(t.values)
		if failed := t.failedStep(); failed != nil {
			one.Failure = failed.Failure
		}
		one.Pruned = t.stoppedAt != nil && one.Failure == ""
		summary.Trials = append(summary.Trials, one)
	}
	if s.meaning.Name == "" {
		return summary, nil
	}
	study := metric.NewStudy(slices.Concat(settings...))
	summary.Metric, _ = study.RankingBy(s.meaning.Name, string(s.meaning.Goal)) // it has a goal
	standings := study.Rank(summary.Metric, settings)
	for _, standing := range standings {
		one := &summary.Trials[standing.Index]
		one.Value, one.Loss = standing.Figure, lossOf(summary.Metric, standing.Figure)
	}
	if len(standings[0].Finished) > 0 {
		summary.Best = standings[0].Index
	}
	return summary, nil
}

// failedStep is the first node that kept the trial from being judged in full, or nil.
func (t *trial) failedStep() *Step {
	for _, step := range t.judges {
		if step.entry == nil {
			return step.cause()
		}
	}
	return nil
}

// giveUp words the failure of a search without a winner. Its cause is hardly the trials' settings, so the next run tries them again.
func (c *coordinator) giveUp(s *search) error {
	for _, step := range slices.Concat(c.run.Steps, c.run.aides) {
		if step.trial != nil && step.trial.search == s && step.Excused() && step.Key != (cache.Key{}) {
			c.noteFailure(step, Outcome{})
		}
	}
	cause, count := s.summary.CommonestFailure()
	if count == 0 {
		return fmt.Errorf("no trial has a figure for %s: every run %s", s.meaning.Name, s.meaning.Setback())
	}
	text := fmt.Sprintf("all %d trials failed, %d of them so: %s", s.Trials, count, cause)
	if log := s.trials[slices.IndexFunc(s.summary.Trials, func(t Trial) bool { return t.Failure == cause })].failedStep().Log; log != "" {
		text += "\n" + strings.TrimSpace(log)
	}
	return errors.New(text)
}

// CommonestFailure gives the first of the most trials that failed alike, and how many they are. Causes
// count as alike if they differ only in numbers, such as the epoch in which training diverged.
func (s *Search) CommonestFailure() (cause string, count int) {
	sortOf := func(t Trial) string {
		return strings.Join(strings.FieldsFunc(t.Failure, func(r rune) bool { return strings.ContainsRune("0123456789.+-", r) }), "")
	}
	counts := map[string]int{}
	for _, t := range s.Trials {
		if t.Failure != "" {
			counts[sortOf(t)]++
		}
	}
	for _, t := range s.Trials {
		if t.Failure != "" && counts[sortOf(t)] > count {
			cause, count = t.Failure, counts[sortOf(t)]
		}
	}
	return cause, count
}

// Importance gives each range's share in how the metric varies, or nil if there are too few trials to tell.
func (s *Search) Importance() []float64 {
	trials := make([]tuning.Trial, len(s.Trials))
	for i, t := range s.Trials {
		trials[i] = t.Trial
	}
	return tuning.Importance(s.Space, trials)
}

// EdgeNotes has a sentence for each range at whose edge the winner lies. Importance, which may be nil, spares the keys that do not matter.
func (s *Search) EdgeNotes(importance []float64) (notes []string) {
	const idle = 0.02
	for i, r := range s.Space {
		value := s.Trials[s.Best].Values[i]
		if edge := r.Edge(value); edge != "" && (importance == nil || importance[i] >= idle) {
			notes = append(notes, fmt.Sprintf("%s = %s lies at the %s edge of its range, so a wider one may do better.", r.Key, r.JSON(value), edge))
		}
	}
	return notes
}

// withWholeLists gives a trial's settings with each item of a list replaced by that list, since TOML cannot set an item alone.
func (t *tuner) withWholeLists(values []float64) Point {
	settings := settingsOf(t.space, values)
	for i, target := range t.targets {
		for depth := 1; depth < len(target.path); depth++ {
			key := strings.Join(target.path[:depth], ".")
			if outer := target.stage.keys.Get(key); outer != nil && outer.List != nil {
				list, _ := t.keysWith(target.stage, target.stage.keys, values).Get(key).TypedJSON() // it was bound before
				settings[i].Axis = strings.TrimSuffix(settings[i].Axis, "."+strings.Join(target.path[depth:], "."))
				settings[i].Label = Label(list)
				break
			}
		}
	}
	return slices.Compact(settings)
}

// TOML has a line for each of the trial's settings, as it would stand in the recipe.
func (t Trial) TOML() []string {
	settings := t.Settings
	if t.written != nil {
		settings = t.written
	}
	lines := make([]string, len(settings))
	for i, c := range settings {
		value, _ := tree.FromJSON([]byte(c.Label), tree.Pos{}) // it is valid JSON
		lines[i] = tomlKey(strings.Split(c.Axis, ".")...) + " = " + cmp.Or(tomlTable(value), string(c.Label))
	}
	return lines
}

func tomlKey(path ...string) string {
	for i, name := range path {
		if !isPlainName(name) || strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
			quoted, _ := tree.Marshal(name) // a string always can be
			path[i] = string(quoted)
		}
	}
	return strings.Join(path, ".")
}

// tomlTable spells a list or a table, and is "" for anything else, which JSON spells as TOML does.
func tomlTable(v *tree.Value) string {
	spell := func(item *tree.Value) string {
		text, _ := item.TypedJSON() // it came from JSON
		return cmp.Or(tomlTable(item), string(text))
	}
	var items []string
	for _, item := range v.List {
		items = append(items, spell(item))
	}
	for _, key := range slices.Sorted(maps.Keys(v.Table)) {
		items = append(items, tomlKey(key)+" = "+spell(v.Table[key]))
	}
	switch {
	case v.List != nil:
		return "[" + strings.Join(items, ", ") + "]"
	case v.Table != nil:
		return "{ " + strings.Join(items, ", ") + " }"
	}
	return ""
}

// Outdone reports whether the step is of a trial that another has beaten.
func (s *Step) Outdone() bool {
	search := s.searchSummary()
	return search != nil && search.Best >= 0 && search.Best != s.trial.number-1
}

// Records lists the indexes of the trials that were better than all before them.
func (s *Search) Records() (records []int) {
	least := math.Inf(1)
	for i, t := range s.Trials {
		if t.Loss < least {
			records, least = append(records, i), t.Loss
		}
	}
	return records
}

// Tally counts the trials, as in "60 trials (3 failed, 20 pruned)".
func (s *Search) Tally() string {
	var failed, pruned int
	for _, t := range s.Trials {
		if t.Failure != "" {
			failed++
		} else if t.Pruned {
			pruned++
		}
	}
	text, details := fmt.Sprint(len(s.Trials), " trials"), []string{}
	if len(s.Trials) == 1 {
		text = "1 trial"
	}
	if failed > 0 {
		details = append(details, fmt.Sprint(failed, " failed"))
	}
	if pruned > 0 {
		details = append(details, fmt.Sprint(pruned, " pruned"))
	}
	if len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	return text
}

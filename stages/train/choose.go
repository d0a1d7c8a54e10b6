package train

import (
	"maps"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/auto"
)

// method gives the method that the recipe names, or nil for auto.
func (s *stage) method() *learn.Method {
	all := s.methods()
	if i := slices.IndexFunc(all, func(m learn.Method) bool { return m.Name == s.Optimizer }); i >= 0 {
		return &all[i]
	}
	return nil
}

// override sets a setting to a key's value, if the recipe gives one.
func override[T any](setting, key *T) {
	if key != nil {
		*setting = *key
	}
}

// A methodKey is a key that only some methods use.
type methodKey struct {
	name  string
	needs learn.Key
	isSet bool
	apply func(*learn.Settings)
}

func (s *stage) methodKeys() []methodKey {
	return []methodKey{
		{"learning_rate", learn.Rate, s.LearningRate != nil, func(o *learn.Settings) { o.Rate, o.Anneal, o.Cools = *s.LearningRate, 0, false }},
		{"anneal", learn.Rate, s.Anneal > 0, func(o *learn.Settings) { o.Anneal = s.Anneal }},
		{"damping", learn.Damping, s.Damping != nil, func(o *learn.Settings) { o.Damping = *s.Damping }},
		{"batch", learn.Batch, s.Batch != nil, func(o *learn.Settings) { o.Batch = *s.Batch }},
		{"momentum", learn.Momentum, s.Momentum != nil, func(o *learn.Settings) { o.Momentum = *s.Momentum }},
		{"beta2", learn.Beta2, s.Beta2 != nil, func(o *learn.Settings) { o.Beta2 = *s.Beta2 }},
		{"average", learn.Average, s.Average != nil, func(o *learn.Settings) { o.Average = *s.Average }},
		{"angl_form", learn.Form, s.Form != automatic, func(o *learn.Settings) { o.Form = s.Form }},
		{"effective_rate", learn.EffectiveRate, s.EffectiveRate, func(*learn.Settings) {}},
	}
}

// choose settles the method and its settings. It also lists the keys that are set but mean nothing
// to the method, which are no fault, since a sweep may share them.
func (s *stage) choose(j *job) (unused []string) {
	rows := j.data.Train
	shape := learn.Shape{Net: j.net, Rows: rows.Len(), Total: totalWeight(rows), Noisy: j.noise != nil, Batch: s.Batch, Momentum: s.Momentum, Prior: s.Prior}
	wish := auto.Wish{
		Method:      s.method(),
		SetsSteps:   s.LearningRate != nil || s.Anneal > 0 || s.Batch != nil || s.Momentum != nil || s.Beta2 != nil || j.node.Hook(learningRateHook) != nil,
		SetsDamping: s.Damping != nil,
		Stopping:    learn.Stopping{Epochs: learn.Unset, Goal: learn.Unset},
		Validates:   j.data.Validation.Len() > 0,
		Complete:    isTruthTable(rows),
		Ramps:       slices.ContainsFunc(j.encoding.Inputs, func(f data.Field) bool { return f.Knots != nil }),
		Smooth:      j.loss.Name != quantileLoss,
		Squared:     j.encoding.Classes() == nil && j.loss.Name == learn.Squared.Name,
	}
	if s.holdsOutWords(j) && s.Patience == nil {
		wish.Stopping.Stalls = decoderStalls
	}
	override(&wish.Stopping.Epochs, s.Epochs)
	override(&wish.Stopping.Patience, s.Patience)
	override(&wish.Stopping.Stalls, s.Stalls)
	override(&wish.Stopping.Goal, s.StopAt)
	j.choice = auto.Choose(shape, wish)

	settings := &j.choice.Settings
	if s.holdsOutWords(j) {
		settings.Batch = min(settings.Batch, decoderBatch)
	}
	j.defaultRate = settings.Rate
	for _, key := range s.methodKeys() {
		if key.isSet && j.choice.Method.Uses(key.needs) {
			key.apply(settings)
		} else if key.isSet {
			unused = append(unused, key.name)
		}
	}
	settings.Options = maps.Clone(j.choice.Method.Options)
	for _, name := range slices.Sorted(maps.Keys(s.Options)) {
		if _, has := settings.Options[name]; has {
			settings.Options[name] = s.Options[name]
		} else {
			unused = append(unused, "options."+name)
		}
	}
	override(&settings.Prior, s.Prior)
	settings.Shrinks = settings.Shrinks && s.AdaptPrior && !j.decodes // which never sees a row twice
	settings.Seed = j.node.Source(pipeline.Batches).Uint64()
	j.effectiveRate = s.EffectiveRate && j.choice.Method.Uses(learn.EffectiveRate)
	return unused
}

func totalWeight(rows data.Rows) (total float64) {
	if rows.Weights == nil {
		return float64(rows.Len())
	}
	for _, weight := range rows.Weights {
		total += weight
	}
	return total
}

// isTruthTable reports whether the rows hold every combination of their inputs, all of two values, just once.
// There is then no other row to predict.
func isTruthTable(rows data.Rows) bool {
	if len(rows.Inputs) > 30 || rows.Len() != 1<<len(rows.Inputs) {
		return false
	}
	patterns := make([]int, rows.Len())
	for bit, column := range rows.Inputs {
		if column = column.AsCategories(); len(column.Labels) != 2 {
			return false
		}
		for row, code := range column.Codes {
			patterns[row] |= int(code&1) << bit
		}
	}
	seen := make([]bool, rows.Len())
	for _, pattern := range patterns {
		if seen[pattern] {
			return false
		}
		seen[pattern] = true
	}
	return true
}

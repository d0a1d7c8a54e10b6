package pipeline

import (
	"cmp"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
)

// A trialVariant names a stage's variant with the values of a trial, cut short at a rung or not.
type trialVariant struct {
	base  *variant
	trial *trial
	rung  *rung
}

// variantOf finds what a step whose inputs have ended runs with.
func (k *keyMaker) variantOf(step *Step) (*variant, error) {
	s := step.stage
	base := s.variantAt(step.point)
	if s.tunedBy == nil {
		return k.withInherited(step, base)
	}
	keys := s.tunedBy.keysWith(s, base.keys, step.trial.values)
	full, err := k.bindTrial(step, trialVariant{base, step.trial, nil}, keys)
	at := cmp.Or(step.rung, step.trial.stoppedAt)
	if at == nil || err != nil {
		return full, err
	}
	return k.bindTrial(step, trialVariant{base, step.trial, at}, at.shortened(keys, s.kind, full))
}

func (k *keyMaker) bindTrial(step *Step, name trialVariant, keys *tree.Value) (*variant, error) {
	if k.tuned[name] == nil {
		var faults tree.Faults
		v := k.plan.bind(step.stage, keys, nil, step.stage.inherited() != nil, &faults)
		if faults.Count() > 0 {
			return nil, &RecipeError{Faults: faults.Lines()}
		}
		k.tuned[name] = v
	}
	return k.withInherited(step, k.tuned[name])
}

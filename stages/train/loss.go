package train

import (
	"fmt"
	"slices"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

const huberLoss, quantileLoss = "huber", "quantile"

// losses lists those that the key loss can name.
func (s *stage) losses() []learn.Loss {
	return append([]learn.Loss{learn.Squared, learn.Huber(s.HuberDelta), learn.Quantile(s.Quantile), learn.Log, learn.Word}, s.own.Losses...)
}

// namedLoss gives the loss that the recipe names, or nil for auto.
func (s *stage) namedLoss() *learn.Loss {
	losses := s.losses()
	if i := slices.IndexFunc(losses, func(l learn.Loss) bool { return l.Name == s.Loss }); i >= 0 {
		return &losses[i]
	}
	return nil
}

func needsProbabilities(loss string) bool { return loss == learn.Log.Name || loss == learn.Word.Name }

// output settles the output units' function.
func (s *stage) output(j *job) mlp.Activation {
	isNegative := func(c data.Column) bool { return slices.Min(c.Numbers) < 0 }
	switch {
	case s.Output != automatic:
		return s.Output
	case j.encoding.Classes() != nil:
		return mlp.Softmax
	case s.Loss == automatic && j.decodes && s.Weights == nil:
		return mlp.Tanh
	case !needsProbabilities(s.Loss):
		return mlp.Linear
	case slices.ContainsFunc(j.data.Train.Targets, isNegative):
		return mlp.Tanh
	}
	return mlp.Logistic
}

// loss settles the loss for a job's network.
func (s *stage) loss(j *job) (loss learn.Loss, err error) {
	output, named := j.net.Output().Activation, s.namedLoss()
	switch {
	case named == nil && output == mlp.Softmax:
		return learn.Log, nil
	case named == nil && output == mlp.Tanh && j.decodes:
		return j.decoderLoss(), nil
	case named == nil:
		return learn.Squared, nil
	case named.Name == learn.Word.Name && output != mlp.Logistic && output != mlp.Tanh:
		return loss, fmt.Errorf("loss = \"word\" needs a probability for each bit, which %s outputs do not give: use logistic or tanh ones", output)
	case named.Name == learn.Log.Name && (output == mlp.Linear || output == mlp.ReLU):
		return loss, fmt.Errorf("loss = \"log\" needs probabilities, which %s outputs do not give: use softmax, logistic or tanh ones", output)
	case needsProbabilities(named.Name) && outOfReach(j.data, output) != "":
		return loss, fmt.Errorf("loss = %q needs targets within the outputs' range, but %s", named.Name, outOfReach(j.data, output))
	case (named.Name == huberLoss || named.Name == quantileLoss) && j.encoding.Classes() != nil:
		return loss, fmt.Errorf("loss = %q is for numbers, but the target %q holds classes", named.Name, j.encoding.Targets[0].Name)
	}
	return *named, nil
}

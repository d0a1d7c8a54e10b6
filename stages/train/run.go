package train

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/auto"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// A job is one node's training.
type job struct {
	node          *pipeline.Node
	data          *data.Dataset
	encoding      data.Encoding
	train         rowSet
	net           mlp.Network
	loss          learn.Loss
	start         []float64
	reach         []float64 // as in learn.Task
	choice        auto.Choice
	effectiveRate bool
	probes        []string
	defaultRate   float64
	noise         *noise
	decodes       bool // whether the defaults of a decoder hold
	crew          learn.Crew
	began         time.Time
}

func (s *stage) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	j := &job{node: node, probes: s.Probes, began: time.Now()}
	defer j.crew.Resize(1)
	if err := s.prepare(j, out); err != nil {
		return err
	}
	if s.StopAt == nil {
		out.Declare(metric.Reached, metric.Metric{Void: true})
	}
	if unused := s.choose(j); unused != nil {
		out.Say("%s does not use %s", j.choice.Method.Name, strings.Join(unused, " or "))
	}
	if note := outOfReach(j.data, j.net.Output().Activation); note != "" {
		out.Say("%s", note)
	}
	if j.choice.Method.NewSingle != nil && j.choice.Stopping.Epochs != 0 { // only measuring must not round the weights
		return run[float32](ctx, j, out)
	}
	return run[float64](ctx, j, out)
}

func (s *stage) prepare(j *job, out *pipeline.Output) (err error) {
	if j.data, err = parts.GetDataset(j.node.Gathered(parts.DataInput.Name)...); err != nil {
		return err
	}
	j.decodes = s.decodes(j)
	if s.holdsOutWords(j) {
		j.holdOutWords()
	}
	j.claimCores()
	if input := j.node.Input(modelInput); input != nil {
		err = s.startFrom(j, input)
	} else {
		err = s.startAnew(j, out)
	}
	if err != nil {
		return err
	}
	if j.loss, err = s.loss(j); err != nil {
		return err
	}
	if j.noise, err = newNoise(j.node, j.data, j.encoding); err != nil {
		return err
	}
	return s.checkProbes(j.net)
}

// claimCores takes the cores that are free now, unless the job may well be over before another thread would be of use.
func (j *job) claimCores() {
	if rows := j.data.Train; rows.Len()*len(rows.Inputs) > 5e4 || rows.Len()*len(j.start) > 2e6 || time.Since(j.began) > time.Millisecond {
		j.crew.Resize(j.node.Cores())
	}
}

func run[T kernel.Float](ctx context.Context, j *job, out *pipeline.Output) error {
	if err := reserve[T](ctx, j); err != nil {
		return err
	}
	j.claimCores()
	saved := j.load()
	if j.choice.Rehearses && saved.plan.Controls == nil {
		plan, err := rehearse[T](ctx, j, saved)
		if err != nil {
			return err
		}
		saved = checkpoint{plan: plan}
	}
	s, err := newSession[T](j, j.train, rowSet{j.data.Validation, j.encoding.Inputs}, saved)
	if err != nil {
		return err
	}
	if err := s.run(ctx); err != nil {
		return err
	}
	result, err := s.trainer.Result()
	if err != nil {
		return j.advise(err, s.controls)
	}
	if err := j.node.Checkpoint().Keep(s.encode); err != nil {
		return err
	}
	s.record(out, result)
	s.recordProbes(out)
	return nil
}

// rehearse trains with some of the training rows held out, to find a plan for training on all of them.
func rehearse[T kernel.Float](ctx context.Context, j *job, saved checkpoint) (plan auto.Plan, err error) {
	train, validation := auto.Spare(j.data.Train.Len(), j.node.Rand("rehearsal"))
	s, err := newSession[T](j, j.train.subset(train), j.train.subset(validation), saved)
	if err != nil {
		return plan, err
	}
	if err := s.run(ctx); err != nil {
		return plan, err
	}
	if s.hooks != nil || s.script != nil {
		fmt.Fprintln(j.node.Log(), "the rehearsal is over, and the script starts again for training on all rows")
	}
	return s.trainer.Plan(), j.node.RestartScript(ctx)
}

// advise adds a remedy to an error that is a divergence.
func (j *job) advise(err error, at learn.Controls) error {
	if _, diverged := errors.AsType[learn.Divergence](err); !diverged {
		return err
	}
	remedy, rate := "start from smaller weights", j.choice.Settings.Rate
	switch {
	case j.node.Hook(learningRateHook) != nil:
		remedy = fmt.Sprintf("have the hook learningRate return less than %.3g", at.Rate)
	case j.choice.Method.Uses(learn.Rate):
		remedy = fmt.Sprintf("lower learning_rate from %.6g, say to %.2g", rate, min(rate/10, j.defaultRate))
	}
	if !j.data.Scale {
		remedy += ", or scale the dataset's numbers if they are large"
	}
	if j.choice.Method.Name != methods.EKFAC.Name {
		remedy += `, or use optimizer = "auto"`
	}
	return fmt.Errorf("%w: %s", err, remedy)
}

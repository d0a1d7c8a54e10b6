package train

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/internal/crew"
	"github.com/ngpipe/ngpipe/stages/internal/optim"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// A job is one node's training.
type job struct {
	node          *pipeline.Node
	data          *data.Dataset
	encoding      data.Encoding
	net           mlp.Network
	start         []float64
	reach         []float64 // as in optim.Task
	settings      optim.Settings
	rehearse      bool // whether rows are first held out, to find how long to train on all of them
	effectiveRate bool
	defaultRate   float64
	noise         *noise
	hooks         *hooks
	crew          crew.Crew

	began   time.Time
	seconds []float64 // since then, at the end of each epoch
}

func (s *stage) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	j := &job{node: node, hooks: newHooks(node), began: time.Now()}
	defer j.crew.Resize(1)
	if err := s.prepare(j); err != nil {
		return err
	}
	if keys := s.unused(j.settings.Method); keys != nil {
		out.Say("%s does not use %s", j.settings.Method, strings.Join(keys, " or "))
	}
	if note := outOfReach(j.data, j.net.Output().Activation); note != "" {
		out.Say("%s", note)
	}
	if j.settings.Method.Batched() && j.settings.Epochs != 0 { // only measuring must not round the weights
		return run(ctx, j, out, optim.NewBatched[float32])
	}
	return run(ctx, j, out, optim.NewFullBatch)
}

func (s *stage) prepare(j *job) (err error) {
	if j.data, err = parts.GetDataset(j.node.Gathered(parts.DataInput.Name)...); err != nil {
		return err
	}
	j.claimCores()
	j.encoding = data.LearnWith(j.data, &j.crew)
	if j.net, err = s.network(j.encoding); err != nil {
		return err
	}
	fitTargets(j.encoding, j.data, j.net.Output())
	if j.noise, err = newNoise(j.node, j.data, j.encoding); err != nil {
		return err
	}
	s.choose(j)
	if err = j.checkSize(); err != nil {
		return err
	}
	var sizes []float64
	if !j.data.Scale {
		var target float64
		sizes, target = weightSizes(j.net, j.encoding, j.data.Train)
		j.reach = make([]float64, len(sizes))
		kernel.Scale(j.reach, 1/target, sizes)
	}
	j.start, err = s.start(j.net, sizes, j.node.Rand(pipeline.Weights))
	return err
}

// claimCores takes the cores that are free now, unless the job may well be over before another thread would be of use.
func (j *job) claimCores() {
	if rows := j.data.Train; rows.Len()*len(rows.Inputs) > 5e4 || rows.Len()*len(j.start) > 2e6 || time.Since(j.began) > time.Millisecond {
		j.crew.Resize(j.node.Cores())
	}
}

// choose settles the method and its settings.
func (s *stage) choose(j *job) {
	rows, validates := j.data.Train, j.data.Validation.Len() > 0
	shape := optim.Shape{Net: j.net, Rows: rows.Len(), Noisy: j.noise != nil}
	if shape.Total = float64(rows.Len()); rows.Weights != nil {
		shape.Total = 0
		for _, weight := range rows.Weights {
			shape.Total += weight
		}
	}
	shape.Exact = !validates && (s.StopAt != nil || rows.Len() < optim.LeastRehearsalRows || isTruthTable(rows))
	// Of auto's two methods, only ekfac has these keys and the hook.
	method, free := s.Optimizer, s.Optimizer == auto && s.LearningRate == nil && s.Anneal == 0 && s.Batch == nil && j.node.Hook(learningRateHook) == nil
	if free {
		method = optim.Choose(shape)
	} else if method == auto {
		method = optim.EKFAC
	}
	defaults := optim.Defaults(method, shape)
	j.settings, j.defaultRate = s.settings(defaults), defaults.Rate
	j.settings.HandsOver = free && method == optim.EKFAC && s.Epochs == nil && s.Damping == nil && !shape.Noisy
	j.effectiveRate = s.EffectiveRate && method.HasEffectiveRate()
	j.settings.Seed = j.node.Source(pipeline.Batches).Uint64()
	j.rehearse = method == optim.EKFAC && !validates && !shape.Exact && s.Epochs == nil
}

func run[T kernel.Float](ctx context.Context, j *job, out *pipeline.Output, start func(optim.Task[T], optim.Settings, []float64, *crew.Crew) *optim.Trainer[T]) error {
	j.claimCores()
	task, saved := newTask[T](j), j.load()
	if j.settings.Plan = saved.Plan; j.rehearse && saved.Plan == nil {
		rehearsal := start(task.Rehearsal(j.node.Rand("rehearsal")), j.settings, j.start, &j.crew)
		if err := train(ctx, j, rehearsal, saved, nil); err != nil {
			return err
		}
		j.settings.Plan, j.seconds, saved = rehearsal.Plan(), nil, checkpoint{}
	}
	trainer := start(task, j.settings, j.start, &j.crew)
	if err := train(ctx, j, trainer, saved, j.hooks); err != nil {
		return err
	}
	result := trainer.Result()
	if err := trainer.Ruined(result); err != nil {
		return fmt.Errorf("%w, and ended far worse than it began: %s", err, j.remedy(trainer.Latest().Controls))
	}
	return j.record(out, result, trainer.Curve)
}

// train runs a Trainer to its end, from a checkpoint that may be empty. The hooks may be nil.
func train[T kernel.Float](ctx context.Context, j *job, t *optim.Trainer[T], saved checkpoint, h *hooks) error {
	if err := resume(j, t, saved, h); err != nil {
		return err
	}
	abandoned := false
	t.Abandon = func() bool {
		abandoned = ctx.Err() != nil
		return abandoned
	}
	detail := func() string { return describe(t.Latest()) }
	for stop := false; !stop && !t.Finished(); {
		if ctx.Err() != nil || j.node.Checkpoint().Due() {
			if err := errors.Join(save(j, t, h), ctx.Err()); err != nil {
				return err
			}
		}
		j.claimCores()
		var err error
		if stop, err = epoch(j, t, h); abandoned {
			return ctx.Err()
		} else if err != nil {
			return err
		}
		spent := time.Since(j.began)
		if j.seconds = append(j.seconds, spent.Seconds()); j.effectiveRate {
			t.MeasureEffectiveRate()
			j.began = time.Now().Add(-spent) // it is no part of the method, and so off the clock
		}
		j.node.Progress(t.Share(), detail)
	}
	return nil
}

// epoch takes one epoch, and reports whether to stop for want of progress or because a hook says so.
func epoch[T kernel.Float](j *job, t *optim.Trainer[T], h *hooks) (stop bool, err error) {
	at := t.Propose()
	at.BitErrorRate = j.data.Noise.BitErrorRate
	if h != nil {
		if at, err = h.before(t.Latest(), at); err != nil {
			return false, err
		}
	}
	if err := t.Epoch(at); err != nil {
		if _, diverged := errors.AsType[optim.Divergence](err); diverged {
			err = fmt.Errorf("%w: %s", err, j.remedy(at))
		}
		return false, err
	}
	if h != nil {
		return h.after(t.Latest(), t.Stalled())
	}
	return t.Stalled(), nil
}

func (j *job) remedy(at optim.Controls) (remedy string) {
	remedy = "start from smaller weights"
	switch {
	case j.node.Hook(learningRateHook) != nil:
		remedy = fmt.Sprintf("have the hook learningRate return less than %.3g", at.Rate)
	case j.settings.Method.Rated():
		remedy = fmt.Sprintf("lower learning_rate from %.6g, say to %.2g", j.settings.Rate, min(j.settings.Rate/10, j.defaultRate))
	}
	if !j.data.Scale {
		remedy += ", or scale the dataset's numbers if they are large"
	}
	if j.settings.Method != optim.EKFAC {
		remedy += `, or use optimizer = "auto"`
	}
	return remedy
}

package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/pipeline/tuning"
	"github.com/ngpipe/ngpipe/scripting"
)

// This file finds the values of a trial. Those that take a model or a hook to find are stored in the cache,
// so that a rerun costs nothing, and so that a search goes on alike on a machine that rounds otherwise.

const proposalPart = "proposal"

// A Proposal is the work of a task that runs no node, but proposes the next trial of a search. It is always run locally.
type Proposal struct {
	Sampler string
	Space   tuning.Space
	Earlier []tuning.Trial
	Seed    uint64
	// Maximises says that a trial's value is its loss negated.
	Maximises bool
}

func (p *Proposal) run(ctx context.Context, node *Node, out *Output) error {
	if node.task.Setup.Script != nil {
		if err := node.startScript(ctx, nil); err != nil {
			return err
		}
	}
	values, err := p.askHook(node.Hook(proposeHook), p.sample())
	out.putJSON(proposalPart, values)
	return err
}

func (p *Proposal) sample() []float64 {
	return tuning.Samplers[p.Sampler].Propose(p.Space, p.Earlier, p.Seed)
}

// propose is the action that gives a trial its values.
func (c *coordinator) propose(t *trial) {
	s, step := t.search, t.proposal
	if t.number > 1 && c.follows(step, s.trials[t.number-2].proposal) {
		return
	}
	setup, stream := s.proposer(c.plan)
	blind := t.number <= tuning.Samplers[s.Sampler].Opening(s.space) && setup.Script == nil
	if (!blind || s.Prune) && !c.judgeUpTo(s, max(t.number-s.Parallel, 0), step) {
		return
	}
	proposal := &Proposal{s.Sampler, s.space, s.history, stream.source("trials").Uint64(), s.meaning.Goal == metric.Max}
	if blind {
		c.begin(t, proposal.sample())
		return
	}
	step.Key = proposal.key(s.digest, setup)
	entry, err := c.Cache.Lookup(step.Key)
	if err != nil {
		c.abort(err)
	} else if entry != nil {
		c.noteFound(step.Key, entry)
		c.beginFrom(t, entry)
	} else {
		proposal.Earlier = slices.Clone(s.history)
		stream.Name += fmt.Sprint("\ntrial ", t.number) // the hook's random numbers are its own
		c.started++
		c.local.Start(c.ctx, &Task{Key: step.Key, Name: step.String(), Setup: setup, Stream: stream, Proposal: proposal}, proposalReporter{c, t})
	}
}

// proposer gives the hook propose, if there is one, with the args that it sees, and the search's random
// stream. That is the same at each point of a sweep, so that rivals begin with the same trials.
func (s *search) proposer(p *Plan) (*Setup, Stream) {
	setup, stream := &Setup{Script: s.script}, Stream{Seed: p.Seed, Name: s.owner.name, Round: s.round}
	if s.branch != nil {
		stream.Replicate, stream.Branch = s.owner.position(s.first, ReplicateAxis), s.branch.number
	}
	if s.owner.loop == nil {
		v := s.owner.variantAt(s.first)
		setup.Script, stream.Name = cmp.Or(s.script, v.proposer), v.stream
		if args := cmp.Or(v.keys, s.owner.keys).Child("args"); args != nil && setup.Script != nil {
			setup.Args, _ = args.JSON() // binding has reported any fault
		}
	}
	return setup, stream
}

func (p *Proposal) key(history cache.Hash, setup *Setup) cache.Key {
	space, _ := json.Marshal(p.Space) // it holds only texts and finite numbers
	origin := fmt.Appendf(nil, "proposal\t%d %s %d %t\nranges\t%s\ntrials\t%v\n", tuning.Version, p.Sampler, p.Seed, p.Maximises, space, history)
	if setup.Script != nil {
		origin = fmt.Appendf(origin, "args\t%s\nscript\t%v %d\n", setup.Args, cache.HashOf([]byte(setup.Script.Code)), scripting.Version)
	}
	return cache.Key(cache.HashOf(origin))
}

// proposalReporter passes the outcome of a proposal's task to the coordinator.
type proposalReporter struct {
	coordinator *coordinator
	trial       *trial
}

func (proposalReporter) Started()                 {}
func (proposalReporter) Progress(float64, string) {}

func (r proposalReporter) Finished(outcome Outcome, _ func()) {
	r.coordinator.mail.post(func() { r.coordinator.proposed(r.trial, outcome) })
}

func (c *coordinator) proposed(t *trial, outcome Outcome) {
	c.started--
	if outcome.Failure != "" {
		c.fail(t.proposal, outcome)
		return
	}
	entry := &cache.Entry{Parts: outcome.Parts, Seconds: outcome.Seconds}
	if c.mode == running {
		if err := c.Cache.Add(t.proposal.Key, entry, nil); err != nil {
			c.abort(err)
		}
	}
	c.beginFrom(t, entry)
}

func (c *coordinator) beginFrom(t *trial, entry *cache.Entry) {
	var values []float64
	stored := &Result{store: c.store, parts: entry.Parts}
	log, logErr := stored.Log()
	if err := cmp.Or(stored.decodeJSON(proposalPart, &values), logErr); err != nil {
		c.fail(t.proposal, c.outcomeOf(err))
		return
	}
	t.proposal.Log = log
	c.begin(t, values)
}

// begin lets a trial start with some values.
func (c *coordinator) begin(t *trial, values []float64) {
	s := t.search
	t.values, t.known, t.influences = values, s.judged, s.influences
	s.history = append(s.history, tuning.Trial{Values: values, Loss: math.NaN()})
	s.absorb(append([]float64{math.NaN()}, values...)...) // no loss is NaN, so this cannot be taken for one
	c.end(t.proposal, Cached)
}

package train

import (
	"cmp"
	"reflect"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/learn"
)

const (
	learningRateHook = "learningRate"
	dampingHook      = "damping"
	bitErrorRateHook = "bitErrorRate"
	stopHook         = "stop"
)

// A moment is what the hooks are told.
type moment struct {
	Standing
	ValidationError float64 `json:"validationError" doc:"Their error on the validation rows, or undefined without any."`
}

// A Standing is the part of a moment that every dataset has.
type Standing struct {
	Epoch int     `json:"epoch" doc:"The epoch, from 1: for stop the one that has ended, for the others the one that begins."`
	SSE   float64 `json:"sse" doc:"The sum of squared errors of the current weights on the clean training rows, as in the curve."`
}

var hookSpecs = []pipeline.HookSpec{
	{Name: learningRateHook, Doc: "Gives the epoch's learning rate. lm and lbfgs have none.", Arg: reflect.TypeFor[moment](), Returns: "number"},
	{Name: dampingHook, Doc: "Gives the epoch's damping, for sngl, lm, ekfac and script.", Arg: reflect.TypeFor[moment](), Returns: "number"},
	{Name: bitErrorRateHook, Doc: "Gives the chance of each bit flip in the epoch.", Arg: reflect.TypeFor[moment](), Returns: "number"},
	{Name: stopHook, Doc: "Says whether to end after the epoch. Its value is whether progress has stalled; epochs and stop_at end training regardless.", Arg: reflect.TypeFor[moment](), Returns: "boolean"},
}

// hooks calls the hooks that change the controls or the end. It records the calls, since making them
// again is the way to give a script its module variables back after a resume.
type hooks struct {
	rate, damping, bitErrorRate, stop *scripting.Hook
	validates                         bool // whether the dataset has validation rows; those of a rehearsal are not shown
	replays                           bool // whether a resume will need the calls
	calls                             []call
}

// A call is the calls of one epoch.
type call struct {
	Before, After moment
	Proposed      learn.Controls
	Stalled       bool
}

// newHooks returns nil for a node without any.
func newHooks(node *pipeline.Node, validates, replays bool) *hooks {
	h := &hooks{validates: validates, replays: replays, rate: node.Hook(learningRateHook), damping: node.Hook(dampingHook), bitErrorRate: node.Hook(bitErrorRateHook), stop: node.Hook(stopHook)}
	if h.first() == nil {
		return nil
	}
	return h
}

func (h *hooks) first() *scripting.Hook { return cmp.Or(h.rate, h.damping, h.bitErrorRate, h.stop) }

// argument leaves out a missing error, since a script would compute with its null as 0.
func (h *hooks) argument(m moment) any {
	if !h.validates {
		return m.Standing
	}
	return m
}

func (h *hooks) before(last learn.Point, proposed learn.Controls) (learn.Controls, error) {
	if !h.replays {
		h.calls = h.calls[:0]
	}
	h.calls = append(h.calls, call{Before: moment{Standing{proposed.Epoch, last.SSE}, last.ValidationError}, Proposed: proposed})
	return h.adjust(h.calls[len(h.calls)-1])
}

func (h *hooks) adjust(c call) (at learn.Controls, err error) {
	at = c.Proposed
	if at.Rate, err = h.rate.Number(h.argument(c.Before), at.Rate, scripting.NonNegative); err != nil {
		return at, err
	}
	if at.Damping, err = h.damping.Number(h.argument(c.Before), at.Damping, scripting.NonNegative); err != nil {
		return at, err
	}
	at.BitErrorRate, err = h.bitErrorRate.Number(h.argument(c.Before), at.BitErrorRate, scripting.Probability)
	return at, err
}

func (h *hooks) after(last learn.Point, stalled bool) (bool, error) {
	c := &h.calls[len(h.calls)-1]
	c.After, c.Stalled = moment{Standing{last.Epoch, last.SSE}, last.ValidationError}, stalled
	return h.stop.Bool(h.argument(c.After), stalled)
}

// checkpoint keeps the calls, and when loading makes them again.
func (h *hooks) checkpoint(s *learn.State) {
	if h.first().Stateless() {
		h.calls = nil
	}
	learn.List(s, &h.calls, func(c *call, s *learn.State) {
		c.Proposed.Checkpoint(s)
		s.Ints(&c.Before.Epoch, &c.After.Epoch)
		s.Floats(&c.Before.SSE, &c.Before.ValidationError, &c.After.SSE, &c.After.ValidationError)
		s.Bools(&c.Stalled)
	})
	if s.Loading() {
		s.Fail(h.replay())
	}
}

func (h *hooks) replay() error {
	for _, c := range h.calls {
		if _, err := h.adjust(c); err != nil {
			return err
		}
		if _, err := h.stop.Bool(h.argument(c.After), c.Stalled); err != nil {
			return err
		}
	}
	return nil
}

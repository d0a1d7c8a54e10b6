// Package scripted shows a network's layers to the hooks step and measure, and makes a method of the first.
package scripted

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/internal/matrix"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// The hooks' names.
const (
	StepHook    = "step"
	MeasureHook = "measure"
)

// Hooks describes them.
var Hooks = []pipeline.HookSpec{{
	Name: StepHook, Arg: reflect.TypeFor[stepCall](), Returns: "ReadonlyArray<Matrix | null>", NoValue: true,
	Doc: `Gives each layer's change of weights for a batch, or null for none. It is the method of optimizer = "script".`,
}, {
	Name: MeasureHook, Arg: reflect.TypeFor[measureCall](), Returns: "Record<string, number | null> | null", NoValue: true,
	Doc: "Gives more columns of the curve after an epoch, or null for none in this one.",
}}

type measureCall struct {
	Layers []scripting.Instance `json:"layers" ts:"readonly Layer[]" doc:"The model's layers, on all the clean training rows."`
	Epoch  int                  `json:"epoch" doc:"The epoch that has ended, from 1."`
}

// A Script is the hooks step and measure of one session, of which one may be nil, with the layers' states that they share.
type Script struct {
	step, measure, either *scripting.Hook
	net                   mlp.Network
	states                []scripting.Value
	measuring             passes
}

// New gives nil for a node with neither hook. Measure reads the rows of the problem that clean gives.
func New(node *pipeline.Node, net mlp.Network, clean func() *learn.Problem[float64]) *Script {
	s := &Script{step: node.Hook(StepHook), measure: node.Hook(MeasureHook), net: net, measuring: passes{problem: clean}}
	if s.either = cmp.Or(s.step, s.measure); s.either == nil {
		return nil
	}
	for range net {
		s.states = append(s.states, s.either.NewObject())
	}
	return s
}

// Measure calls the hook measure, if there is one, and hands add each number that it gives, or NaN for null.
func (s *Script) Measure(epoch int, weights func() []float64, add func(column string, x float64) error) error {
	if s == nil || s.measure == nil {
		return nil
	}
	c := &call{script: s, passes: &s.measuring, weights: weights(), rows: func() learn.Rows[float64] { return s.measuring.problem().Rows }}
	defer c.end()
	return s.measure.Call(measureCall{c.layers(), epoch}, nil, func(returned scripting.Value) error {
		columns, isObject := returned.Keys()
		if !isObject && !returned.IsNull() {
			return returned.Unlike("an object of numbers, such as { size: layers[0].weights.norm() }, or null")
		}
		for _, column := range columns {
			x, isNumber := returned.Get(column).Number()
			if returned.Get(column).IsNull() {
				x = math.NaN()
			} else if !isNumber || math.IsNaN(x) || math.IsInf(x, 0) {
				return fmt.Errorf("returned %v for %q, which must be a finite number or null", returned.Get(column), column)
			}
			if err := add(column, x); err != nil {
				return err
			}
		}
		return nil
	})
}

// ErrUnsaveable is wrapped by the error of a checkpoint that cannot hold all that the script remembers.
var ErrUnsaveable = errors.New("this training cannot be resumed or continued")

// snapshot copies the states, if those are all that the script remembers.
func (s *Script) snapshot() (snapshot scripting.Snapshot, matrices []storedMatrix, err error) {
	if !s.either.Stateless() {
		return snapshot, nil, fmt.Errorf("%w, since the script may remember more than its layers' state, as in a module variable or Math.random", ErrUnsaveable)
	}
	if snapshot, err = s.either.Snapshot(s.states); err != nil {
		return snapshot, nil, fmt.Errorf("%w: %v", ErrUnsaveable, err)
	}
	defer catch(&err)
	for _, instance := range snapshot.Instances {
		m, ok := instance.(value)
		if !ok {
			return snapshot, nil, fmt.Errorf("%w, since a state holds %s", ErrUnsaveable, instance.Class().Name)
		}
		numbers, transposed := m.Stored()
		matrices = append(matrices, storedMatrix{numbers, transposed})
	}
	return snapshot, matrices, nil
}

// storeState computes the deferred matrices that the script remembers, and reports whether it has found them all.
func (s *Script) storeState() bool {
	_, _, err := s.snapshot()
	return err == nil
}

type storedMatrix struct {
	matrix.Dense
	transposed bool
}

func (m *storedMatrix) checkpoint(state *learn.State) {
	state.Ints(&m.Rows, &m.Cols)
	state.Bools(&m.transposed)
	if state.Loading() {
		m.Dense = kernel.New[float64](m.Rows, m.Cols)
	}
	learn.Vectors(state, m.Data)
}

// Checkpoint keeps the layers' states.
func (s *Script) Checkpoint(state *learn.State) {
	var matrices []storedMatrix
	var objects []byte
	if !state.Loading() {
		var encoded bytes.Buffer
		snapshot, found, err := s.snapshot()
		state.Fail(err)
		state.Fail(gob.NewEncoder(&encoded).Encode(snapshot.Objects))
		objects, matrices = encoded.Bytes(), found
	}
	state.Bytes(&objects)
	learn.List(state, &matrices, (*storedMatrix).checkpoint)
	if state.Loading() {
		state.Fail(s.restore(objects, matrices))
	}
}

func (s *Script) restore(objects []byte, matrices []storedMatrix) error {
	var snapshot scripting.Snapshot
	if err := gob.NewDecoder(bytes.NewReader(objects)).Decode(&snapshot.Objects); err != nil {
		return err
	}
	for _, stored := range matrices {
		m := matrix.Of(stored.Dense)
		if stored.transposed {
			m = m.T()
		}
		snapshot.Instances = append(snapshot.Instances, value{m})
	}
	copy(s.states, s.either.Restore(snapshot))
	return nil
}

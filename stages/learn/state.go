package learn

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/ngpipe/ngpipe/stages/kernel"
)

// A State is a checkpoint that is being saved or loaded. Its methods copy values out when saving and back in
// when loading, so one function describes a type's state and the two directions cannot disagree.
type State struct {
	data    []byte
	loading bool
	err     error
}

// Save gives the bytes of what checkpoint hands over.
func Save(checkpoint func(*State)) ([]byte, error) {
	var s State
	checkpoint(&s)
	return s.data, s.err
}

var errUnfit = errors.New("the checkpoint does not fit the optimizer; if its Checkpoint has changed, raise its Version")

// Load sets what checkpoint hands over from the bytes that Save gave.
func Load(data []byte, checkpoint func(*State)) error {
	s := State{data: data, loading: true}
	checkpoint(&s)
	if len(s.data) > 0 {
		s.Fail(errUnfit)
	}
	return s.err
}

// Loading reports whether values are being copied back in.
func (s *State) Loading() bool { return s.loading }

// Fail makes Save or Load return an error, if err is one.
func (s *State) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// take gives the next n bytes to be loaded, or nil if there are too few.
func (s *State) take(n int) (taken []byte) {
	if n < 0 || n > len(s.data) {
		s.Fail(errUnfit)
		return nil
	}
	taken, s.data = s.data[:n], s.data[n:]
	return taken
}

func (s *State) word(value uint64) uint64 {
	if !s.loading {
		s.data = binary.LittleEndian.AppendUint64(s.data, value)
	} else if taken := s.take(8); taken != nil {
		return binary.LittleEndian.Uint64(taken)
	}
	return value
}

func (s *State) byte(value *byte) {
	if !s.loading {
		s.data = append(s.data, *value)
	} else if taken := s.take(1); taken != nil {
		*value = taken[0]
	}
}

// Ints keeps whole numbers.
func (s *State) Ints(values ...*int) {
	for _, value := range values {
		*value = int(s.word(uint64(*value)))
	}
}

// Floats keeps numbers.
func (s *State) Floats(values ...*float64) {
	for _, value := range values {
		*value = math.Float64frombits(s.word(math.Float64bits(*value)))
	}
}

// Bools keeps flags.
func (s *State) Bools(values ...*bool) {
	for _, value := range values {
		var word uint64
		if *value {
			word = 1
		}
		*value = s.word(word) == 1
	}
}

// Bytes keeps bytes of any length.
func (s *State) Bytes(value *[]byte) {
	length := len(*value)
	s.Ints(&length)
	if s.loading {
		*value = s.take(length)
	} else {
		s.data = append(s.data, *value...)
	}
}

// Vectors keeps the elements of slices, which have their lengths before they are loaded.
func Vectors[T kernel.Float](s *State, vectors ...[]T) {
	for _, vector := range vectors {
		var err error
		if s.loading {
			_, err = binary.Decode(s.take(binary.Size(vector)), binary.LittleEndian, vector)
		} else {
			s.data, err = binary.Append(s.data, binary.LittleEndian, vector)
		}
		s.Fail(err)
	}
}

// List keeps a slice that grows, each item by its own checkpoint, which must keep something.
func List[E any](s *State, list *[]E, checkpoint func(*E, *State)) {
	length := len(*list)
	s.Ints(&length)
	if s.loading {
		if length < 0 || length > len(s.data) {
			s.Fail(errUnfit)
			return
		}
		*list = slices.Grow([]E(nil), length+length/8)[:length]
	}
	for i := range *list {
		checkpoint(&(*list)[i], s)
	}
}

// Series keeps a slice of numbers that grows.
func Series(s *State, values *[]float64) {
	List(s, values, func(value *float64, s *State) { s.Floats(value) })
}

// checkpointCurve keeps of each point only the numbers that differ from those before it, as most of a long curve's never change.
func checkpointCurve(s *State, curve *[]Point) {
	var last Point
	List(s, curve, func(p *Point, s *State) {
		now, before := p.numbers(), last.numbers()
		var changed byte
		for i := range now {
			if math.Float64bits(*now[i]) != math.Float64bits(*before[i]) {
				changed |= 1 << i
			}
		}
		s.byte(&changed)
		for i := range now {
			if changed&(1<<i) != 0 {
				s.Floats(now[i])
			} else {
				*now[i] = *before[i]
			}
		}
		p.Epoch = last.Epoch + 1
		last = *p
	})
}

func (p *Point) numbers() [8]*float64 {
	return [...]*float64{&p.Rate, &p.Damping, &p.BitErrorRate, &p.Shrink, &p.SSE, &p.ValidationError, &p.ValidationCriterion, &p.EffectiveRate}
}

// Checkpoint keeps the controls.
func (c *Controls) Checkpoint(s *State) {
	s.Ints(&c.Epoch)
	s.Floats(&c.Rate, &c.Damping, &c.BitErrorRate, &c.Shrink)
}

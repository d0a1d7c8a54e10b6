package sheet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/ngpipe/ngpipe/stages/internal/crew"
)

// A Consumer takes the blocks that one goroutine parses.
type Consumer interface {
	// Prepare runs while other consumers work on other blocks.
	Prepare(*Block) error
	// Commit follows it, for one block at a time and in the order of the file.
	Commit(*Block) error
}

// A Plan says what to read of each row.
type Plan struct {
	Types    []Type // for each column
	Verbatim []int  // the columns whose cells are wanted as text, unchanged
	// EveryRow makes a row of one that has no values, where it would be passed over.
	EveryRow bool
	Cores    int
}

// Stream reads the rows, with a consumer for each core. Of several faults it returns the first in the file.
func (r *Reader) Stream(ctx context.Context, plan Plan, newConsumer func() Consumer) error {
	s := stream{Reader: r, turn: make(chan error, 1)}
	s.turn <- nil
	r.abandoned = make([]atomic.Bool, len(plan.Types))
	if r.source.isShort() {
		plan.Cores = 1
	}
	crew.Each(plan.Cores, func(int) { s.work(ctx, plan, newConsumer()) })
	r.source = nil // with its buffers
	if err := <-s.turn; err != errEnded {
		return err
	}
	return nil
}

// errEnded stops a stream at the row that the key end names.
var errEnded = errors.New("the table has ended")

type stream struct {
	*Reader
	mu   sync.Mutex
	done bool
	// turn gets the outcome of the chunk that was read last, once that and all before it have been committed.
	turn chan error
}

func (s *stream) work(ctx context.Context, plan Plan, consumer Consumer) {
	b := s.newBuilder(plan)
	piece := s.source.newPiece(b)
	for {
		s.mu.Lock()
		if s.done {
			s.mu.Unlock()
			return
		}
		b.reset()
		last, err := false, ctx.Err()
		if err == nil {
			last, err = piece.take()
		}
		mine, following := s.turn, make(chan error, 1)
		s.turn, s.done = following, last || err != nil
		s.mu.Unlock()

		if err == nil {
			err = piece.cut()
		}
		if err == nil {
			err = b.finish(last)
		}
		if err == nil {
			err = consumer.Prepare(&b.Block)
		}
		if earlier := <-mine; earlier != nil {
			err = earlier
		} else if err == nil {
			s.passed.add(b.skipped)
			err = consumer.Commit(&b.Block)
		}
		if err == nil && b.ended {
			err = errEnded
		}
		following <- err
		if err != nil {
			return
		}
	}
}

package sheet

import (
	"context"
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
	Types    []Type // for each column; not Auto
	Verbatim []int  // the columns whose cells are wanted as text, unchanged
	Cores    int
}

// Stream reads the rows, with a consumer for each core. Of several faults it returns the first in the file.
func (r *Reader) Stream(ctx context.Context, plan Plan, newConsumer func() Consumer) error {
	s := stream{Reader: r, turn: make(chan error, 1)}
	s.turn <- nil
	r.abandoned = make([]atomic.Bool, len(plan.Types))
	if r.source.ended {
		plan.Cores = 1
	}
	crew.Each(plan.Cores, func(int) { s.work(ctx, plan, newConsumer()) })
	return <-s.turn
}

type stream struct {
	*Reader
	mu   sync.Mutex
	done bool
	// turn gets the outcome of the chunk that was read last, once that and all before it have been committed.
	turn chan error
}

func (s *stream) work(ctx context.Context, plan Plan, consumer Consumer) {
	p := s.newParser(plan.Types, plan.Verbatim)
	var c chunk
	for {
		s.mu.Lock()
		if s.done {
			s.mu.Unlock()
			return
		}
		err := ctx.Err()
		if err == nil {
			c, err = s.nextChunk(c.text)
		}
		mine, following := s.turn, make(chan error, 1)
		s.turn, s.done = following, c.final || err != nil
		s.mu.Unlock()

		if err == nil {
			err = p.parse(c)
		}
		if err == nil {
			err = consumer.Prepare(&p.Block)
		}
		if earlier := <-mine; earlier != nil {
			err = earlier
		} else if err == nil {
			s.passed.add(p.skipped)
			err = consumer.Commit(&p.Block)
		}
		if following <- err; err != nil {
			return
		}
	}
}

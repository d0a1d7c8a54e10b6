package pipeline

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// A Stream is all that a node's random numbers depend on.
type Stream struct {
	Seed      int64
	Name      string
	Replicate int
	Round     int
	// Branch counts a beam's states from 0.
	Branch int `json:",omitempty"`
}

// A Substream is a use of random numbers. Drawing from one does not move another. A kind may name its own.
type Substream string

// The usual substreams.
const (
	Weights Substream = "weights"
	Noise   Substream = "noise"
	Batches Substream = "batches"
	scripts Substream = "scripts"
)

func (s Stream) source(sub Substream) *rand.PCG {
	if s.Branch > 0 {
		sub += Substream(fmt.Sprint("\n", s.Branch))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %d %d %q", s.Seed, s.Name, s.Replicate, s.Round, sub))
	return rand.NewPCG(binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:]))
}

// Source returns a substream from its start. Its state can be marshalled into a checkpoint.
func (n *Node) Source(sub Substream) *rand.PCG { return n.task.Stream.source(sub) }

// Rand returns a generator on a substream, from its start.
func (n *Node) Rand(sub Substream) *rand.Rand { return rand.New(n.Source(sub)) }

// Seed returns a seed below 2³¹ for another program's generator. No two replicates of a stage share one.
func (n *Node) Seed() int {
	stream := n.task.Stream
	step := uint64(stream.Replicate) * 0x9E3779B1 // odd, so that multiples differ modulo a power of two
	stream.Replicate = 0
	return int((stream.source("seed").Uint64() + step) % (1 << 31))
}

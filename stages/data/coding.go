package data

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/ngpipe/ngpipe/stages/codes"
)

// A Coding says that a dataset's rows are the messages and words of a code.
type Coding struct {
	Code    codes.Code `json:"code"`
	Decodes bool       `json:"decodes,omitempty"` // whether the words are the inputs
	// Channel is the noise on the inputs. Received says that the rows have been through it; otherwise training draws it.
	Channel  codes.Channel `json:"channel,omitzero"`
	Received bool          `json:"received,omitempty"`
}

// Rows gives so many clean rows, as [codes.Code.Messages] picks them.
func (c *Coding) Rows(count int, random *rand.Rand) Rows {
	named := func(prefix string, values [][]float64) (columns []Column) {
		for i, numbers := range values {
			columns = append(columns, Numbers(fmt.Sprint(prefix, i+1), numbers))
		}
		return columns
	}
	bits := c.Code.Messages(count, random)
	messages, words := named("m", bits), named("c", c.Code.Encode(bits))
	if c.Decodes {
		return Rows{Inputs: words, Targets: messages}
	}
	return Rows{Inputs: messages, Targets: words}
}

// Send adds a channel's noise to columns of bits, overwriting their memory.
func (c *Coding) Send(columns []Column, channel codes.Channel, random *rand.Rand) {
	for _, column := range columns {
		channel.Send(c.Code, column.Numbers, random)
	}
}

// applyToCode is Apply for the clean rows of a code, all of which are training rows.
func (n Noise) applyToCode(d *Dataset, random *rand.Rand) {
	coding := *d.Coding
	d.Coding, d.Noise = &coding, n
	coding.Channel.BitErrorRate = 0
	if n.FlipsInputs() && n.BitErrorRate > 0 {
		coding.Channel = codes.Channel{BitErrorRate: n.BitErrorRate}
	}
	if n.Copies == 0 {
		return
	}
	d.Train, d.Noise, coding.Received = d.Train.Repeated(n.Copies), Noise{Flip: n.Flip}, true

	// Each level of noise has draws of its own, so that the points of a curve are independent and share no row.
	level := math.Float64bits(n.BitErrorRate + coding.Channel.Deviation(coding.Code))
	random = rand.New(rand.NewPCG(random.Uint64(), level))
	if level != 0 {
		d.Train.Origin = Origin{Table: random.Uint64(), IDs: make([]uint64, d.Train.Len())}
		for row := range d.Train.Origin.IDs {
			d.Train.Origin.IDs[row] = random.Uint64()
		}
	}
	coding.Send(d.Train.Inputs, coding.Channel, random)
	if n.FlipsTargets() {
		coding.Send(d.Train.Targets, codes.Channel{BitErrorRate: n.BitErrorRate}, random)
	}
}

// IsFresh reports whether the rows are independent draws from a noisy channel. One that equals a row from elsewhere
// does so by chance, as the next word from the channel would.
func (c *Coding) IsFresh() bool { return c != nil && c.Received && c.Channel.IsNoisy() }

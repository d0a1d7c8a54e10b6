package dataset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
)

// The limits of a code, whose rows number 2 to the power of its message bits.
const (
	maxMessageBits = 20
	maxCodeCells   = 1 << 26
)

// namedGenerators has eq. 46 of Bastian, Gunther and Moon, "A Simplified Natural Gradient Learning Algorithm".
var namedGenerators = map[string]generator{
	"ldpc": {"00111", "10011", "01101", "11010", "11100", "10000", "01000", "00100", "00010", "00001"},
	"xor":  {"11"},
}

type code struct {
	Generator generator `toml:"generator" type:"name or rows of bits" doc:"\"ldpc\" (5 bits to 10), \"xor\" (2 bits to 1), or a row for each code bit with a 1 at each message bit that it sums, as in [[1, 0], [1, 1]] or [\"10\", \"11\"]."`
	Direction string    `toml:"direction" enum:"encode,decode" doc:"Whether to predict the code word from the message, or the message from the code word."`
	data.Noise
}

func newCode() pipeline.Stage {
	return &code{Generator: namedGenerators["ldpc"], Direction: "encode", Noise: data.NoNoise}
}

// A generator is a matrix over GF(2), as rows of the digits 0 and 1.
type generator []string

func (g generator) MarshalJSON() ([]byte, error) { return json.Marshal([]string(g)) }

func (g *generator) UnmarshalJSON(text []byte) error {
	var name string
	if json.Unmarshal(text, &name) == nil {
		if *g = namedGenerators[name]; *g == nil {
			return fmt.Errorf(`there is no generator %q: write "ldpc", "xor" or rows of bits`, name)
		}
		return nil
	}
	var rows []json.RawMessage
	if json.Unmarshal(text, &rows) != nil || len(rows) == 0 {
		return errors.New(`write "ldpc", "xor" or rows of bits, as in [[1, 0], [1, 1]]`)
	}
	*g = make(generator, len(rows))
	for i, row := range rows {
		var list []float64
		if json.Unmarshal(row, &list) == nil {
			for _, bit := range list {
				(*g)[i] += map[float64]string{0: "0", 1: "1"}[bit]
			}
		} else if json.Unmarshal(row, &(*g)[i]) == nil {
			(*g)[i] = strings.ReplaceAll((*g)[i], " ", "")
		}
		switch digits := (*g)[i]; {
		case digits == "" || strings.Trim(digits, "01") != "" || len(digits) < len(list):
			return fmt.Errorf(`row %d must be bits, as in [1, 0, 1] or "101"`, i+1)
		case len(digits) != len((*g)[0]):
			return fmt.Errorf("row %d has %d bits, but row 1 has %d", i+1, len(digits), len((*g)[0]))
		}
	}
	return nil
}

// masks has each row as a number whose highest bit is the first message bit's.
func (g generator) masks() []uint {
	masks := make([]uint, len(g))
	for i, row := range g {
		for _, digit := range row {
			masks[i] = masks[i]<<1 | uint(digit-'0')
		}
	}
	return masks
}

func (g generator) rank() int {
	var basis []uint
	for _, mask := range g.masks() {
		for _, vector := range basis {
			mask = min(mask, mask^vector)
		}
		if mask != 0 {
			basis = append(basis, mask)
		}
	}
	return len(basis)
}

func (c *code) Check(check *pipeline.Check) {
	switch messageBits := len(c.Generator[0]); {
	case messageBits > maxMessageBits:
		check.Fail("generator", "the generator has %d message bits, and the limit is %d", messageBits, maxMessageBits)
	case (messageBits+len(c.Generator))<<messageBits > maxCodeCells:
		check.Fail("generator", "%d messages with %d code bits each pass the limit of %d values", 1<<messageBits, len(c.Generator), maxCodeCells)
	case c.Direction == "decode" && c.Generator.rank() < messageBits:
		check.Fail("direction", "this code cannot be decoded, since different messages share a code word: "+
			"the generator needs a row for each code bit, and a rank equal to the %d bits in a row", messageBits)
	}
}

func (c *code) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	return Finish(node, out, c.dataset(), c.Noise)
}

func (c *code) dataset() *data.Dataset {
	messageBits := len(c.Generator[0])
	parity := func(name string, number int, mask uint) data.Column {
		values := make([]float64, 1<<messageBits)
		for message := range values {
			values[message] = float64(2*(bits.OnesCount(uint(message)&mask)%2) - 1)
		}
		return data.Numbers(fmt.Sprint(name, number), values)
	}
	var rows data.Rows
	for i := range messageBits {
		rows.Inputs = append(rows.Inputs, parity("m", i+1, 1<<(messageBits-1-i)))
	}
	for i, mask := range c.Generator.masks() {
		rows.Targets = append(rows.Targets, parity("c", i+1, mask))
	}
	if c.Direction == "decode" {
		rows.Inputs, rows.Targets = rows.Targets, rows.Inputs
	}
	return &data.Dataset{Train: rows}
}

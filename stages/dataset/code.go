package dataset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/codes"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// The limits of a code's rows, which without the key messages number 2 to the power of its message bits.
const (
	maxListedBits = 20
	maxCodeCells  = 1 << 26
)

const codeInput = "code"

type code struct {
	Generator   *matrix  `toml:"generator" type:"name or rows of bits" doc:"A name such as \"hamming(7,4)\", \"bch(15,7)\", \"golay(23,12)\", \"repetition(3)\", \"polar(16,8)\", \"random(16,8)\", \"xor\" (2 bits to 1) or \"ldpc\" (5 bits to 10), which is the default. Or a row for each code bit with a 1 at each message bit that it sums, as in [[1, 0], [1, 1]] or [\"10\", \"11\"]."`
	ParityCheck *matrix  `toml:"parity_check" type:"path or rows of bits" doc:"In place of generator: an alist file, or a row for each check with a 1 at each code bit that it sums. Redundant checks are allowed. The message takes the earliest bits of the word that can hold it."`
	Direction   string   `toml:"direction" enum:"encode,decode" doc:"Whether to predict the code word from the message, or the message from the code word."`
	Messages    *int     `toml:"messages" min:"1" doc:"How many messages to draw at random, in place of each one once. None comes again before all have come."`
	EbN0        *float64 `toml:"ebn0_db" min:"-50" max:"50" doc:"Add Gaussian noise to the code words in place of flips, at this Eb/N0 in decibels."`
	data.Noise
}

func newCode() pipeline.Stage { return &code{Direction: "encode", Noise: data.NoNoise} }

// A matrix is rows of bits, or a name or path that stands for them.
type matrix struct {
	name string
	rows []string
}

func (m matrix) MarshalJSON() ([]byte, error) {
	if m.rows == nil {
		return json.Marshal(m.name)
	}
	return json.Marshal(m.rows)
}

func (m *matrix) UnmarshalJSON(text []byte) error {
	*m = matrix{}
	if json.Unmarshal(text, &m.name) == nil {
		return nil
	}
	var rows []json.RawMessage
	if json.Unmarshal(text, &rows) != nil || len(rows) == 0 {
		return errors.New("write a text, or rows of bits as in [[1, 0], [1, 1]]")
	}
	m.rows = make([]string, len(rows))
	for i, row := range rows {
		var list []float64
		if json.Unmarshal(row, &list) == nil {
			m.rows[i] = bitDigits(list)
		} else if json.Unmarshal(row, &m.rows[i]) == nil {
			m.rows[i] = strings.ReplaceAll(m.rows[i], " ", "")
		}
	}
	bits, err := codes.ParseRows(m.rows)
	if err == nil && len(bits[0]) > codes.MaxLength {
		return fmt.Errorf("a row has %d bits, and the limit is %d", len(bits[0]), codes.MaxLength)
	}
	return err
}

// bitDigits gives "" unless all the numbers are bits.
func bitDigits(numbers []float64) string {
	digits := make([]byte, len(numbers))
	for i, x := range numbers {
		if x != 0 && x != 1 {
			return ""
		}
		digits[i] = '0' + byte(x)
	}
	return string(digits)
}

func (c *code) decodes() bool { return c.Direction == "decode" }

func (c *code) Check(check *pipeline.Check) {
	switch {
	case c.EbN0 == nil:
	case c.BitErrorRate > 0:
		check.Fail("ebn0_db", "ebn0_db and bit_error_rate are two channels: leave one out, or set bit_error_rate = 0")
	case !c.decodes() || c.Flip != data.NoNoise.Flip:
		check.Fail("ebn0_db", `Gaussian noise falls on the code words that a decoder is given, so ebn0_db needs direction = "decode" and no flip`)
	}
	switch {
	case c.Generator != nil && c.ParityCheck != nil:
		check.Fail("parity_check", "generator and parity_check are two ways to give the code: leave one out")
	case c.ParityCheck != nil && c.ParityCheck.rows == nil:
		check.File("parity_check", c.ParityCheck.name)
	case c.Generator != nil || c.ParityCheck != nil || !check.HasInput(codeInput):
		key := "generator"
		if c.ParityCheck != nil {
			key = "parity_check"
		}
		code, err := c.written()
		if err == nil {
			_, err = c.countRows(code)
		}
		if err != nil {
			check.Fail(key, "%v", err)
		}
	}
}

// written gives the code that stands in the recipe itself.
func (c *code) written() (codes.Code, error) {
	switch {
	case c.ParityCheck != nil:
		checks, _ := codes.ParseRows(c.ParityCheck.rows) // as UnmarshalJSON has
		return codes.FromChecks(checks)
	case c.Generator == nil:
		return codes.Named("ldpc")
	case c.Generator.rows == nil:
		return codes.Named(c.Generator.name)
	}
	rows, err := codes.ParseRows(c.Generator.rows)
	return codes.Code(rows), err
}

// load gives the code, wherever it is.
func (c *code) load(node *pipeline.Node) (codes.Code, error) {
	if c.ParityCheck != nil && c.ParityCheck.rows == nil {
		return readAlist(node, c.ParityCheck.name)
	}
	input := node.Input(codeInput)
	if input == nil || c.Generator != nil || c.ParityCheck != nil {
		return c.written()
	}
	d, err := parts.Dataset.Get(input)
	if err != nil {
		return nil, err
	}
	if d.Coding == nil {
		return nil, errors.New("the input code must be a stage of the kind code")
	}
	return d.Coding.Code, nil
}

func readAlist(node *pipeline.Node, path string) (codes.Code, error) {
	file, err := node.Open("parity_check", path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	checks, err := codes.ReadAlist(file)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as an alist file: %w", path, err)
	}
	code, err := codes.FromChecks(checks)
	if err != nil {
		return nil, fmt.Errorf("%s: %w, and an alist file begins with the number of columns", path, err)
	}
	return code, nil
}

// countRows gives the number of messages, or says why the code does not suit the other keys.
func (c *code) countRows(code codes.Code) (rows int, err error) {
	n, k := code.Length(), code.MessageBits()
	if c.decodes() && n < k {
		return 0, fmt.Errorf("this code cannot be decoded, since it turns %d message bits into %d code bits: "+
			"the generator needs a row for each code bit, so transpose one that has a row for each message bit", k, n)
	}
	if c.decodes() && code.Rank() < k {
		return 0, fmt.Errorf("this code cannot be decoded, since different messages share a code word: "+
			"the generator has the rank %d, and needs a rank equal to the %d bits in a row", code.Rank(), k)
	}
	most := maxCodeCells / (n + k)
	switch {
	case c.Messages == nil && (k > maxListedBits || 1<<k > most):
		return 0, fmt.Errorf("a code of %d message bits and %d code bits has too many messages to list: draw some, as with messages = %d", k, n, min(most, 100_000))
	case c.Messages == nil:
		return 1 << k, nil
	case *c.Messages > most:
		return 0, fmt.Errorf("%d messages of %d bits with their %d code bits pass the limit of %d values: set messages to at most %d", *c.Messages, k, n, maxCodeCells, most)
	}
	return *c.Messages, nil
}

func (c *code) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	code, err := c.load(node)
	if err != nil {
		return err
	}
	rows, err := c.countRows(code)
	if err != nil {
		return err
	}
	coding := &data.Coding{Code: code, Decodes: c.decodes(), Channel: codes.Channel{EbN0: c.EbN0}}
	out.Metric("code_bits", float64(code.Length()))
	out.Metric("message_bits", float64(code.MessageBits()))
	return record(node, out, &data.Dataset{Train: coding.Rows(rows, node.Rand("messages")), Coding: coding}, c.Noise)
}

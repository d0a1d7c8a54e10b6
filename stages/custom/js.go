package custom

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/scripting"
	"github.com/ngpipe/ngpipe/stages/data"
)

//go:embed declarations.d.ts
var declarations string

// script is the kind js.
type script struct {
	TimeLimit float64 `toml:"time_limit" above:"0" max:"1000000" doc:"The most seconds of CPU time that run may take."`
	declared
	data.Noise
}

func newScript() pipeline.Stage {
	return &script{TimeLimit: scripting.CallTimeLimit.Seconds(), Noise: data.NoNoise}
}

func (s *script) Check(c *pipeline.Check) {
	if !c.HasHook("run") {
		c.Fail("js", "a js stage needs js or script, with `export function run({ inputs, args }) { … }`")
	}
}

type runArg struct {
	Inputs scripting.Record `json:"inputs"`
}

func (s *script) Run(_ context.Context, node *pipeline.Node, out *pipeline.Output) error {
	s.declare(out)
	node.SetHookTimeLimit(time.Duration(s.TimeLimit * float64(time.Second)))
	err := node.Hook("run").Call(runArg{pipeline.ScriptInputs(node.Inputs(), showResult)}, nil, func(returned scripting.Value) error {
		return returnedOutput{node, out, s.Noise}.read(returned)
	})
	if errors.Is(err, scripting.ErrTimeLimit) {
		return fmt.Errorf("%w If not, raise time_limit", err)
	}
	return err
}

// returnedOutput records what a script returned.
type returnedOutput struct {
	node  *pipeline.Node
	out   *pipeline.Output
	noise data.Noise
}

var (
	// outputKeys are read in this order, so that the script's own metrics stand over those of what it passes on.
	outputKeys = []string{"pass", "dataset", "model", "metrics", "notes", "tables", "files"}
	// inputKeys come with { ...inputs.NAME }, and are no part of an output.
	inputKeys = []string{"axes", "settings"}
)

func (r returnedOutput) read(returned scripting.Value) error {
	if _, isInput := returned.Origin().(*pipeline.Result); isInput {
		return r.readKey("pass", returned)
	}
	keys, isObject := returned.Keys()
	if !isObject {
		return returned.Unlike("an object such as { metrics: { … } }, or an input")
	}
	for _, key := range keys {
		if _, isNumber := returned.Get(key).Number(); isNumber {
			return fmt.Errorf("returned the number %s by itself; return { metrics: { %[1]s } }", key)
		} else if !slices.Contains(outputKeys, key) && !slices.Contains(inputKeys, key) {
			return fmt.Errorf("returned the unknown key %q%s", key, pipeline.Suggest(key, outputKeys))
		}
	}
	if returned.Get("dataset").Absent() && r.noise != data.NoNoise {
		return errors.New("returned no dataset for the stage's noise keys to act on")
	}
	for _, key := range outputKeys {
		if value := returned.Get(key); !value.Absent() {
			if err := r.readKey(key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r returnedOutput) readKey(key string, value scripting.Value) error {
	switch key {
	case "pass":
		input, isInput := value.Origin().(*pipeline.Result)
		if !isInput {
			return unlike(key, value, "one of the inputs itself, such as inputs.data")
		}
		r.out.Pass(input, pipeline.Everything)
		return nil
	case "model":
		return r.readModel(value)
	case "dataset":
		return r.readDataset(value)
	}
	names, isObject := value.Keys()
	if !isObject {
		return unlike(key, value, "an object with a key for each")
	}
	for _, name := range names {
		if err := r.readMember(key, name, value.Get(name)); err != nil {
			return err
		}
	}
	return nil
}

func (r returnedOutput) readMember(key, name string, value scripting.Value) error {
	path := key + "." + name
	text, isText := value.Text()
	switch {
	case key == "metrics":
		x, ok := numberOf(value)
		if !ok || math.IsNaN(x) || math.IsInf(x, 0) {
			return unlike(path, value, "a finite number")
		}
		r.out.Metric(name, x)
	case key == "tables":
		table, err := readTable(path, value)
		r.out.Table(name, table)
		return err
	case !isText:
		return unlike(path, value, "a text")
	case key == "notes":
		r.out.Note(name, text)
	default:
		r.out.File(name, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		})
	}
	return nil
}

func unlike(path string, value scripting.Value, wanted string) error {
	return fmt.Errorf("%s is %v, and must be %s", path, value, wanted)
}

// numberOf reads a number, or true or false as 1 or 0.
func numberOf(value scripting.Value) (float64, bool) {
	if truth, ok := value.Bool(); ok && truth {
		return 1, true
	} else if ok {
		return 0, true
	}
	return value.Number()
}

package pipeline

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/tuning"
	"github.com/ngpipe/ngpipe/scripting"
)

const proposeHook = "propose"

// TuneHooks describes the hooks of `tune`, which a stage of any kind may export.
func TuneHooks() []HookSpec {
	return []HookSpec{{
		Name: proposeHook, Arg: reflect.TypeFor[proposeArg](), Returns: "Record<string, any>",
		Doc: "Gives the next trial's settings, under the keys of the ranges. A key that it leaves out keeps the sampler's value.",
	}}
}

// hookNames lists the hooks that the stage's script may export.
func (s *plannedStage) hookNames() []string {
	if s.keys.Child("tune") != nil {
		return append(s.kind.hookNames(), proposeHook)
	}
	return s.kind.hookNames()
}

// takeScript gives the variant its stage's script. One that only proposes is no part of a node, so that editing it leaves the trials cached.
func (v *variant) takeScript(script *scripting.Bundle) {
	if script.Has(proposeHook) {
		v.proposer = script
	}
	if v.proposer == nil || len(script.Exports) > 1 {
		v.Script = script
	}
}

type proposeArg struct {
	Trial  int          `json:"trial" doc:"The number of the trial to propose, from 1."`
	Trials []shownTrial `json:"trials" doc:"The earlier trials, in order."`
}

type shownTrial struct {
	Trial    int             `json:"trial" doc:"Its number."`
	Settings json.RawMessage `json:"settings" doc:"Its value of each range."`
	Value    json.RawMessage `json:"value" ts:"number | null" doc:"Its figure of the metric, or null if it has failed or is under way."`
	Pending  bool            `json:"pending" doc:"Whether it is under way."`
}

// settingsOf labels a trial's values with their keys.
func settingsOf(space tuning.Space, values []float64) Point {
	settings := make(Point, len(values))
	for i, value := range values {
		settings[i] = Coordinate{space[i].Key, Label(space[i].JSON(value))}
	}
	return settings
}

// askHook lets a hook, which may be nil, replace some of the sampler's values.
func (p *Proposal) askHook(hook *scripting.Hook, values []float64) ([]float64, error) {
	if hook == nil {
		return values, nil
	}
	object := func(values []float64) json.RawMessage {
		text, _ := settingsOf(p.Space, values).MarshalJSON() // it never fails
		return text
	}
	arg := proposeArg{Trial: len(p.Earlier) + 1, Trials: make([]shownTrial, len(p.Earlier))}
	for i, t := range p.Earlier {
		shown := shownTrial{i + 1, object(t.Values), json.RawMessage("null"), math.IsNaN(t.Loss)}
		if p.Maximises {
			t.Loss = -t.Loss
		}
		if isFinite(t.Loss) {
			shown.Value = fmt.Append(nil, t.Loss)
		}
		arg.Trials[i] = shown
	}
	return values, hook.Call(arg, object(values), func(returned scripting.Value) error { return p.readSettings(returned, "", values) })
}

// readSettings takes the values that a hook returned. A dotted key may also be given as an object within.
func (p *Proposal) readSettings(returned scripting.Value, prefix string, values []float64) error {
	names, isObject := returned.Keys()
	if !isObject {
		return returned.Unlike("an object with values for the ranges")
	}
	keys := make([]string, len(p.Space))
	for i, r := range p.Space {
		keys[i] = r.Key
	}
	for _, name := range names {
		key, value := prefix+name, returned.Get(name)
		var err error
		if i := slices.Index(keys, key); i >= 0 {
			values[i], err = readValue(p.Space[i], value)
		} else if slices.ContainsFunc(keys, func(other string) bool { return strings.HasPrefix(other, key+".") }) {
			err = p.readSettings(value, key+".", values)
		} else {
			err = fmt.Errorf("returned a value for %q, which has no range%s", key, Suggest(key, keys))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readValue(r tuning.Range, value scripting.Value) (float64, error) {
	for i, choice := range r.Choices {
		var wanted any
		if json.Unmarshal([]byte(choice), &wanted) == nil && isEqual(value, wanted) {
			return float64(i), nil
		}
	}
	number, isNumber := value.Number()
	if !r.IsChoice() && isNumber && r.Min <= number && number <= r.Max && (!r.Whole || number == math.Trunc(number)) {
		return number, nil
	}
	return 0, fmt.Errorf("returned %s for %s, which must be %v", value, r.Key, r)
}

// isEqual compares a script's value with one from JSON.
func isEqual(value scripting.Value, wanted any) bool {
	switch wanted := wanted.(type) {
	case float64:
		number, is := value.Number()
		return is && number == wanted
	case string:
		text, is := value.Text()
		return is && text == wanted
	case bool:
		truth, is := value.Bool()
		return is && truth == wanted
	case []any:
		length, is := value.Len()
		is = is && length == len(wanted)
		for i, item := range wanted {
			is = is && isEqual(value.Index(i), item)
		}
		return is
	case map[string]any:
		keys, is := value.Keys()
		is = is && len(keys) == len(wanted)
		for key, item := range wanted {
			is = is && isEqual(value.Own(key), item)
		}
		return is
	}
	return false
}

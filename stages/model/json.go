package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/prepare"
)

const (
	jsonFormat    = "ngpipe model"
	latestVersion = 2
)

type jsonHeading struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// jsonModel is all of a model but its body, which follows under the key of its sort.
type jsonModel struct {
	jsonHeading
	data.Encoding
	Options
}

// MarshalJSON gives the form that WriteJSON writes, without its indentation.
func (m *Model) MarshalJSON() ([]byte, error) {
	head, err := json.Marshal(jsonModel{jsonHeading{jsonFormat, m.Version()}, m.Encoding, m.Options})
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(m.Body)
	return fmt.Appendf(head[:len(head)-1], ",%q:%s}", m.Body.key(), body), err
}

// UnmarshalJSON reads the form that WriteJSON writes. It leaves the checks to [Model.Check].
func (m *Model) UnmarshalJSON(text []byte) error {
	var stored jsonModel
	var values map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(text, &stored), json.Unmarshal(text, &values)); err != nil {
		return err
	}
	keys := slices.Sorted(maps.Keys(sorts))
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return values[key] == nil || string(values[key]) == "null" })
	if len(given) != 1 {
		return fmt.Errorf("it needs one of the keys %s", strings.Join(keys, ", "))
	}
	body, err := sorts[given[0]].json(values[given[0]])
	*m = Model{stored.Encoding, body, stored.Options}
	return err
}

// WriteJSON writes the form that [Load] and [ReadJSON] read. It keeps every bit of the weights.
func (m *Model) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	if m.Version() == 1 { // later ones can be so large that nobody reads them, and a number on each line doubles them
		encoder.SetIndent("", " ")
	}
	return encoder.Encode(m)
}

// Load reads a model from a file that `ngpipe export --format json` wrote.
func Load(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m, err := ReadJSON(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// ErrNoModel reports a text that does not even claim to be a model.
var ErrNoModel = errors.New("this is not a whole model in JSON")

// ReadJSON reads what WriteJSON wrote, and refuses a model whose parts do not fit together.
func ReadJSON(in io.Reader) (*Model, error) {
	var text json.RawMessage
	var heading jsonHeading
	// A shell on Windows saves redirected output with a byte-order mark.
	err := json.NewDecoder(transform.NewReader(in, unicode.BOMOverride(transform.Nop))).Decode(&text)
	if err == nil {
		err = json.Unmarshal(text, &heading)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrNoModel, err)
	case heading.Format != jsonFormat:
		return nil, fmt.Errorf("%w: it lacks the \"format\": %q that `ngpipe export` writes", ErrNoModel, jsonFormat)
	case heading.Version < 1 || heading.Version > latestVersion:
		return nil, fmt.Errorf("the model's format has version %d, and this ngpipe reads versions up to %d", heading.Version, latestVersion)
	}
	m := new(Model)
	err = m.UnmarshalJSON(text)
	if err == nil {
		err = m.Check()
	}
	if err == nil {
		_, err = prepare.Compile(m.Encoding.Source.Preparation)
	}
	if err != nil {
		return nil, fmt.Errorf("the model is damaged: %w", err)
	}
	return m, nil
}

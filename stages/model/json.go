package model

import (
	"bytes"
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

// A jsonModel has its body under the key of its sort. It has no methods for JSON, so that a whole ensemble is read or written in
// one pass: each level of such methods would scan its text again.
type jsonModel struct {
	jsonHeading
	data.Encoding
	Options
	Network    *Network      `json:"layers,omitempty"`
	Stochastic *Stochastic   `json:"stochastic_perceptron,omitempty"`
	Sparse     *Sparse       `json:"sparse_network,omitempty"`
	Trees      *Trees        `json:"trees,omitempty"`
	Ensemble   *jsonEnsemble `json:"ensemble,omitempty"`
}

type jsonEnsemble struct {
	Members   []jsonModel `json:"members"`
	Weights   []float64   `json:"weights"`
	Sharpness float64     `json:"sharpness,omitempty"`
}

func (m *Model) stored() jsonModel {
	stored := jsonModel{jsonHeading: jsonHeading{jsonFormat, m.Version()}, Encoding: m.Encoding, Options: m.Options}
	switch body := m.Body.(type) {
	case Network:
		stored.Network = &body
	case Stochastic:
		stored.Stochastic = &body
	case Sparse:
		stored.Sparse = &body
	case Trees:
		stored.Trees = &body
	case Ensemble:
		stored.Ensemble = &jsonEnsemble{Weights: body.Weights, Sharpness: body.Sharpness}
		for _, member := range body.Members {
			stored.Ensemble.Members = append(stored.Ensemble.Members, member.stored())
		}
	}
	return stored
}

func (stored *jsonModel) model() (*Model, error) {
	bodies := slices.Concat(given(stored.Network), given(stored.Stochastic), given(stored.Sparse), given(stored.Trees))
	if e := stored.Ensemble; e != nil {
		body := Ensemble{Members: make([]*Model, len(e.Members)), Weights: e.Weights, Sharpness: e.Sharpness}
		for i := range e.Members {
			var err error
			if body.Members[i], err = e.Members[i].model(); err != nil {
				return nil, fmt.Errorf("member %d: %w", i+1, err)
			}
		}
		bodies = append(bodies, body)
	}
	if len(bodies) != 1 {
		return nil, fmt.Errorf("it needs one of the keys %s", strings.Join(slices.Sorted(maps.Keys(sorts)), ", "))
	}
	return &Model{stored.Encoding, bodies[0], stored.Options}, nil
}

func given[T Body](body *T) []Body {
	if body == nil {
		return nil
	}
	return []Body{*body}
}

// MarshalJSON gives the form that WriteJSON writes, without its indentation.
func (m *Model) MarshalJSON() ([]byte, error) { return json.Marshal(m.stored()) }

// UnmarshalJSON reads the form that WriteJSON writes. It leaves the checks to [Model.Check].
func (m *Model) UnmarshalJSON(text []byte) error {
	var stored jsonModel
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	read, err := stored.model()
	if err == nil {
		*m = *read
	}
	return err
}

// WriteJSON writes the form that [Load] and [ReadJSON] read. It keeps every bit of the weights.
func (m *Model) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	if m.Version() == 1 { // later ones can be so large that nobody reads them, and a number on each line doubles them
		encoder.SetIndent("", " ")
	}
	return encoder.Encode(m.stored())
}

// Load reads a model from a file that `ngpipe export --format json` wrote.
func Load(path string) (*Model, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := parseJSON(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// ErrNoModel reports a text that does not even claim to be a model.
var ErrNoModel = errors.New("this is not a whole model in JSON")

// ReadJSON reads what WriteJSON wrote, and refuses a model whose parts do not fit together.
func ReadJSON(in io.Reader) (*Model, error) {
	text, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	return parseJSON(text)
}

func parseJSON(text []byte) (_ *Model, err error) {
	if !bytes.HasPrefix(text, []byte("{")) { // a shell on Windows saves redirected output with a byte-order mark
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	var stored jsonModel
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil { // it may have ended the reading before the heading
		if err := json.Unmarshal(text, &stored.jsonHeading); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoModel, err)
		}
	}
	switch {
	case stored.Format != jsonFormat:
		return nil, fmt.Errorf("%w: it lacks the \"format\": %q that `ngpipe export` writes", ErrNoModel, jsonFormat)
	case stored.Version < 1 || stored.Version > latestVersion:
		return nil, fmt.Errorf("the model's format has version %d, and this ngpipe reads versions up to %d", stored.Version, latestVersion)
	}
	var m *Model
	if err == nil {
		m, err = stored.model()
	}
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

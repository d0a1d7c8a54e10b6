package history

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// A Manifest is the nodes of a run. Runs that end with the same results share one.
type Manifest struct {
	Text   string  `json:"text"` // of the recipe
	Seed   int64   `json:"seed"`
	Setups []Setup `json:"setups"`
	Nodes  []Node  `json:"nodes"`
}

// A Setup is how some nodes were run.
type Setup struct {
	Kind     string          `json:"kind"`
	Settings json.RawMessage `json:"settings"`
	Args     json.RawMessage `json:"args,omitempty"`
	// Script and Files are hashes of content.
	Script cache.Hash            `json:"script,omitzero"`
	Files  map[string]cache.Hash `json:"files,omitempty"`
}

// A Node is a node of a past run that got as far as its key.
type Node struct {
	Stage   string          `json:"stage"`
	Axes    pipeline.Point  `json:"axes"`
	Round   int             `json:"round,omitempty"`
	Key     cache.Key       `json:"key"`
	Setup   int             `json:"setup"` // an index into Setups
	Seconds float64         `json:"seconds"`
	Failure string          `json:"failure,omitempty"`
	Metrics json.RawMessage `json:"metrics"`
	// Loop says that this is the final state of a loop, which has no key.
	Loop bool `json:"loop,omitempty"`
}

// saveManifest writes the manifest of a run unless it is there, as it is after a run that found nothing to do.
func saveManifest(store *cache.Store, run *pipeline.Run) (cache.Key, error) {
	digest := fmt.Appendf(make([]byte, 0, 48*len(run.Steps)), "%q %q", run.Plan.Recipe.FullText(), run.Plan.Overrides)
	for _, step := range run.Steps {
		digest = binary.LittleEndian.AppendUint64(append(digest, step.Key[:]...), math.Float64bits(step.Seconds()))
		digest = append(append(digest, step.Stage()...), step.Failure...)
	}
	key := cache.Key(sha256.Sum256(digest))
	return key, store.SaveDocument(key, func(w io.Writer) error { return json.NewEncoder(w).Encode(manifestOf(run)) })
}

func manifestOf(run *pipeline.Run) *Manifest {
	m, setups := &Manifest{Text: run.Plan.Recipe.FullText(), Seed: run.Plan.Seed}, map[*pipeline.Setup]int{}
	for _, steps := range [][]*pipeline.Step{run.Steps, run.Loops} {
		for _, step := range steps {
			if step.Setup() == nil {
				continue
			}
			if _, known := setups[step.Setup()]; !known {
				setups[step.Setup()], m.Setups = len(m.Setups), append(m.Setups, setupOf(step))
			}
			metrics, err := step.RawMetrics()
			if err != nil { // the next run mends what is damaged, under a manifest of its own
				metrics = []byte("{}")
			}
			m.Nodes = append(m.Nodes, Node{
				Stage: step.Stage(), Axes: step.Point(), Round: step.Round, Key: step.Key, Setup: setups[step.Setup()],
				Seconds: step.Seconds(), Failure: step.Failure, Metrics: metrics, Loop: step.Kind() == nil,
			})
		}
	}
	return m
}

func setupOf(step *pipeline.Step) Setup {
	own := step.Setup()
	setup := Setup{Kind: own.Kind, Settings: own.Settings, Args: own.Args, Files: map[string]cache.Hash{}}
	if own.Script != nil {
		setup.Script = cache.HashOf([]byte(own.Script.Code))
	}
	for _, file := range step.NamedFiles() {
		setup.Files[file.Name] = file.Hash
	}
	return setup
}

// Load reads the manifest of a run.
func (r *Run) Load(store *cache.Store) (*Manifest, error) {
	if !r.Ended {
		return nil, fmt.Errorf("run %d was killed or is still going, so it has no results on record", r.Number)
	}
	m := &Manifest{}
	data, err := store.Document(r.Manifest)
	if err == nil {
		err = json.Unmarshal(data, m)
	}
	if err != nil {
		return nil, fmt.Errorf("the record of run %d is lost or damaged: %w", r.Number, err)
	}
	return m, nil
}

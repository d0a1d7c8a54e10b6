package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/reads"
	"github.com/ngpipe/ngpipe/scripting"
)

// A node's key is the hash of its origin: lines of a label, a tab and a value, which can be compared to say why a node is stale.

// A keyMaker makes the keys of one run. It looks at each file and fact once.
type keyMaker struct {
	plan      *Plan
	cache     *cache.Cache
	checker   *reads.Checker
	heads     map[*variant]*head
	files     map[string]cache.Fingerprint
	facts     map[string]foundFact
	setups    map[*variant]cache.Hash
	inherited map[heir]*variant
	tuned     map[trialVariant]*variant
	scratch   []byte
}

// A head is the lines that all nodes of a variant share.
type head struct {
	lines []byte
	files []NamedFile
}

type foundFact struct {
	value string
	err   error
}

type heir struct {
	variant *variant
	choice  cache.Hash
}

func newKeyMaker(plan *Plan, c *cache.Cache) *keyMaker {
	return &keyMaker{
		plan: plan, cache: c, checker: reads.NewChecker(c), heads: map[*variant]*head{}, files: map[string]cache.Fingerprint{},
		facts: map[string]foundFact{}, setups: map[*variant]cache.Hash{}, inherited: map[heir]*variant{},
		tuned: map[trialVariant]*variant{},
	}
}

// assign gives a step whose inputs have ended its variant, files, origin and key.
func (k *keyMaker) assign(ctx context.Context, step *Step) (err error) {
	s := step.stage
	if step.variant, err = k.variantOf(step); err != nil {
		return err
	}
	h, err := k.head(ctx, s.kind, step.variant)
	if err != nil {
		return err
	}
	stream := k.plan.streamOf(step)
	origin := append(make([]byte, 0, len(h.lines)+64+96*len(s.links)), h.lines...)
	origin = strconv.AppendInt(append(origin, "replicate\t"...), int64(stream.Replicate), 10)
	origin = strconv.AppendInt(append(origin, "\nround\t"...), int64(stream.Round), 10)
	if origin = append(origin, '\n'); step.variant.kindAxis.count > 0 {
		origin = fmt.Appendf(origin, "position\t%d\n", s.position(step.point, step.variant.kindAxis.name))
	}
	if stream.Branch > 0 {
		origin = fmt.Appendf(origin, "beam\t%d\n", step.beam())
	}
	if origin, err = step.appendMemoryLine(origin); err != nil {
		return err
	}
	for i, l := range s.links {
		sum := k.inputHash(l, step.inputs[i], step.reads(l), s.seesLabels(l))
		origin = append(hex.AppendEncode(append(append(append(origin, "input "...), l.name...), '\t'), sum[:]), '\n')
	}
	if s.kind.View {
		origin = step.appendSearchLines(k.plan.appendViewLines(origin, step))
	}
	origin = k.appendScriptLines(origin, step)
	step.files, step.origin, step.Key = h.files, origin, sha256.Sum256(origin)
	return nil
}

// withInherited lays a variant over the setup that the step inherits, if any.
func (k *keyMaker) withInherited(step *Step, v *variant) (*variant, error) {
	s := step.stage
	in := s.inherited()
	if in == nil {
		return v, nil
	}
	source := step.inputs[slices.Index(s.links, in)][0].Result()
	choice, found := source.part(string(Choice))
	if !found {
		return nil, fmt.Errorf("%v: %s chose no settings", in.at, in.from.name)
	}
	key := heir{v, choice.Hash}
	if k.inherited[key] == nil {
		var chosen Setup
		err := source.decodeJSON(string(Choice), &chosen)
		if err == nil {
			k.inherited[key], err = k.plan.inherit(s, v, &chosen)
		}
		return k.inherited[key], err
	}
	return k.inherited[key], nil
}

func (k *keyMaker) head(ctx context.Context, kind *Kind, v *variant) (*head, error) {
	if h := k.heads[v]; h != nil {
		return h, nil
	}
	version, err := kind.version(k.cache)
	if err != nil {
		return nil, err
	}
	h := &head{files: slices.Clone(v.files)}
	h.lines = fmt.Appendf(nil, "kind\t%s\nversion\t%s\nseed\t%d\nstream\t%q\nsettings\t%s\n", kind.Name, version, k.plan.Seed, v.stream, abridge(v.Settings))
	if v.Args != nil {
		h.lines = fmt.Appendf(h.lines, "args\t%s\n", abridge(v.Args))
	}
	if v.Script != nil {
		h.lines = fmt.Appendf(h.lines, "script\t%v %d\n", cache.HashOf([]byte(v.Script.Code)), scripting.Version)
	}
	if err := k.appendFiles(h); err != nil {
		return nil, err
	}
	for _, name := range v.factNames() {
		found, known := k.facts[v.facts[name].id]
		if !known {
			found.value, found.err = v.facts[name].find(ctx)
			k.facts[v.facts[name].id] = found
		}
		if found.err != nil {
			return nil, found.err
		}
		h.lines = fmt.Appendf(h.lines, "fact %q\t%q\n", name, found.value)
	}
	k.heads[v] = h
	return h, nil
}

// mostFileLines bounds the files that an origin names one by one, since each of a variant's nodes stores its origin.
const mostFileLines = 16

func (k *keyMaker) appendFiles(h *head) (err error) {
	var lines []byte
	for i := range h.files {
		file := &h.files[i]
		if file.Fingerprint, err = k.fingerprint(file); err != nil {
			return err
		}
		name := file.Name
		if filepath.IsAbs(name) {
			name = filepath.Base(name) // if the recipe spells the whole path, the settings hold it
		}
		lines = fmt.Appendf(lines, "file %q\t%v %s %t\n", name, file.Hash, file.Key, file.Executable)
	}
	if len(h.files) > mostFileLines {
		lines = fmt.Appendf(nil, "files\t%v\n", cache.HashOf(lines))
	}
	h.lines = append(h.lines, lines...)
	return nil
}

func (k *keyMaker) fingerprint(file *NamedFile) (found cache.Fingerprint, err error) {
	if file.Path == "" {
		return cache.Fingerprint{Hash: cache.HashOf(file.Content)}, nil
	}
	found, known := k.files[file.Path]
	if !known {
		if found, err = k.cache.Fingerprint(file.Path); err == nil {
			k.files[file.Path] = found
		}
	}
	return found, err
}

// forgetFiles has the files of a step looked at again.
func (k *keyMaker) forgetFiles(step *Step) {
	for _, file := range step.files {
		delete(k.files, file.Path)
	}
	delete(k.heads, step.variant)
}

// abridge puts a hash in place of each long value of a JSON object, such as a list of weights.
func abridge(object []byte) []byte {
	const long = 256
	var values map[string]json.RawMessage
	if len(object) < 4*long || json.Unmarshal(object, &values) != nil {
		return object
	}
	for key, value := range values {
		if len(value) > long {
			values[key] = fmt.Appendf(nil, `{"#":"%v"}`, cache.HashOf(value))
		}
	}
	abridged, _ := json.Marshal(values) // each value is valid
	return abridged
}

// inputHash covers the parts of some groups of an input's nodes, and all their labels or the gathered ones.
func (k *keyMaker) inputHash(l *link, sources []*Step, groups []Group, allLabels bool) cache.Hash {
	data := binary.AppendUvarint(k.scratch[:0], uint64(len(l.gathered)))
	for _, axis := range l.gathered {
		data = appendText(data, axis)
	}
	for _, source := range sources {
		data = append(data, 'n')
		for i, a := range source.stage.axes {
			if allLabels || slices.Contains(l.gathered, a.Name) {
				data = appendText(appendText(append(data, 'a'), a.Name), string(a.Labels[source.stage.coordinate(source.point, i)]))
			}
		}
		if source.entry == nil {
			data = append(data, 'f')
			continue
		}
		if covers(groups, Times) {
			data = binary.LittleEndian.AppendUint64(append(data, 't'), math.Float64bits(source.elapsed()))
		}
		for _, part := range source.entry.Parts {
			if coversPart(groups, part) {
				data = strconv.AppendBool(append(appendText(append(data, 'p'), part.Name), part.Hash[:]...), part.Executable)
			}
		}
		if covers(groups, Settings) {
			sum := k.setupHash(source.variant)
			data = append(append(data, 's'), sum[:]...)
			if tuned := source.Tuned(); tuned != nil {
				data = appendText(append(data, 'u'), fmt.Sprint(*tuned))
			}
		}
	}
	k.scratch = data
	return cache.HashOf(data)
}

func (k *keyMaker) setupHash(v *variant) cache.Hash {
	sum, known := k.setups[v]
	if !known {
		data, _ := json.Marshal(v.bare()) // it holds only texts and valid JSON
		sum = cache.HashOf(data)
		k.setups[v] = sum
	}
	return sum
}

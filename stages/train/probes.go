package train

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/mlp"
	"gonum.org/v1/gonum/mat"
)

// A probe looks into the model now and then, and gives a table of its name.
type probe struct {
	columns []string // after epoch
	// density is how many looks it takes each time that the epochs double. Up to twice as many epochs, it looks at each.
	density int
	// look gives the rows, one after the other.
	look func(v *view, weights []float64) []float64
}

const spectrumProbe = "fisher_spectrum"

var probes = map[string]probe{
	"gradient_norm": {[]string{"layer", "norm"}, 512, func(v *view, weights []float64) []float64 {
		return layerNorms(v.net, v.score().Of(weights, v.clean().Rows))
	}},
	"weight_norm": {[]string{"layer", "norm"}, 512, func(v *view, weights []float64) []float64 { return layerNorms(v.net, weights) }},
	"weights":     {[]string{"layer", "unit", "input", "weight"}, 16, listWeights},
	spectrumProbe: {[]string{"rank", "eigenvalue"}, 2, fisherSpectrum},
}

// isDue depends on the epoch alone, so that a longer run has the looks of a shorter one.
func (p probe) isDue(epoch int) bool {
	interval := 1 << max(bits.Len(uint(epoch/p.density))-1, 0)
	return epoch%interval == 0
}

// A view is the clean training rows in float64, for probes and the hook measure. Its parts are made when they are first needed.
type view struct {
	net   mlp.Network
	clean func() *learn.Problem[float64]
	score func() *learn.Score[float64]
}

func layerNorms(net mlp.Network, values []float64) (rows []float64) {
	for i := range net {
		part := mlp.Part(net, values, i).Data
		rows = append(rows, float64(i+1), math.Sqrt(kernel.Dot(part, part)))
	}
	return rows
}

const (
	// mostListed is how many weights are listed. Of a larger network they are a sample, evenly spread over each layer.
	mostListed = 2000
	// mostSpectrum is the most weights whose spectrum is found, which then takes some seconds a look.
	mostSpectrum = 2000
)

func listWeights(v *view, weights []float64) (rows []float64) {
	for i, l := range v.net {
		part, size := mlp.Part(v.net, weights, i), l.Units*l.Fan()
		listed := size
		if len(weights) > mostListed {
			listed = min(size, mostListed/len(v.net))
		}
		for k := range listed {
			at := learn.Share(size, k, listed)
			unit, input := at/l.Fan(), at%l.Fan()
			rows = append(rows, float64(i+1), float64(unit+1), float64(input+1), part.Row(input)[unit])
		}
	}
	return rows
}

// fisherSpectrum lists the eigenvalues of the mean of the rows' Fisher matrices, the largest first.
func fisherSpectrum(v *view, weights []float64) (rows []float64) {
	n, problem := len(weights), v.clean()
	sum := kernel.New[float64](n, n)
	learn.NewFisher(problem).Add(sum, weights)
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(n, sum.Data), false) {
		return nil
	}
	total := problem.Rows.Total()
	for i, value := range slices.Backward(eigen.Values(nil)) {
		rows = append(rows, float64(n-i), max(value/total, 0))
	}
	return rows
}

func (s *stage) checkProbes(net mlp.Network) error {
	if slices.Contains(s.Probes, spectrumProbe) && net.Size() > mostSpectrum {
		return fmt.Errorf("the probe %s takes networks of up to %d weights, and this one has %d", spectrumProbe, mostSpectrum, net.Size())
	}
	return nil
}

// A probeRecord is a probe's rows so far, a column at a time.
type probeRecord struct {
	name string
	probe
	values [][]float64
}

func newProbeRecords(names []string) (records []probeRecord) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		records = append(records, probeRecord{name, probes[name], make([][]float64, 1+len(probes[name].columns))})
	}
	return records
}

func (r *probeRecord) add(epoch int, v *view, weights []float64) {
	for row := range slices.Chunk(r.look(v, weights), len(r.columns)) {
		r.values[0] = append(r.values[0], float64(epoch))
		for i, x := range row {
			r.values[i+1] = append(r.values[i+1], x)
		}
	}
}

func (r *probeRecord) checkpoint(s *learn.State) {
	for i := range r.values {
		learn.Series(s, &r.values[i])
	}
}

func (r *probeRecord) table() (table pipeline.Table) {
	for i, name := range append([]string{"epoch"}, r.columns...) {
		table = append(table, pipeline.Numbers(name, r.values[i]))
	}
	return table
}

// A measuredColumn is a column of the curve that the hook measure gives. It ends with its last value.
type measuredColumn struct {
	name   []byte
	values []float64
}

func (c *measuredColumn) checkpoint(s *learn.State) {
	s.Bytes(&c.name)
	learn.Series(s, &c.values)
}

// padded has NaN for the epochs without a value, up to a length.
func (c *measuredColumn) padded(epochs int) []float64 {
	for len(c.values) < epochs {
		c.values = append(c.values, math.NaN())
	}
	return c.values
}

const mostMeasured = 200

// addMeasured takes a value for the last epoch.
func (s *session[T]) addMeasured(name string, x float64) error {
	i := slices.IndexFunc(s.measured, func(c measuredColumn) bool { return string(c.name) == name })
	switch {
	case i >= 0:
	case slices.Contains(curveColumns, name) || name == "":
		return fmt.Errorf("returned %q, which cannot be the name of a new column of the curve", name)
	case len(s.measured) == mostMeasured:
		return fmt.Errorf("returned more than %d different columns", mostMeasured)
	default:
		i, s.measured = len(s.measured), append(s.measured, measuredColumn{name: []byte(name)})
	}
	column := &s.measured[i]
	column.values = append(column.padded(len(s.trainer.Curve)-1), x)
	return nil
}

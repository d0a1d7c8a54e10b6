package stages_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages"
)

// decoding is a recipe that trains a decoder, and tests it on a second stage's words of the same code.
func decoding(data, fit, channel string) string {
	return fmt.Sprintf(`[stages]
data = { kind = "code", direction = "decode", %s }
fit = { kind = "train", inputs = { data = "data" }, %s }
channel = { kind = "code", inputs = { code = "data" }, direction = "decode", %s }
test = { kind = "evaluate", inputs = { model = "fit", data = "channel" } }
`, data, fit, channel)
}

const (
	noisyHamming = `generator = "hamming(7,4)", bit_error_rate = 0.05`
	briefly      = "hidden = [16], epochs = 500"
)

func overLikeliest(run *pipelinetest.Run, metric string) float64 {
	m := run.Metrics("test")
	return m[metric] / m["ml_"+metric]
}

func TestDecodersComeNearMaximumLikelihood(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains on a million words")
	}
	for _, c := range []struct{ code, noise, hidden, metric string }{
		{"random(12,6,2)", "bit_error_rate = 0.05", "64", "wrong_words"}, // of which many words lie as near to two code words
		{"hamming(7,4)", "ebn0_db = 3", "15, 15", "wrong_bits"},          // too few units for detectors
	} {
		run := newProject(t).Run(decoding(fmt.Sprintf("generator = %q, %s", c.code, c.noise), "stalls = 2, hidden = ["+c.hidden+"]", "messages = 20000, copies = 1, "+c.noise))
		if ratio := overLikeliest(run, c.metric); !(ratio > 0.9 && ratio < 1.25) {
			t.Errorf("%s with %s has %.2f times the %s", c.code, c.noise, ratio, c.metric)
		}
		if fit := run.Metrics("fit"); fit["validation_error"] < 0.1 || fit["sse"] > 1 {
			t.Errorf("%s is not stopped by noisy words and measured on clean ones: %v", c.code, fit)
		}
	}
}

func TestEvaluateGivesMaximumLikelihoodsErrors(t *testing.T) {
	run := newProject(t).Run(decoding(`generator = "repetition(3)", bit_error_rate = 0.1`, briefly, "copies = 20000, bit_error_rate = 0.1"))
	m, want := run.Metrics("test"), 3*0.1*0.1*0.9+0.1*0.1*0.1
	if math.Abs(m["ml_wrong_words"]-want) > 0.003 || m["ml_wrong_bits"] != m["ml_wrong_words"] || m["wrong_bits"] != m["ml_wrong_bits"] {
		t.Errorf("a majority of three errs at %.3f, on the same words as the network, but the metrics are %v", want, m)
	}
}

func TestWhichWordsCountAsSeen(t *testing.T) {
	const received = "copies = 50, bit_error_rate = 0.05"
	for _, c := range []struct{ data, channel, seen, says string }{
		{noisyHamming, received, "none", ""},
		{noisyHamming, "copies = 50, ebn0_db = 3", "none", ""},
		{`generator = "hamming(7,4)", ` + received, received, "none", ""},
		{`generator = "hamming(7,4)", ` + received, `stream = "data", ` + received, "all", "seen rows"},
		{noisyHamming, "bit_error_rate = 0.05", "all", "these words are clean"},
	} {
		result := newProject(t).Run(decoding(c.data, briefly, c.channel)).Result("test")
		notes, _ := result.Notes()
		said, _ := result.Messages()
		if notes["seen"] != c.seen || c.says == "" && said != nil || !strings.Contains(strings.Join(said, "\n"), c.says) {
			t.Errorf("trained on %s and tested on %s: seen is %q, and it says %q", c.data, c.channel, notes["seen"], said)
		}
	}
}

func TestReportDrawsErrorsAgainstTheChannel(t *testing.T) {
	run := newProject(t).Run(decoding(noisyHamming, "epochs = 300, replicates = 2, sweep.hidden = [[16], [32]]", "messages = 2000, copies = 1, sweep.bit_error_rate = [0.0001, 0.1]") +
		`report = { kind = "report", inputs = { test = "test" }, metric = "wrong_words", across = ["bit_error_rate"] }`)
	if text := page(t, run); !strings.Contains(text, "How near is it to maximum likelihood?") || strings.Contains(text, "seen row") {
		t.Error("the page lacks its answer, or speaks of seen rows")
	}
	var file strings.Builder
	if err := run.Result("report").CopyFile(&file, "test-word-error-by-bit_error_rate.csv"); err != nil {
		t.Fatal(err)
	}
	lines, _ := csv.NewReader(strings.NewReader(file.String())).ReadAll()
	points := map[string][]float64{}
	for _, line := range lines[1:] {
		for _, cell := range line[2:] {
			value, _ := strconv.ParseFloat(cell, 64)
			points[line[0]+" at "+line[1]] = append(points[line[0]+" at "+line[1]], value)
		}
	}
	// Two networks and maximum likelihood have a point and a bound each, and the uncoded curve has two points.
	best := points["maximum likelihood at 0.1"]
	if len(points) != 8 || len(lines) != 9 || best == nil {
		t.Fatal(lines)
	}
	if theory := 1 - math.Pow(0.9, 7) - 0.7*math.Pow(0.9, 6); math.Abs(best[0]-theory) > 0.03 || math.Abs(best[2]-best[1]-2*1.96*math.Sqrt(best[0]*(1-best[0])/2000)) > 1e-3 {
		t.Errorf("maximum likelihood has the point and interval %v, and theory %v", best, theory)
	}
	for name, want := range map[string]float64{"uncoded at 0.1": 1 - math.Pow(0.9, 4), "maximum likelihood: upper bound at 0.0001": 3.84 / 2003.84} {
		if got := points[name]; got == nil || math.Abs(got[0]/want-1) > 1e-3 {
			t.Errorf("%s is %v, not %v", name, got, want)
		}
	}
}

// BenchmarkDecoders gives the medians over five seeds of the errors over maximum likelihood's, and of the seconds of training.
func BenchmarkDecoders(b *testing.B) {
	measure := func(code, noise, hidden string) {
		b.Run(code, func(b *testing.B) {
			figures := map[string][]float64{}
			for seed := range 5 {
				name := strings.Replace(code, "seed", fmt.Sprint(seed+1), 1)
				run := pipelinetest.New(b, stages.Kinds()...).Run(fmt.Sprintf("seed = %d\n", seed+1) +
					decoding(fmt.Sprintf("generator = %q, %s", name, noise), "hidden = "+hidden, "messages = 200000, copies = 1, "+noise))
				for unit, value := range map[string]float64{
					"words/ML": overLikeliest(run, "wrong_words"), "bits/ML": overLikeliest(run, "wrong_bits"), "s": run.Result("fit").Elapsed(),
				} {
					figures[unit] = append(figures[unit], value)
				}
			}
			for unit, values := range figures {
				slices.Sort(values)
				b.ReportMetric(values[2], unit)
				b.ReportMetric(values[4], "worst-"+unit)
			}
		})
	}
	for _, code := range []string{"hamming(7,4)", "ldpc", "bch(15,7)", "random(12,6,seed)", "random(16,4,seed)", "random(16,8,seed)", "random(16,11,seed)"} {
		measure(code, "bit_error_rate = 0.05", "[256]")
	}
	measure("polar(16,8)", "ebn0_db = 4", "[128, 64, 32]")
}

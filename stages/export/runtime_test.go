package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
)

// graphOutputs are a graph's matrices, row after row.
type graphOutputs struct {
	Prediction, Low, High, Probabilities []float64
	Label                                []string
}

// runInONNXRuntime exports each model and gives its outputs for the same rows. Without onnxruntime it skips the test.
func runInONNXRuntime(t *testing.T, write func(io.Writer, *model.Model) error, models []*model.Model, columns map[string]data.Column) (results []graphOutputs) {
	t.Helper()
	if os.Getenv("NGPIPE_ONNXRUNTIME") == "" {
		t.Skip("run `npm install onnxruntime-web`, and set NGPIPE_ONNXRUNTIME to its absolute path in node_modules")
	}
	type job struct {
		File  string                `json:"file"`
		Feeds map[string][][]string `json:"feeds"`
	}
	var jobs []job
	folder := t.TempDir()
	for i, m := range models {
		var file bytes.Buffer
		path, g := filepath.Join(folder, fmt.Sprint(i, ".onnx")), m.Graph()
		if err := errors.Join(write(&file, m), os.WriteFile(path, file.Bytes(), 0o666)); err != nil {
			t.Fatal(i, err)
		}
		jobs = append(jobs, job{path, map[string][][]string{
			"numbers": cells(pick(columns, g.Numbers...)), "categories": cells(pick(columns, g.Categories...)),
		}})
	}
	request, _ := json.Marshal(jobs)
	judge := exec.CommandContext(t.Context(), "node", "--liftoff-only", "testdata/judge.js")
	judge.Stdin, judge.Stderr = bytes.NewReader(request), t.Output()
	answer, err := judge.Output()
	if err := errors.Join(err, json.Unmarshal(answer, &results)); err != nil {
		t.Fatal(err)
	}
	return results
}

// cells lists the columns' texts by row.
func cells(columns []data.Column) [][]string {
	if columns == nil {
		return nil
	}
	texts := make([][]string, columns[0].Len())
	for row := range texts {
		for _, c := range columns {
			texts[row] = append(texts[row], c.Text(row))
		}
	}
	return texts
}

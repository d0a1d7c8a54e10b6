package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages"
)

// TestGoldenOutputs keeps caches honest: a node that gives other bytes must have another key.
// Each line of golden.txt has a node's key, the hash of its output and its name.
func TestGoldenOutputs(t *testing.T) {
	if runtime.GOARCH != "amd64" || runtime.GOOS == "windows" {
		t.Skip("outputs are the same bits on x86-64 alone, and the recipe needs a POSIX shell")
	}
	const path = "testdata/golden.txt"
	p := pipelinetest.New(t, stages.Kinds()...)
	f := folder{t, p.Dir}
	f.check(os.CopyFS(p.Dir, os.DirFS("testdata/golden")))
	f.check(os.Chmod(f.path("count.sh"), 0o755))
	recorded := folder{t, "."}.read(path)

	var lines, covered []string
	for _, step := range slices.Concat(p.Run(f.read("golden.toml")).Steps, p.Run(f.read("training.toml")).Steps) {
		key, digest := step.Key.String()[:16], step.Digest().String()[:16]
		if strings.Contains(recorded, key+" ") && !strings.Contains(recorded, key+" "+digest) {
			t.Errorf("%v gives other bytes under the same key: raise the Version of the kind %s", step, step.Kind().Name)
		}
		lines, covered = append(lines, fmt.Sprintln(key, digest, step)), append(covered, step.Kind().Name)
	}
	for _, kind := range stages.Kinds() {
		// A view shows timings, so the report's own tests pin it on fixed ones.
		if kind.Version == 0 || !kind.View && !slices.Contains(covered, kind.Name) {
			t.Errorf("the kind %s needs a Version, and a stage in golden.toml", kind.Name)
		}
	}
	switch current := strings.Join(lines, ""); {
	case t.Failed() || current == recorded:
	case pipeline.Arithmetic != "":
		t.Skip("the keys are recorded for a plain build; this one shares none of them with other bytes")
	case *update:
		f.check(os.WriteFile(path, []byte(current), 0o666))
	default:
		t.Error("keys have changed, so users' caches will miss; if that is meant: go test ./cmd/ngpipe -run Golden -update")
	}
}

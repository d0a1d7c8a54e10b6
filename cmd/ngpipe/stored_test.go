package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// testdata/stored holds what each format looked like when it was released. Those files never change.

func TestAStoredCacheOpensWhole(t *testing.T) {
	f := newFolder(t)
	f.check(os.CopyFS(f.dir, os.DirFS("testdata/stored")))
	for command, want := range map[string]string{
		"cache verify": "checked 5 results: 0 damaged",
		"history":      "r --set fit.epochs=2",
		"diff":         "fit: epochs 2 -> 300",
	} {
		if got, warnings := f.run(strings.Fields("ngpipe " + command + " --cache cache-1")...); !strings.Contains(got, want) || warnings != "" {
			t.Errorf("%s gave %s%s", command, got, warnings)
		}
	}
}

func TestStoredModelsPredictAsTheyDid(t *testing.T) {
	f, lateDigits := folder{t, "testdata/stored/model-1"}, regexp.MustCompile(`(\.\d{6})\d+`)
	for _, model := range []string{"fit", "em"} {
		got, _ := f.run("ngpipe", "predict", model+".json", "rows.csv")
		if want := f.read(model + ".csv"); lateDigits.ReplaceAllString(got, "$1") != lateDigits.ReplaceAllString(want, "$1") {
			t.Errorf("%s.json gave\n%swant\n%s", model, got, want)
		}
	}
}

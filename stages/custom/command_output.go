package custom

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// maxTableBytes is the largest CSV file that becomes a table too. A larger one is data for a csv stage.
const maxTableBytes = 64 << 20

// notFinite matches what Python writes for such a number, which is not JSON.
var notFinite = regexp.MustCompile(`"[^"]*"\s*:\s*(NaN|-?Infinity)`)

// collect records what a program wrote into its folder out.
func collect(dir string, out *pipeline.Output) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			err = collectFile(filepath.Join(dir, name), name, out)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path.Join(outDir, name), err)
		}
		return nil
	})
}

func collectFile(file, name string, out *pipeline.Output) error {
	info, err := os.Stat(file)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("only plain files, and links to them, can be stored")
	}
	opened, err := os.Open(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	content := func() io.Reader { return io.NewSectionReader(opened, 0, info.Size()) }
	record := out.File
	if info.Mode()&0o100 != 0 {
		record = out.Program
	}
	record(name, func(w io.Writer) error {
		_, err := io.Copy(w, io.LimitReader(content(), info.Size())) // the limit sizes the buffer
		return err
	})
	switch table, isCSV := strings.CutSuffix(name, ".csv"); {
	case name == metricsFile:
		var values map[string]any
		text, err := io.ReadAll(transform.NewReader(content(), unicode.BOMOverride(transform.Nop)))
		if err := cmp.Or(err, json.Unmarshal(text, &values)); err != nil {
			if found := notFinite.Find(text); found != nil {
				err = fmt.Errorf("it has %s; write null to leave a metric out", found)
			}
			return fmt.Errorf(`it must be one JSON object of finite numbers, such as {"error": 0.1}: %w`, err)
		}
		recordMetrics("", values, out)
	case !isCSV || path.Dir(name) != ".":
	case info.Size() > maxTableBytes:
		out.Say("%s is over %d MiB, so it is a file and no table", name, maxTableBytes>>20)
	default:
		if columns, err := sheet.Read(content(), name); err == nil {
			out.Table(table, parts.Table(columns))
		} else {
			out.Say("%s is a file and no table: %v", name, err)
		}
	}
	return nil
}

// recordMetrics takes numbers and truth values as metrics, and texts as notes. Lists stay in the file alone.
func recordMetrics(prefix string, values map[string]any, out *pipeline.Output) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch value := values[name].(type) {
		case float64:
			out.Metric(prefix+name, value)
		case bool:
			out.Metric(prefix+name, map[bool]float64{true: 1}[value])
		case string:
			out.Note(prefix+name, value)
		case map[string]any:
			recordMetrics(prefix+name+".", value, out)
		}
	}
}

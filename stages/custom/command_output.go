package custom

import (
	"cmp"
	"encoding/json"
	"errors"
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
	"github.com/ngpipe/ngpipe/pipeline/reads"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// maxTableBytes is the largest CSV file that becomes a table too. A larger one is data for a csv stage.
const maxTableBytes = 64 << 20

// notFinite matches what Python writes for such a number, which is not JSON.
var notFinite = regexp.MustCompile(`"[^"]*"\s*:\s*(NaN|-?Infinity)`)

// A collector records what a program wrote into its folder out.
type collector struct {
	folder string
	out    *pipeline.Output
	// linked are the files that links lead to. They are inputs of the node, unless they lie in its folder.
	linked reads.Recorder
}

func collect(folder string, node *pipeline.Node, out *pipeline.Output) error {
	c := &collector{folder: folder, out: out}
	err := c.add(".", false, nil)
	node.Used(c.linked.Finish())
	return err
}

// add takes a file or a folder, with the folders above it. Links are followed, but for those that lead back to one of these.
func (c *collector) add(name string, byLink bool, above []fs.FileInfo) error {
	file := filepath.Join(c.folder, outDir, name)
	if byLink {
		c.noteLinked(file)
	}
	var entries []fs.DirEntry
	info, err := os.Stat(file)
	switch {
	case err != nil:
	case slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
	case info.IsDir():
		entries, err = os.ReadDir(file)
	case info.Mode().IsRegular():
		err = collectFile(file, name, info, c.out)
	default:
		err = errors.New("only plain files, folders and links to them can be stored")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path.Join(outDir, name), err)
	}
	for _, entry := range entries {
		if err := c.add(path.Join(name, entry.Name()), byLink || entry.Type()&fs.ModeSymlink != 0, append(above, info)); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) noteLinked(file string) {
	if target, err := os.Readlink(file); err == nil && filepath.IsAbs(target) { // which may be a link in turn
		c.linked.Note(filepath.Clean(target), reads.Probed)
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		c.linked.Note(target, reads.Opened)
	}
}

func collectFile(file, name string, info fs.FileInfo, out *pipeline.Output) error {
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
	case name == modelFile:
		return collectModel(content(), out)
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

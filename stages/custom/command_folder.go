package custom

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// What a command's folder holds, besides its files.
const (
	argsFile    = "args.json"
	inputsDir   = "inputs"
	outDir      = "out"
	metricsFile = "metrics.json"
)

func digest(text string) string { return cache.HashOf([]byte(text)).String()[:32] }

// placeOf is where one of `files` is copied to: at its own path, or under its last name if that leads out of the folder.
func placeOf(entry string) string {
	if filepath.IsLocal(entry) && !strings.HasPrefix(entry, "~/") {
		return filepath.Clean(entry)
	}
	return filepath.Base(entry)
}

func (k *command) checkFiles(c *pipeline.Check) {
	places := map[string]string{}
	for _, entry := range k.Files {
		place := placeOf(entry)
		top, _, _ := strings.Cut(filepath.ToSlash(place), "/")
		switch other, taken := places[place]; {
		case slices.Contains([]string{argsFile, inputsDir, outDir, ".", ".."}, top):
			c.Fail("files", "files: %q would collide with the command's own args.json, inputs/ or out/; list files or folders of other names", entry)
		case taken:
			c.Fail("files", "files: %q and %q would both be copied to %s", other, entry, place)
		default:
			c.Tree("files", entry)
		}
		places[place] = entry
	}
}

// foldersOf says where each result of an input lies: in the input's folder, or below that under its place on the gathered axes.
func foldersOf(input pipeline.Input) []string {
	names := make([][]string, len(input.Results))
	for _, axis := range gatheredAxes(input) {
		texts := make([]string, len(input.Results))
		for i, r := range input.Results {
			label, _ := r.Point.Label(axis)
			texts[i] = pipeline.Coordinate{Axis: axis, Label: label}.String()
		}
		for i, name := range pipeline.FileNames(texts) {
			names[i] = append(names[i], name)
		}
	}
	folders := make([]string, len(names))
	for i := range names {
		folders[i] = filepath.Join(inputsDir, input.Name, strings.Join(names[i], ","))
	}
	return folders
}

// gatheredAxes are in the order of a point's.
func gatheredAxes(input pipeline.Input) (axes []string) {
	if len(input.Results) > 0 {
		for _, c := range input.Results[0].Point {
			if slices.Contains(input.Gathered, c.Axis) {
				axes = append(axes, c.Axis)
			}
		}
	}
	return axes
}

// foldersFor lists the folders that a command starts with, each after the one that holds it.
func foldersFor(inputs []pipeline.Input) []string {
	folders := []string{outDir}
	if len(inputs) > 0 {
		folders = append(folders, inputsDir)
	}
	for _, input := range inputs {
		if len(input.Gathered) > 0 {
			folders = append(folders, filepath.Join(inputsDir, input.Name))
		}
		folders = append(folders, foldersOf(input)...)
	}
	return folders
}

// furnish fills a command's folder.
func (k *command) furnish(folder string, node *pipeline.Node) error {
	if err := os.WriteFile(filepath.Join(folder, argsFile), node.Args(), 0o666); err != nil {
		return err
	}
	places := map[string]string{}
	for _, entry := range k.Files {
		places[filepath.Clean(entry)] = placeOf(entry)
	}
	for _, name := range node.Files("files") {
		// Each entry that is the file, or a folder above it, gets a copy.
		for entry, below := filepath.Clean(name), ""; entry != filepath.Dir(entry); entry, below = filepath.Dir(entry), filepath.Join(filepath.Base(entry), below) {
			if place, listed := places[entry]; listed {
				if err := copyIn(node, "files", name, filepath.Join(folder, place, below)); err != nil {
					return err
				}
			}
		}
	}
	for _, input := range node.Inputs() {
		if err := writeInput(folder, input, node.Cores()); err != nil {
			return fmt.Errorf("the input %s: %w", input.Name, err)
		}
	}
	return nil
}

func writeInput(folder string, input pipeline.Input, cores int) error {
	folders := foldersOf(input)
	var group errgroup.Group
	for first := range min(cores, len(folders)) {
		group.Go(func() (err error) {
			for i := first; i < len(folders) && err == nil; i += cores {
				err = writeResult(filepath.Join(folder, folders[i]), input.Results[i])
			}
			return err
		})
	}
	return group.Wait()
}

func copyIn(node *pipeline.Node, key, name, path string) error {
	source, err := node.Open(key, name)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if source.Executable() {
		mode = 0o777
		// A process forked while the file is open for writing would make it "busy" to run.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	err = create(path, mode, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
	return errors.Join(source.Close(), err)
}

func create(path string, mode fs.FileMode, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	return errors.Join(write(w), w.Flush(), file.Close())
}

func writeResult(dir string, r *pipeline.Result) error {
	files := r.FileNames()
	for _, name := range files {
		if err := r.ExtractFile(dir, name); err != nil {
			return err
		}
	}
	forms, err := formsOf(r)
	for _, form := range forms {
		if err == nil && !slices.Contains(files, form.Name) {
			files, err = append(files, form.Name), create(filepath.Join(dir, form.Name), 0o666, form.Write)
		}
	}
	return err
}

// formsOf lists the files that show a result's other parts.
func formsOf(r *pipeline.Result) ([]parts.Form, error) {
	forms, err := parts.Forms(r)
	if r.Has(pipeline.Metrics) {
		forms = append(forms, parts.Form{Name: metricsFile, Write: func(w io.Writer) error {
			metrics, err := r.Metrics()
			return errors.Join(err, json.NewEncoder(w).Encode(metrics))
		}})
	}
	for _, name := range r.TableNames() {
		forms = append(forms, parts.Form{Name: pipeline.FileName(name) + ".csv", Write: func(w io.Writer) error {
			table, err := r.Table(name)
			return errors.Join(err, sheet.WritePlain(w, parts.Columns(table)))
		}})
	}
	return forms, err
}

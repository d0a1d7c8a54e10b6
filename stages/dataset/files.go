package dataset

import (
	"context"
	"fmt"
	"io"
	slashpath "path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// A file is one of those that a key names.
type file struct {
	name string
	open func() (in io.ReadCloser, size int64, err error)
}

func isPattern(path string) bool { return strings.Contains(path, "*") }

// declare puts a key's files into the node's key, each once and in order.
func (list paths) declare(c *pipeline.Check, key string) {
	var named []string
	for _, path := range list {
		matches := []string{path}
		switch {
		case path == "":
			c.Fail(key, "%s is empty", key)
		case c.HasInput(filesInput):
		case isPattern(path):
			if matches = c.Glob(key, path); matches == nil {
				c.Fail(key, "no file matches %s", path)
			}
		default:
			c.File(key, path)
		}
		for _, name := range matches {
			if slices.Contains(named, slashpath.Clean(name)) {
				c.Fail(key, "%s names %s twice, which would double its rows", key, name)
			}
			named = append(named, slashpath.Clean(name))
		}
	}
}

// files lists those of a key, on the disk or among the input files. The matches of a pattern are in the order of
// their names, with month2 before month10.
func (list paths) files(node *pipeline.Node, key string) (files []file, err error) {
	input, names := node.Input(filesInput), node.Files(key)
	open := func(name string) (io.ReadCloser, int64, error) {
		f, err := node.Open(key, name)
		if err != nil {
			return nil, 0, err
		}
		return f, f.Size(), nil
	}
	if input != nil {
		names = input.FileNames()
		open = func(name string) (io.ReadCloser, int64, error) {
			in, out := io.Pipe()
			go func() { out.CloseWithError(input.CopyFile(out, slashpath.Clean(name))) }()
			return in, 0, nil
		}
	}
	for _, path := range list {
		matches := []string{path}
		if isPattern(path) {
			matches = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matchesPattern(path, name) })
			slices.SortFunc(matches, func(a, b string) int { return strings.Compare(padNumbers(a)+a, padNumbers(b)+b) })
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("no file matches %s", path)
		}
		for _, name := range matches {
			if !slices.ContainsFunc(files, func(f file) bool { return f.name == name }) {
				files = append(files, file{name, func() (io.ReadCloser, int64, error) { return open(name) }})
			}
		}
	}
	return files, nil
}

// matchesPattern takes a part of the path that equals the name's as it is, whatever signs it has.
func matchesPattern(pattern, name string) bool {
	split := func(path string) []string { return strings.Split(slashpath.Clean(filepath.ToSlash(path)), "/") }
	return slices.EqualFunc(split(pattern), split(name), func(pattern, name string) bool {
		matches, _ := slashpath.Match(pattern, name) // a malformed pattern has no matches
		return matches || pattern == name
	})
}

var digits = regexp.MustCompile(`\d+`)

func padNumbers(name string) string {
	return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
}

// read gives use the file's table, whose layout has been found.
func (f file) read(options sheet.Options, use func(*sheet.Reader) error) error {
	in, size, err := f.open()
	if err != nil {
		return err
	}
	defer in.Close() // the node reports a file that changed meanwhile
	options.Name, options.Size, options.Advise = f.name, size, advise
	r, err := sheet.Open(in, options)
	if err != nil {
		return err
	}
	return use(r)
}

// append reads further files, whose columns are bound by name to the table's fields. Those of the fields that
// are needed must be there. With strict, a file may also have no column that the first lacks.
func (t *table) append(ctx context.Context, files []file, strict bool) error {
	needed := slices.DeleteFunc(slices.Clone(t.fields), func(f *field) bool { return !f.needed || f.optional || f.step.Name != "" })
	options := sheet.Options{Format: t.keys.Format}.Like(data.Source{Unnamed: t.unnamed}, data.Names(plain(needed)))
	for _, file := range files {
		err := file.read(options, func(r *sheet.Reader) error {
			places, err := r.Bind(nil)
			if err != nil {
				return err
			}
			if strict {
				if err := t.checkNoMoreColumns(r); err != nil {
					return err
				}
			}
			return t.appendRows(ctx, r, file.name, needed, places)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *table) checkNoMoreColumns(r *sheet.Reader) error {
	for i, name := range r.Names {
		isIgnored := slices.ContainsFunc(t.keys.Ignore.names(), func(ignored string) bool {
			at, _ := r.Find(ignored)
			return at == i
		})
		if _, known := t.reader.Find(name); known || name == sheet.Unnamed(i) {
			continue
		} else if isIgnored {
			t.unknownIgnored = slices.DeleteFunc(t.unknownIgnored, func(c column) bool {
				at, _ := r.Find(c.name)
				return at == i
			})
			continue
		}
		return r.Fault(0, i, fmt.Sprintf("%s has no such column, and files that are read together need the same ones", t.files[0]),
			sheet.Fix{If: "it is no input", Key: "ignore", Value: name})
	}
	return nil
}

func (t *table) appendRows(ctx context.Context, r *sheet.Reader, name string, needed []*field, places []int) error {
	types, placeOf := make([]sheet.Type, len(r.Names)), map[*field]int{}
	for i, f := range needed {
		placeOf[f], types[places[i]] = places[i], f.typeAgain()
	}
	for _, f := range t.fields {
		if at, found := r.Find(f.Name); found && (!f.needed || f.optional) && f.reading != sheet.Skip && !f.Abandoned && types[at] == sheet.Skip {
			placeOf[f], types[at] = at, f.reading
		}
	}
	loaded, err := r.Load(ctx, types, t.cores)
	if err != nil {
		return err
	}
	offset := 0
	if t.files == nil {
		t.reader = r
	} else {
		offset = t.reader.Follow(r)
	}
	for _, f := range t.fields {
		at, isRead := placeOf[f]
		switch {
		case isRead:
			f.Append(loaded[at], offset)
		case f.reading != sheet.Skip:
			f.Append(sheet.Column{Abandoned: true}, offset)
		}
	}
	t.files = append(t.files, name)
	for _, note := range r.Notes() {
		t.notes = append(t.notes, name+": "+note)
	}
	return nil
}

// typeAgain reads a further file's column as those before it were read, once they have shown what it holds.
func (f *field) typeAgain() sheet.Type {
	switch {
	case f.Abandoned:
		return sheet.Skip
	case f.reading == sheet.Number || f.reading == sheet.Text || countMissing(f.Column.Column) == f.Len():
		return f.reading
	}
	return sheet.TypeOf(f.Categorical)
}

package reads

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
)

// A list is the stored form of a trace: a line with the project's folder, and one for each
// probe with its use, path and state. Texts are quoted as in Go, and tabs lie between them.
// Empty lines bring it to the size from which the cache keeps a part in a file, so that all nodes with the
// same list share one copy. One in each entry would nearly double the index, and the time to look through it.
type list struct {
	project string
	items   []item
}

type item struct {
	probe
	state string
}

func (l list) encode() []byte {
	data := strconv.AppendQuote(make([]byte, 0, cache.InlineLimit+1), l.project)
	for _, it := range l.items {
		data = strconv.AppendUint(append(data, '\n'), uint64(it.use), 10)
		data = strconv.AppendQuote(append(data, '\t'), it.path)
		data = strconv.AppendQuote(append(data, '\t'), it.state)
	}
	return append(data, bytes.Repeat([]byte{'\n'}, max(cache.InlineLimit+1-len(data), 0))...)
}

func decodeList(data []byte) (l list, err error) {
	lines := strings.Split(strings.TrimRight(string(data), "\n"), "\n")
	l.project, err = strconv.Unquote(lines[0])
	for _, line := range lines[1:] {
		fields := strings.Split(line, "\t")
		if len(fields) != 3 {
			return l, fmt.Errorf("%q is no line of a list of reads", line)
		}
		use, useErr := strconv.ParseUint(fields[0], 10, 8)
		path, pathErr := strconv.Unquote(fields[1])
		state, stateErr := strconv.Unquote(fields[2])
		err = errors.Join(err, useErr, pathErr, stateErr)
		l.items = append(l.items, item{probe{Use(use), path}, state})
	}
	return l, err
}

// placesOf says where a path is to be checked if the project now lies in another folder. A program may come by a path
// from the project's place, as with PATH=$PWD/bin, or have it written out. A trace does not tell which, so both places
// count where both exist. What lay beside the project, such as ../tools, may have come along with it.
func (l list) placesOf(path, project string) []string {
	if project == l.project {
		return []string{path}
	}
	top := l.project
	if !Within(top, path) {
		for top = path; !Within(filepath.Dir(top), l.project) && filepath.Dir(top) != top; {
			top = filepath.Dir(top)
		}
		parent := filepath.Dir(top)
		isUnderRoot := filepath.Dir(parent) == parent // as /usr is, which came along with no project
		if isUnderRoot || !exists(l.moved(top, project)) {
			return []string{path}
		}
	}
	if exists(top) {
		return []string{l.moved(path, project), path}
	}
	return []string{l.moved(path, project)}
}

// moved is the path that lies to another project's folder as path does to the list's.
func (l list) moved(path, project string) string {
	relative, err := filepath.Rel(l.project, path)
	if err != nil {
		return path
	}
	return filepath.Join(project, relative)
}

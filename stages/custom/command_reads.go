package custom

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/ngpipe/ngpipe/pipeline/reads"
	"github.com/ngpipe/ngpipe/stages/custom/internal/tracer"
)

// This file finds what can be seen of a command's reads without tracing it.

// mostFilesInFolder bounds how much is taken from a folder that a command merely names, which may be a whole disk.
const mostFilesInFolder = 10_000

// sourceEndings mark a file as code. Any other that a command names may be where it writes.
var sourceEndings = []string{".py", ".r", ".jl", ".sh", ".js", ".mjs", ".ts", ".pl", ".rb", ".m", ".jar"}

func isSource(path string) bool {
	return slices.Contains(sourceEndings, strings.ToLower(filepath.Ext(path)))
}

// A forecast is what a command is likely to read, as found before it runs.
type forecast struct {
	searchPath []string
	code       reads.Recorder
	// named has the files of each path that may be an input or an output. If any of them changes, it is an output.
	named [][]reads.Access
}

// foresee takes the program, each word of the arguments that is a program on the PATH, their
// interpreters, and the absolute paths in the arguments and the stage's variables.
func (k *command) foresee(program string) *forecast {
	f := &forecast{searchPath: filepath.SplitList(os.Getenv("PATH"))}
	if own, found := k.Env["PATH"]; found {
		f.searchPath = filepath.SplitList(string(own))
	}
	f.addProgram(program)
	for _, argument := range k.Argv[1:] {
		for _, word := range wordsOf(argument) {
			if filepath.Base(word) == word {
				f.search(word)
			} else {
				f.addPath(word)
			}
		}
	}
	for _, variable := range k.ownVariables() {
		if name, value, _ := strings.Cut(variable, "="); name != "PATH" {
			for _, word := range wordsOf(value) {
				f.addPath(word)
			}
		}
	}
	return f
}

// wordsOf gives a text whole, and cut up as a shell, an option or a list of folders would have it.
func wordsOf(text string) []string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == filepath.ListSeparator || strings.ContainsRune("\"'`;|&<>()=,", r)
	})
	for _, quote := range []string{`"`, "'"} {
		words = append(words, strings.Split(text, quote)...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func (f *forecast) search(name string) {
	for _, folder := range f.searchPath {
		if !filepath.IsAbs(folder) || !filepath.IsLocal(name) || name == "." {
			continue
		}
		path := filepath.Join(folder, name)
		f.code.Note(path, reads.Probed)
		if program, err := exec.LookPath(path); err == nil { // on Windows it has an extension too
			f.addProgram(program)
			return
		}
	}
}

func (f *forecast) addProgram(path string) {
	if !f.code.Has(path, reads.Opened) { // a script may name itself as its interpreter
		f.code.Note(path, reads.Opened)
		f.addInterpreters(path)
	}
}

func (f *forecast) addInterpreters(script string) {
	lines := tracer.Interpreters(script)
	for _, words := range lines {
		f.code.Note(filepath.Clean(words[0]), reads.Opened)
		if filepath.Base(words[0]) == "env" {
			for _, word := range words[1:] {
				f.search(word)
			}
		}
	}
	if lines != nil || isSource(script) { // it may import what lies beside it
		entries, _ := os.ReadDir(filepath.Dir(script))
		for _, entry := range entries {
			if isSource(entry.Name()) && !reads.IsLitter(entry.Name()) {
				f.code.Note(filepath.Join(filepath.Dir(script), entry.Name()), reads.Opened)
			}
		}
	}
}

func (f *forecast) addPath(root string) {
	root = filepath.Clean(root)
	if !filepath.IsAbs(root) || root == filepath.Dir(root) {
		return
	}
	if reads.IsProgram(root) || isSource(root) {
		f.addProgram(root)
		return
	}
	var files reads.Recorder
	files.Note(root, reads.Opened)
	count := 0
	fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		switch count++; {
		case err != nil || count > mostFilesInFolder:
			return fs.SkipAll
		case name != "." && reads.IsIgnored(path):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case isSource(path):
			f.code.Note(path, reads.Opened)
		default:
			files.Note(path, reads.Probed)
			if entry.IsDir() {
				files.Note(path, reads.Opened)
			}
		}
		return nil
	})
	f.named = append(f.named, files.Finish())
}

// addTraced takes what the command was seen to read in a run that was cut short.
func (f *forecast) addTraced(accesses []reads.Access) {
	for i := range accesses {
		f.named = append(f.named, accesses[i:i+1])
	}
}

// accesses is called when the command has ended.
func (f *forecast) accesses() []reads.Access {
	all := f.code.Finish()
	for _, group := range f.named {
		if !slices.ContainsFunc(group, reads.Access.Changed) {
			all = append(all, group...)
		}
	}
	return all
}

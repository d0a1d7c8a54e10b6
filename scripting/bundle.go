// Package scripting hosts users' JavaScript and TypeScript hooks: it bundles a module with its
// imports, calls its exported functions in a sealed, repeatable runtime, and checks what they return.
package scripting

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/evanw/esbuild/pkg/api"
)

// exportsName is the global variable in which a bundle leaves its module.
const exportsName = "__module"

// A Source is the text of a module.
type Source struct {
	// Name is the file that errors name. If it ends in .ts or .mts, the text is TypeScript.
	Name string
	Text string
	// Line and Column say where in that file the text starts, if it is a piece of a larger one.
	Line, Column int `json:",omitempty"`
	// Dir is the absolute folder in which imports are looked for.
	Dir string `json:",omitempty"`
}

// A Bundle is a module with its imports, ready to run.
type Bundle struct {
	// Code is minified, so comments and layout do not change it.
	Code    string
	Exports []string
	// Sources are the module and then its imports, named relative to its Dir.
	Sources   []Source `json:",omitempty"`
	SourceMap []byte   `json:",omitempty"`
	// Imported are the paths of the imports as they were written, with their links and perhaps without their extensions.
	Imported []string `json:"-"`
	// WasStateless is what [Hook.Stateless] found in the sources that a bare bundle lacks.
	WasStateless bool `json:",omitempty"`

	once    sync.Once
	program *goja.Program
	err     error

	statelessOnce sync.Once
	stateless     bool
}

// Bare is the bundle without its sources, so that their comments and layout do not change it.
func (b *Bundle) Bare() *Bundle {
	return &Bundle{Code: b.Code, Exports: b.Exports, WasStateless: b.isStateless()}
}

// An Error is a fault in a script, with its place.
type Error struct {
	Place   string // file:line:column
	Message string
	Cause   error
	// Missing is the path of an import that is not there, perhaps without its extension.
	Missing string
}

func (e *Error) Unwrap() error { return e.Cause }

func (e *Error) Error() string { return e.Place + ": " + e.Message }

// Errors are the faults that keep a module from being bundled.
type Errors []*Error

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, fault := range e {
		lines[i] = fault.Error()
	}
	return strings.Join(lines, "\n")
}

// Build bundles a module, with read giving the text of each file that it imports, one at a time. The module's own faults come as [Errors].
func Build(source Source, read func(path string) (string, error)) (*Bundle, error) {
	var imports []Source
	var imported []string
	var mu sync.Mutex
	reader := api.Plugin{Name: "read", Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: `^[./]`}, func(request api.OnResolveArgs) (api.OnResolveResult, error) {
			mu.Lock()
			defer mu.Unlock()
			if !filepath.IsAbs(request.Path) {
				request.Path = filepath.Join(request.ResolveDir, request.Path)
			}
			imported = append(imported, request.Path)
			return api.OnResolveResult{}, nil // which leaves it to the bundler
		})
		build.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: "file"}, func(file api.OnLoadArgs) (api.OnLoadResult, error) {
			mu.Lock()
			defer mu.Unlock()
			text, err := read(file.Path)
			name, _ := filepath.Rel(source.Dir, file.Path)
			imports = append(imports, Source{Name: cmp.Or(name, file.Path), Text: text, Dir: source.Dir})
			return api.OnLoadResult{Contents: &text, Loader: api.LoaderDefault}, err
		})
	}}
	loader := api.LoaderJS
	if ext := filepath.Ext(source.Name); ext == ".ts" || ext == ".mts" {
		loader = api.LoaderTS
	}
	// Only a module lists its exports, and goja runs only scripts: hence two passes.
	built := api.Build(api.BuildOptions{
		Stdin:  &api.StdinOptions{Contents: source.Text, Sourcefile: filepath.Base(source.Name), ResolveDir: source.Dir, Loader: loader},
		Bundle: true, Format: api.FormatESModule, Target: api.ES2017, Metafile: true, Sourcemap: api.SourceMapInline,
		AbsWorkingDir: source.Dir, LegalComments: api.LegalCommentsNone, Plugins: []api.Plugin{libraryPlugin, reader},
		// Bundling renames what clashes. ** becomes Math.pow here, before minifying could work it out less exactly.
		KeepNames: true, Supported: map[string]bool{"exponent-operator": false, restAndSpread: true},
	})
	if len(built.Errors) > 0 {
		return nil, source.errors(built.Errors)
	}
	script := asScript(string(built.OutputFiles[0].Contents))
	if len(script.Errors) > 0 {
		return nil, source.errors(script.Errors)
	}
	var meta struct {
		Outputs map[string]struct{ Exports []string }
	}
	if err := json.Unmarshal([]byte(built.Metafile), &meta); err != nil {
		return nil, err
	}
	slices.SortFunc(imports, func(a, b Source) int { return cmp.Compare(a.Name, b.Name) })
	b := &Bundle{Code: string(script.Code), SourceMap: script.Map, Sources: append([]Source{source}, imports...), Imported: imported}
	for _, output := range meta.Outputs {
		b.Exports = append(b.Exports, output.Exports...)
	}
	slices.Sort(b.Exports)
	return b, nil
}

// restAndSpread is esbuild's one name for both const { a, ...rest } = row and { ...row }.
const restAndSpread = "object-rest-spread"

// asScript minifies a module into a script. It leaves spreads to goja, which runs them twice as fast as esbuild's stand-in, unless
// the module also has a rest, from which goja would drop every property that a getter reads.
func asScript(module string) api.TransformResult {
	options := api.TransformOptions{
		Format: api.FormatIIFE, GlobalName: exportsName, Target: api.ES2017, Sourcemap: api.SourceMapExternal,
		SourcesContent: api.SourcesContentExclude, MinifyWhitespace: true, MinifySyntax: true,
	}
	script := api.Transform(module, options)
	if !bytes.Contains(script.Code, []byte("__spreadValues")) || bytes.Contains(script.Code, []byte("__objRest")) {
		return script
	}
	options.Supported = map[string]bool{restAndSpread: true}
	return api.Transform(module, options)
}

func (s Source) errors(messages []api.Message) error {
	var faults Errors
	for _, message := range messages {
		fault := &Error{Place: s.Name, Message: message.Text}
		if at := message.Location; at != nil {
			fault.Place = s.place(at.File, at.Line, at.Column+1)
			var missing string
			if fmt.Sscanf(message.Text, "Could not resolve %q", &missing); strings.HasPrefix(missing, ".") {
				fault.Missing = filepath.Join(s.Dir, filepath.Dir(at.File), missing)
			} else if missing != "" {
				fault.Message += `; import your own files as "./name.js". Scripts have no files or network: a command stage does`
			}
		}
		faults = append(faults, fault)
	}
	return faults
}

// place words a position in the file that the bundler calls name, which is relative to the module's folder.
func (s Source) place(name string, line, column int) string {
	if name == filepath.Base(s.Name) && s.Line > 0 {
		if line == 1 {
			column += s.Column - 1
		}
		line += s.Line - 1
	}
	return fmt.Sprintf("%s:%d:%d", filepath.Join(filepath.Dir(s.Name), name), line, column)
}

// At returns the bundle of the same text at another place in its file.
func (b *Bundle) At(line, column int) *Bundle {
	moved := &Bundle{Code: b.Code, Exports: b.Exports, Sources: slices.Clone(b.Sources), SourceMap: b.SourceMap, Imported: b.Imported, WasStateless: b.WasStateless}
	moved.Sources[0].Line, moved.Sources[0].Column = line, column
	return moved
}

// Has reports whether the bundle exports name. A nil bundle exports nothing.
func (b *Bundle) Has(name string) bool { return b != nil && slices.Contains(b.Exports, name) }

// Place says where the export name is defined, or where the module starts if that is not plain to see.
func (b *Bundle) Place(name string) string {
	if len(b.Sources) == 0 {
		return "the inherited script"
	}
	module := b.Sources[0]
	for _, lead := range []string{`\b(?:const|let|var|function)\s+`, `\b`} {
		definition := regexp.MustCompile(`(?m)^(?:[^/\n]|/[^/*])*?` + lead + `(` + regexp.QuoteMeta(name) + `)\b`)
		for i, source := range b.Sources {
			text, file := source.Text, source.Name
			if i == 0 {
				file = filepath.Base(file)
			}
			if at := definition.FindStringSubmatchIndex(text); at != nil && name != "" {
				before := text[:at[2]]
				return module.place(file, strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n"))
			}
		}
	}
	return module.place(filepath.Base(module.Name), 1, 1)
}

// compile parses the code once for all the runtimes that share the bundle.
func (b *Bundle) compile() (*goja.Program, error) {
	b.once.Do(func() {
		code := b.Code
		if b.SourceMap != nil {
			code += "//# sourceMappingURL=map"
		}
		tree, err := goja.Parse(bundleName, code, parser.WithSourceMapLoader(func(string) ([]byte, error) { return b.SourceMap, nil }))
		if err == nil {
			b.program, err = goja.CompileAST(tree, true)
		}
		if err != nil {
			b.err = &Error{Place: b.Place(""), Message: err.Error()}
		}
	})
	return b.program, b.err
}

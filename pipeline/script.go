package pipeline

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/ngpipe/ngpipe/pipeline/internal/tree"
	"github.com/ngpipe/ngpipe/scripting"
)

// A scriptSite is a js or script key, at its place.
type scriptSite struct {
	at       tree.Pos
	js, file string
}

type builtScript struct {
	bundle *scripting.Bundle
	err    error
}

// script bundles a stage's hooks and checks their names. An empty `js` or `script` is none.
func (p *Plan) script(c *Check, keys variantKeys, hooks []string) *scripting.Bundle {
	key := "js"
	if keys.Script != "" {
		key = "script"
	}
	switch {
	case keys.JS == "" && keys.Script == "":
		return nil
	case keys.JS != "" && keys.Script != "":
		c.Fail(key, "a stage takes js or script, not both")
		return nil
	case len(hooks) == 0:
		c.Fail(key, "the kind %s has no hooks", c.stage.kind.Name)
		return nil
	}
	site := scriptSite{c.keys.Nearest(key), keys.JS, keys.Script}
	built, known := p.scripts[site]
	if !known {
		built.bundle, built.err = p.bundle(site)
		p.scripts[site] = built
	}
	if faults, ok := errors.AsType[scripting.Errors](built.err); ok {
		for _, fault := range faults {
			c.faults.AddText(site.at, fault.Place, "%s: %s", c.stage.name, fault.Message)
			p.watchImport(fault.Missing)
		}
		return nil
	} else if built.err != nil {
		c.Fail(key, "script: %v", built.err)
		return nil
	}
	if len(built.bundle.Exports) == 0 {
		c.Fail(key, "the script exports no hook; write `export const %s = …`%s", hooks[0], Suggest("", hooks))
	}
	for _, name := range built.bundle.Exports {
		if name == "default" {
			c.Fail(key, "the script has a default export or module.exports; export each hook by name, as in `export const %s = …`", hooks[0])
		} else if name == proposeHook && !slices.Contains(hooks, name) {
			c.faults.AddText(site.at, built.bundle.Place(name), "%s: the hook propose would never be called: the stage has no tune", c.stage.name)
		} else if !slices.Contains(hooks, name) {
			c.faults.AddText(site.at, built.bundle.Place(name), "%s: unknown hook %q%s", c.stage.name, name, Suggest(name, hooks))
		}
	}
	return built.bundle
}

// bundle builds each text once, however many stages have it.
func (p *Plan) bundle(site scriptSite) (*scripting.Bundle, error) {
	source, err := p.scriptSource(site)
	if err != nil {
		return nil, err
	}
	unplaced := source
	unplaced.Line, unplaced.Column = 0, 0
	if known := p.bundles[unplaced]; known != nil {
		return known.At(source.Line, source.Column), nil
	}
	bundle, err := p.build(source)
	if err != nil {
		return nil, err
	}
	for _, path := range bundle.Imported {
		p.watchImport(path)
	}
	p.bundles[unplaced] = bundle
	return bundle, nil
}

func (p *Plan) scriptSource(site scriptSite) (source scripting.Source, err error) {
	r, at := p.Recipe.holding(site.at), site.at
	if site.js != "" {
		source = scripting.Source{Name: r.File, Text: site.js, Dir: r.resolve(at, ".")}
		if source.Line, source.Column = at.Find(site.js).LineColumn(); at.IsFlag() {
			source.Name = "--set"
		}
		return source, nil
	}
	source.Name = site.file
	named, err := r.namedFile(at, site.file)
	if named.Path == "" {
		source.Text, err = readText(r.builtIn.Open(path.Clean(site.file)))
		return source, err
	}
	if p.watched[named.Path] = true; err != nil {
		return source, err
	}
	if source.Dir = filepath.Dir(named.Path); !at.IsFlag() && !filepath.IsAbs(source.Name) {
		source.Name = filepath.Join(filepath.Dir(r.File), source.Name)
	}
	source.Text, err = p.readScript(named.Path)
	return source, err
}

func (p *Plan) readScript(path string) (string, error) {
	p.watched[path] = true
	return readText(os.Open(path))
}

// importExtensions are what the path of an import may leave out.
var importExtensions = []string{"", ".js", ".ts"}

// watchImport notes the files that an import may mean, so that one is noticed when it appears or its link is pointed elsewhere.
func (p *Plan) watchImport(path string) {
	for _, extension := range importExtensions {
		if path != "" {
			p.watched[path+extension] = true
		}
	}
}

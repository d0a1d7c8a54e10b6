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

type builtScript struct {
	bundle *scripting.Bundle
	err    error
}

// script bundles a stage's hooks and checks their names. An empty `js` or `script` is none.
func (p *Plan) script(c *Check, keys variantKeys) *scripting.Bundle {
	key := "js"
	if keys.Script != "" {
		key = "script"
	}
	switch kind := c.stage.kind; {
	case keys.JS == "" && keys.Script == "":
		return nil
	case keys.JS != "" && keys.Script != "":
		c.Fail(key, "a stage takes js or script, not both")
		return nil
	case len(kind.Hooks) == 0:
		c.Fail(key, "the kind %s has no hooks", kind.Name)
		return nil
	}
	source, err := p.scriptSource(c.keys.Nearest(key), keys)
	if err != nil {
		c.Fail(key, "script: %v", err)
		return nil
	}
	built := p.bundle(source)
	if joined, ok := built.err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			if fault, ok := errors.AsType[*scripting.Error](err); ok {
				c.faults.AddText(fault.Place, "%s: %s", c.stage.name, fault.Message)
				p.watched[p.Recipe.resolve(tree.FlagPos(key), fault.File())] = true
			} else {
				c.Fail(key, "%v", err)
			}
		}
		return nil
	}
	hooks := c.stage.kind.hookNames()
	if len(built.bundle.Exports) == 0 {
		c.Fail(key, "the script exports no hook; write `export const %s = …`%s", hooks[0], Suggest("", hooks))
	}
	for _, name := range built.bundle.Exports {
		if !slices.Contains(hooks, name) {
			c.faults.AddText(built.bundle.Place(name), "%s: unknown hook %q%s", c.stage.name, name, Suggest(name, hooks))
		}
	}
	return built.bundle
}

func (p *Plan) scriptSource(at tree.Pos, keys variantKeys) (source scripting.Source, err error) {
	r := p.Recipe
	if keys.JS != "" {
		source = scripting.Source{Name: r.File, Text: keys.JS, Dir: r.resolve(at, ".")}
		if source.Line, source.Column = at.Find(keys.JS).LineColumn(); at.IsFlag() {
			source.Name = "--set"
		}
		return source, nil
	}
	named, err := r.namedFile(at, keys.Script)
	if err != nil {
		p.watched[named.Path] = true
		return source, err
	}
	if source.Name = keys.Script; named.Path == "" {
		source.Text, err = readText(r.builtIn.Open(path.Clean(keys.Script)))
		return source, err
	}
	if !at.IsFlag() && !filepath.IsAbs(source.Name) {
		source.Name = filepath.Join(filepath.Dir(r.File), source.Name)
	}
	// Each variant of a sweep must get the same text, however the file is edited meanwhile.
	for known := range p.scripts {
		if known.Name == source.Name && known.Line == 0 {
			return known, nil
		}
	}
	p.watched[named.Path], source.Dir = true, filepath.Dir(named.Path)
	source.Text, err = readText(os.Open(named.Path))
	return source, err
}

func (p *Plan) bundle(source scripting.Source) builtScript {
	built, known := p.scripts[source]
	if known {
		return built
	}
	built.bundle, built.err = scripting.Build(source)
	p.scripts[source] = built
	if built.err == nil {
		for _, imported := range built.bundle.Sources[1:] {
			p.watched[filepath.Join(imported.Dir, imported.Name)] = true
		}
	}
	return built
}

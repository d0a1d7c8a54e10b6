package pipeline

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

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
	built := p.scriptAt(site)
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
	used := slices.ContainsFunc(hooks, built.bundle.Has)
	for _, name := range built.bundle.Exports {
		if slices.Contains(hooks, name) || used && slices.Contains(p.hooksOfUsers(built.bundle), name) {
			continue
		}
		if name == "default" {
			c.Fail(key, "the script has a default export or module.exports; export each hook by name, as in `export const %s = …`", hooks[0])
		} else if name == proposeHook {
			c.faults.AddText(site.at, built.bundle.Place(name), "%s: the hook propose would never be called: the stage has no tune", c.stage.name)
		} else {
			c.faults.AddText(site.at, built.bundle.Place(name), "%s: unknown hook %q%s", c.stage.name, name, p.adviseOnHook(name, hooks, built.bundle))
		}
	}
	return built.bundle
}

// adviseOnHook ends a sentence on an export that is none of a stage's own hooks.
func (p *Plan) adviseOnHook(name string, own []string, script *scripting.Bundle) string {
	shared := p.hooksOfUsers(script)
	if slices.Contains(shared, name) {
		return "; the script has no hook for this stage, which takes " + strings.Join(own, ", ")
	}
	for _, s := range p.stages {
		if s.kind != nil && slices.Contains(s.kind.hookNames(), name) {
			return "; choose from " + strings.Join(own, ", ") + ", or give the script to the stage " + s.name + " too"
		}
	}
	others := slices.DeleteFunc(slices.Clone(shared), func(hook string) bool { return slices.Contains(own, hook) })
	return Suggest(name, slices.Concat(own, others))
}

// hooksOfUsers lists the hooks of all the stages that are given a script, since one file may serve several.
func (p *Plan) hooksOfUsers(script *scripting.Bundle) []string {
	if p.usersHooks == nil {
		p.usersHooks = map[string][]string{}
		for _, s := range p.stages {
			if s.kind != nil && s.mayHaveScript() {
				p.noteScripts(s)
			}
		}
	}
	return p.usersHooks[script.Code]
}

func (p *Plan) noteScripts(s *plannedStage) {
	for i := range s.variantCount() {
		keys := s.keysAt(i)
		var site scriptSite
		site.js, _ = keys.Child("js").Text()
		site.file, _ = keys.Child("script").Text()
		switch {
		case site.file != "":
			site.at = keys.Nearest("script")
		case site.js != "":
			site.at = keys.Nearest("js")
		default:
			continue
		}
		bundle := p.scriptAt(site).bundle
		for _, hook := range s.hookNames() {
			if bundle != nil && !slices.Contains(p.usersHooks[bundle.Code], hook) {
				p.usersHooks[bundle.Code] = append(p.usersHooks[bundle.Code], hook)
			}
		}
	}
}

func (p *Plan) scriptAt(site scriptSite) builtScript {
	built, known := p.scripts[site]
	if !known {
		built.bundle, built.err = p.bundle(site)
		p.scripts[site] = built
	}
	return built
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

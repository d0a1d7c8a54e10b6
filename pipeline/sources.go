package pipeline

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/ngpipe/ngpipe/scripting"
)

// Sources are what it takes to check a plan's recipe elsewhere. All paths are absolute, sorted, and exist.
type Sources struct {
	// Movable are the files and folders that are reached by relative paths, so that they can move together.
	Movable []string
	// Fixed are the files that are reached by an absolute path, or through PATH.
	Fixed []string
	// BuiltIn holds the files of a built-in recipe, which stand as if they lay in its Dir.
	BuiltIn fs.FS
}

// Sources lists the recipes, scripts, imports and other files that the plan has come upon. After a run
// or an inspection, that covers the stages whose settings were not known before.
func (p *Plan) Sources() Sources {
	r := p.Recipe
	reached := maps.Clone(r.reached)
	reached[r.Dir] = true
	if !r.IsBuiltIn() {
		reached[r.Path()] = true
	}
	movableFolders := map[string]bool{}
	for path, movable := range reached {
		if movable {
			movableFolders[path], movableFolders[filepath.Dir(path)] = true, true
		}
	}
	for source, bundle := range p.bundles {
		for _, path := range slices.Concat(importPaths(bundle)...) {
			reached[path] = reached[path] || movableFolders[source.Dir]
		}
	}
	sources := Sources{BuiltIn: r.builtIn}
	for _, path := range slices.Sorted(maps.Keys(reached)) {
		switch info, err := os.Stat(path); {
		case err != nil: // a kind only looked for it
		case reached[path] && (info.IsDir() || info.Mode().IsRegular()):
			sources.Movable = append(sources.Movable, path)
		case info.Mode().IsRegular():
			sources.Fixed = append(sources.Fixed, path)
		}
	}
	return sources
}

// importPaths gives, for each of a bundle's imports, the paths at which it must lie in a copy that has no symbolic links.
// The bundler names it by where those lead.
func importPaths(bundle *scripting.Bundle) [][]string {
	if len(bundle.Sources) < 2 {
		return nil
	}
	written := map[string][]string{} // by the path without links
	folders := map[string]string{bundle.Sources[0].Dir: withoutLinks(bundle.Sources[0].Dir)}
	for _, path := range bundle.Imported {
		folders[filepath.Dir(path)] = withoutLinks(filepath.Dir(path))
		for _, extension := range importExtensions {
			physical := withoutLinks(path + extension)
			written[physical] = append(written[physical], path+extension)
		}
	}
	maps.DeleteFunc(folders, func(folder, physical string) bool { return folder == physical })
	paths := make([][]string, len(bundle.Sources)-1)
	for i, source := range bundle.Sources[1:] {
		physical := filepath.Join(source.Dir, source.Name)
		linked := slices.Clone(written[physical])
		for folder, target := range folders {
			if below, err := filepath.Rel(target, physical); err == nil && withoutLinks(filepath.Join(folder, below)) == physical {
				linked = append(linked, filepath.Join(folder, below))
			}
		}
		slices.Sort(linked)
		paths[i] = slices.DeleteFunc(linked, func(path string) bool { return path == physical })
		if len(paths[i]) == 0 {
			paths[i] = []string{physical}
		}
	}
	return paths
}

// withoutLinks is "" for a path that leads nowhere.
func withoutLinks(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

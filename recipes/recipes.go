// Package recipes holds the built-in recipes, each as NAME/NAME.toml with its hooks and data beside it.
package recipes

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed */*
var all embed.FS

// Names lists the built-in recipes, sorted.
func Names() (names []string) {
	entries, _ := all.ReadDir(".") // embedded files are always there
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Files returns the folder of one of Names.
func Files(name string) fs.FS {
	files, _ := fs.Sub(all, name)
	return files
}

// Summary is the first comment line of one of Names.
func Summary(name string) string {
	text, _ := all.ReadFile(name + "/" + name + ".toml")
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSpace(strings.TrimPrefix(line, "#"))
}

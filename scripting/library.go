package scripting

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dop251/goja"
	"github.com/evanw/esbuild/pkg/api"
)

// A Library is what a script can import from "ngpipe".
type Library struct {
	// Functions are those of the module's names that the host offers. They are given no instance.
	Functions map[string]Method
	// Declarations is their TypeScript, with the types that they name.
	Declarations string
}

const (
	libraryModule = "ngpipe"
	libraryGlobal = "__ngpipe"
)

// libraryNames are known to the bundler, so that a misspelt import is a fault of the recipe.
var libraryNames = []string{"eye", "zeros", "ones", "matrix"}

var libraryPlugin = api.Plugin{Name: libraryModule, Setup: func(build api.PluginBuild) {
	build.OnResolve(api.OnResolveOptions{Filter: "^" + libraryModule + "$"}, func(api.OnResolveArgs) (api.OnResolveResult, error) {
		return api.OnResolveResult{Path: libraryModule, Namespace: libraryModule}, nil
	})
	build.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: libraryModule}, func(api.OnLoadArgs) (api.OnLoadResult, error) {
		return api.OnLoadResult{Contents: new(fmt.Sprintf("export const { %s } = %s;", strings.Join(libraryNames, ", "), libraryGlobal))}, nil
	})
}}

func (r *Runtime) library(offered Library) goja.Value {
	library := r.vm.NewObject()
	for _, name := range libraryNames {
		library.Set(name, func(call goja.FunctionCall) goja.Value {
			if offered.Functions[name] == nil {
				return r.result(name, nil, errors.New("the hooks of this kind of stage have no matrices"))
			}
			value, err := offered.Functions[name](nil, Args{call.Arguments})
			return r.result(name, value, err)
		})
	}
	return library
}

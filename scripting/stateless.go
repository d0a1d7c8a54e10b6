package scripting

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/evanw/esbuild/pkg/api"
)

// A module's variables cannot be copied out of a runtime. This file tells whether there are any that can change.

var (
	// moduleSyntax is what goja cannot parse, as esbuild prints it.
	moduleSyntax = regexp.MustCompile(`(?ms)^(?:import\b.*?;$|export [{*].*?;$|export )`)
	// lastingNames are the ways to something that outlasts a call and is no variable of the module.
	lastingNames = regexp.MustCompile(`\b(?:random|globalThis|eval|Function|prototype|this|memory)\b`)
)

// Stateless reports whether the hook's module remembers nothing between calls, so that a new runtime would answer as
// this one does. That is so if the top level of each file has only functions and constants, and nothing is drawn at random.
// In doubt it says false.
func (h *Hook) Stateless() bool { return h.runtime.bundle.isStateless() }

func (b *Bundle) isStateless() bool {
	if len(b.Sources) == 0 {
		return b.WasStateless
	}
	b.statelessOnce.Do(func() {
		b.stateless = !slices.ContainsFunc(b.Sources, func(s Source) bool { return !isStateless(s) })
	})
	return b.stateless
}

func isStateless(source Source) bool {
	loader := api.LoaderJS
	if strings.HasSuffix(filepath.Ext(source.Name), "ts") {
		loader = api.LoaderTS
	}
	printed := api.Transform(source.Text, api.TransformOptions{Loader: loader, Target: api.ES2020, LegalComments: api.LegalCommentsNone})
	code := moduleSyntax.ReplaceAllString(string(printed.Code), "")
	program, err := goja.Parse(source.Name, code)
	if err != nil || len(printed.Errors) > 0 || lastingNames.MatchString(code) {
		return false
	}
	names := []string{"Math"}
	for _, statement := range program.Body {
		switch s := statement.(type) {
		case *ast.FunctionDeclaration:
			names = append(names, s.Function.Name.Name.String())
		case *ast.LexicalDeclaration:
			if s.Token.String() != "const" || slices.ContainsFunc(s.List, func(b *ast.Binding) bool { return !bindsConstants(b) }) {
				return false
			}
			for _, binding := range s.List {
				if name, ok := binding.Target.(*ast.Identifier); ok {
					names = append(names, name.Name.String())
				}
			}
		default:
			return false
		}
	}
	return !writesProperty(code, names)
}

// writesProperty reports whether code assigns to a property of one of the names, as in step.calls++.
func writesProperty(code string, names []string) bool {
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	property := `\b(?:` + strings.Join(names, "|") + `)(?:\.[\w$]+|\[[^\n]*?\])`
	return regexp.MustCompile(`(?:\+\+|--)` + property + `|` + property + `(?:\+\+|--| [-+*/%&|^?]*= )`).MatchString(code)
}

func bindsConstants(b *ast.Binding) bool {
	list, isList := b.Initializer.(*ast.ArrayLiteral)
	if _, unpacks := b.Target.(*ast.ArrayPattern); unpacks && isList {
		return areConstant(list.Value...) && b.Target.(*ast.ArrayPattern).Rest == nil
	}
	return areConstant(b.Initializer)
}

func areConstant(expressions ...ast.Expression) bool {
	return !slices.ContainsFunc(expressions, func(e ast.Expression) bool { return !isConstant(e) })
}

func isConstant(expression ast.Expression) bool {
	switch e := expression.(type) {
	case *ast.ArrowFunctionLiteral, *ast.FunctionLiteral, *ast.NumberLiteral, *ast.StringLiteral, *ast.BooleanLiteral, *ast.NullLiteral, *ast.Identifier:
		return true
	case *ast.UnaryExpression:
		return isConstant(e.Operand)
	case *ast.BinaryExpression:
		return areConstant(e.Left, e.Right)
	case *ast.DotExpression:
		return isMath(e)
	case *ast.CallExpression:
		return isMath(e.Callee) && areConstant(e.ArgumentList...)
	case *ast.ObjectLiteral:
		return len(e.Value) > 0 && !slices.ContainsFunc(e.Value, func(p ast.Property) bool { return !isFunctionEntry(p) })
	}
	return false
}

func isMath(expression ast.Expression) bool {
	dot, ok := expression.(*ast.DotExpression)
	if !ok {
		return false
	}
	object, ok := dot.Left.(*ast.Identifier)
	return ok && object.Name == "Math"
}

// isFunctionEntry allows a table of rules, which unlike one of numbers is not there to be changed.
func isFunctionEntry(property ast.Property) bool {
	keyed, ok := property.(*ast.PropertyKeyed)
	if !ok {
		return false
	}
	switch keyed.Value.(type) {
	case *ast.ArrowFunctionLiteral, *ast.FunctionLiteral:
		return true
	}
	return false
}

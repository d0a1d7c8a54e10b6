package scripting

import (
	"strings"
	"testing"
)

func hookOf(t *testing.T, name, text string) *Hook {
	return start(t, t.Context(), Source{Name: name, Text: text}, &strings.Builder{}).Hook("f")
}

func TestWhichModulesAreStateless(t *testing.T) {
	const f = "\nexport const f = () => 1"
	for text, want := range map[string]bool{
		"":                             true,
		`import { eye } from "ngpipe"`: true,
		"const a = 1 - 0.9, [b, c] = [-2, Math.sqrt(a) * Math.PI]": true,
		"function g(x: number) { let y = x; y++; return y }":       true,
		"const rules = { a() {}, b: () => 1 } // at random":        true,
		"let t = 0":                                  false,
		"var t":                                      false,
		"const g = () => 1, seen = []":               false,
		"const [seen] = [[]]":                        false,
		"const [...seen] = [1]":                      false,
		"const count = { t: 0 }":                     false,
		"const g = ((t) => () => t++)(0)":            false,
		"const g = () => Math.random()":              false,
		"const g = () => globalThis.t++":             false,
		"function g() { g.t = (g.t ?? 0) + 1 }":      false,
		"const rules = { a() { rules['t'] ??= 1 } }": false,
		"class A { static t = 0 }":                   false,
	} {
		hook := hookOf(t, "hook.ts", text+f)
		if got, bare := hook.Stateless(), hook.runtime.bundle.Bare().Bare().isStateless(); got != want || bare != want {
			t.Errorf("%q is stateless: %t, and without its sources %t; want %t", text, got, bare, want)
		}
	}
}

type token int

var tokenClass = &Class{Name: "a token", Fields: map[string]Method{"n": func(self Instance, _ Args) (any, error) { return int(self.(token)), nil }}}

func (token) Class() *Class { return tokenClass }

type stateArg struct {
	State Value    `json:"state"`
	Token Instance `json:"token"`
}

func TestASnapshotRestoresAllThatAStateMayHold(t *testing.T) {
	fill := hookOf(t, "hook.js", `export const f = ({ state, token }) => {
		const shared = [1, , token];
		Object.assign(state, { z: -0, n: NaN, x: 0.1, s: "é", t: true, f: false, u: undefined, e: null, a: shared, b: { shared, state } });
		return true }`)
	state := fill.NewObject()
	fill.Bool(stateArg{state, token(7)}, false)
	snapshot, err := fill.Snapshot([]Value{state})
	if err != nil {
		t.Fatal(err)
	}
	check := hookOf(t, "hook.js", `export const f = ({ state: s }) => Object.keys(s).join("") == "znxstfueab" && Object.is(s.z, -0) &&
		Number.isNaN(s.n) && s.x === 0.1 && s.s === "é" && s.t === true && s.f === false && s.u === undefined && s.e === null &&
		s.a === s.b.shared && s.b.state === s && s.a.length == 3 && !(1 in s.a) && s.a[2].n === 7`)
	if same, err := check.Bool(stateArg{State: check.Restore(snapshot)[0]}, false); !same {
		t.Errorf("the state has changed (%v)", err)
	}
	for _, value := range []string{"() => 1", "new Map()", "new (class {})()", "new Float64Array(1)", "1n"} {
		hook := hookOf(t, "hook.js", "export const f = ({ state }) => (state.x = ["+value+"], true)")
		state := hook.NewObject()
		hook.Bool(stateArg{State: state}, false)
		if _, err := hook.Snapshot([]Value{state}); err == nil {
			t.Errorf("%s is taken to be saved", value)
		}
	}
}

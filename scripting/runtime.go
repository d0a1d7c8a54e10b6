package scripting

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

// Version is part of the key of every node with a script. Raise it when the same code can give another result.
const Version = 3

const (
	bundleName   = "bundle"
	maxCallDepth = 2000
)

// Options is what a script gets of the world.
type Options struct {
	// Rand feeds Math.random.
	Rand *rand.Rand
	// Log takes what console.log prints.
	Log io.Writer
	// Shared are the fields that every call's argument has.
	Shared map[string]any
	// Library is what the script can import from "ngpipe".
	Library Library
	// Memory is how many bytes the script may keep, or 0 for MemoryLimit. What
	// is measured is the process's heap, so no other script should run in it.
	Memory int64
	// Abandon, if set, is called from another goroutine with the error of a call that has passed a
	// limit and cannot be stopped, as inside a built-in function. Only ending the process ends that call.
	Abandon func(error)
}

// A Runtime is one loaded module, whose variables last until Close. It is for one goroutine at a time.
// A nil Runtime exports nothing.
type Runtime struct {
	bundle   *Bundle
	vm       *goja.Runtime
	watchdog *watchdog
	shared   *hostObject
	hooks    map[string]*Hook
	classes  []*hostClass
}

// Start runs a module's top level. Cancelling ctx interrupts any call.
func Start(ctx context.Context, bundle *Bundle, options Options) (*Runtime, error) {
	program, err := bundle.compile()
	if err != nil {
		return nil, err
	}
	r := &Runtime{bundle: bundle, vm: goja.New(), hooks: map[string]*Hook{}}
	r.vm.SetMaxCallStackSize(maxCallDepth)
	r.vm.SetRandSource(options.Rand.Float64)
	r.vm.SetTimeSource(func() time.Time { return time.Unix(0, 0) })
	r.vm.SetParserOptions(parser.WithDisableSourceMaps) // or eval would read a file that a comment names
	r.setGlobals(options.Log)
	r.setLazily(libraryGlobal, func() goja.Value { return r.library(options.Library) })
	r.shared = r.object(options.Shared)
	r.watchdog = watch(ctx, r, options)
	if err := r.guard(new(""), func() error { return r.load(program) }); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Runtime) load(program *goja.Program) error {
	if _, err := r.vm.RunProgram(program); err != nil {
		return err
	}
	for _, name := range r.bundle.Exports {
		exported := r.vm.Get(exportsName).ToObject(r.vm).Get(name)
		call, ok := goja.AssertFunction(exported)
		if !ok {
			return &Error{Place: r.bundle.Place(name), Message: fmt.Sprintf("%s is %s, and must be a function", name, Value{exported})}
		}
		r.hooks[name] = &Hook{runtime: r, name: name, call: call}
	}
	return nil
}

// Close ends the runtime.
func (r *Runtime) Close() {
	if r != nil {
		r.watchdog.stop()
	}
}

// SetTimeLimit changes how long one call may take, from CallTimeLimit.
func (r *Runtime) SetTimeLimit(limit time.Duration) { r.watchdog.limit.Store(int64(limit)) }

// Hook returns the exported function of that name, or nil.
func (r *Runtime) Hook(name string) *Hook {
	if r == nil {
		return nil
	}
	return r.hooks[name]
}

// guard runs work, which enters the script, under the watchdog, and gives any error its place.
func (r *Runtime) guard(hook *string, work func() error) (err error) {
	r.watchdog.enter(hook)
	defer func() {
		if excess := r.watchdog.leave(); excess != nil && err == nil {
			err = excess
		}
		if cause := recover(); cause != nil {
			var ok bool
			if err, ok = cause.(error); !ok {
				panic(cause)
			}
		}
		if err != nil {
			err = r.locate(*hook, err)
		}
	}()
	if thrown := r.vm.Try(func() { err = work() }); thrown != nil {
		return thrown
	}
	return err
}

// locate names the user's file and line in an error from the script.
func (r *Runtime) locate(hook string, err error) error {
	var stack []goja.StackFrame
	message := ""
	switch e := err.(type) {
	case *Error:
		return e
	case *goja.InterruptedError:
		if cause := e.Unwrap(); errors.Is(cause, context.Canceled) || errors.Is(cause, context.DeadlineExceeded) {
			return cause
		}
		stack, message = e.Stack(), fmt.Sprint(e.Value())
	case *goja.StackOverflowError:
		stack, message = e.Stack(), fmt.Sprintf("calls nest more than %d deep; is the recursion endless?", maxCallDepth)
	case *goja.Exception:
		stack, message = e.Stack(), "an exception"
		r.vm.Try(func() { message = r.printed(e.Value(), 0) })
	default:
		message = err.Error()
	}
	return r.faultOf(hook, message, err, stack)
}

// faultOf places a message at the innermost line of the user's, or else at the hook.
func (r *Runtime) faultOf(hook, message string, err error, stack []goja.StackFrame) *Error {
	if hook != "" {
		message = hook + ": " + message
	}
	for _, frame := range stack {
		if at := frame.Position(); at.Line > 0 && frame.SrcName() == bundleName && at.Filename != bundleName {
			return &Error{Place: r.bundle.Sources[0].place(unescape(at.Filename), at.Line, at.Column+1), Message: message, Cause: err}
		}
	}
	return &Error{Place: r.bundle.Place(hook), Message: message, Cause: err}
}

// unescape turns a source map's URL back into a file name.
func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

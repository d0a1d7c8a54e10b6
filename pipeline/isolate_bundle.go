package pipeline

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ngpipe/ngpipe/pipeline/internal/child"
	"github.com/ngpipe/ngpipe/scripting"
)

// The bundler recurses without a limit, so a large module is bundled in a child process.
const (
	// smallModule is the most bytes, with imports, that are bundled in the planner's process. At the
	// worst, a bracket a byte, they take about a tenth of the stack that Go allows.
	smallModule = 32 << 10
	// bundleTimeLimit is far above the time that the largest module takes, unless it nests thousands deep.
	bundleTimeLimit = 20 * time.Second
)

var errLargeModule = errors.New("the module is too large to bundle here")

// bundled is a child's answer to a module.
type bundled struct {
	Bundle *scripting.Bundle
	Faults scripting.Errors
	// Read are the paths of the imports.
	Read []string
}

func (p *Plan) build(source scripting.Source) (*scripting.Bundle, error) {
	size := len(source.Text)
	isLarge := func() bool { return p.kinds.isolates && size > smallModule }
	if isLarge() {
		return p.buildInChild(source)
	}
	bundle, err := scripting.Build(source, func(path string) (string, error) {
		text, err := p.readScript(path)
		size += len(text)
		if isLarge() {
			return "", errLargeModule
		}
		return text, err
	})
	if isLarge() {
		return p.buildInChild(source)
	}
	return bundle, err
}

func (p *Plan) buildInChild(source scripting.Source) (*scripting.Bundle, error) {
	process, err := child.Start()
	if err != nil {
		return nil, err
	}
	var got reply
	err = process.Ask(&request{Module: &source})
	if err == nil {
		err = process.Await(&got)
	}
	if errors.Is(err, child.ErrStack) {
		err = errors.New("nests too deep")
	}
	if err != nil {
		return nil, fmt.Errorf("%s or one of its imports %w", source.Name, err)
	}
	process.Stop()
	for _, path := range got.Bundled.Read {
		p.watched[path] = true
	}
	if got.Bundled.Faults != nil {
		return nil, got.Bundled.Faults
	}
	return got.Bundled.Bundle, nil
}

func serveModule(parent *child.Link, source scripting.Source) {
	done := make(chan bundled)
	go func() { done <- bundleModule(source) }()
	var answer bundled
	select {
	case answer = <-done:
	case <-time.After(bundleTimeLimit):
		answer.Faults = scripting.Errors{{Place: source.Name, Message: fmt.Sprintf("the script could not be read in %v; does it nest very deep?", bundleTimeLimit)}}
	}
	parent.Send(&reply{Bundled: &answer})
}

func bundleModule(source scripting.Source) (answer bundled) {
	bundle, err := scripting.Build(source, func(path string) (string, error) {
		answer.Read = append(answer.Read, path)
		return readText(os.Open(path))
	})
	answer.Bundle = bundle
	if faults, ok := errors.AsType[scripting.Errors](err); ok {
		answer.Faults = faults
	} else if err != nil {
		answer.Faults = scripting.Errors{{Place: source.Name, Message: err.Error()}}
	}
	return answer
}

package train

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/learn"
	"github.com/ngpipe/ngpipe/stages/learn/methods"
	"github.com/ngpipe/ngpipe/stages/train/internal/scripted"
)

// Extensions are a program's own methods and losses, which recipes name as they do the built-in ones.
type Extensions struct {
	Methods []learn.Method
	Losses  []learn.Loss
}

func (s *stage) methods() []learn.Method {
	return slices.Concat(methods.All(), []learn.Method{scripted.Method}, s.own.Methods)
}

// Choices lists the methods and the losses for the keys that name them.
func (s *stage) Choices(key string) (names []string) {
	switch key {
	case "optimizer":
		for _, m := range s.methods() {
			names = append(names, m.Name)
		}
	case "loss":
		for _, l := range s.losses() {
			names = append(names, l.Name)
		}
	}
	return names
}

// checkExtensions finds a programmer's mistakes.
func (s *stage) checkExtensions() error {
	for _, key := range []string{"optimizer", "loss"} {
		taken := []string{automatic, ""}
		for _, name := range s.Choices(key) {
			if slices.Contains(taken, name) {
				return fmt.Errorf("a new %s needs a Name of its own, and cannot have %q", key, name)
			}
			taken = append(taken, name)
		}
	}
	if slices.ContainsFunc(s.own.Methods, func(m learn.Method) bool { return m.New == nil || m.Defaults == nil }) {
		return errors.New("a method needs a New and a Defaults")
	}
	if slices.ContainsFunc(s.own.Losses, func(l learn.Loss) bool { return l.Single == nil || l.Double == nil }) {
		return errors.New("a loss needs a Single and a Double")
	}
	return nil
}

// stateVersions puts the versions of the method and the loss into the node's key. With auto, they are of those that it may pick.
func (s *stage) stateVersions(c *pipeline.Check) {
	used, losses := []learn.Method{methods.EKFAC, methods.LM}, []learn.Loss{learn.Squared, learn.Log}
	if m := s.method(); m != nil {
		used = []learn.Method{*m}
	}
	if l := s.namedLoss(); l != nil {
		losses = []learn.Loss{*l}
	}
	for _, m := range used {
		stateVersion(c, "the code of the optimizer "+m.Name, m.Version)
	}
	for _, l := range losses {
		stateVersion(c, "the code of the loss "+l.Name, l.Version)
	}
}

// stateVersion leaves out version 1, so that the reason for a rerun under another method does not list it.
func stateVersion(c *pipeline.Check, name string, version int) {
	if version == 0 {
		c.Fact(name, "the binary", hashBinary)
	} else if text := strconv.Itoa(version); version > 1 {
		c.Fact(name, "version "+text, func(context.Context) (string, error) { return text, nil })
	}
}

func hashBinary(context.Context) (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	binary, err := os.ReadFile(path)
	return "build-" + cache.HashOf(binary).String()[:24], err
}

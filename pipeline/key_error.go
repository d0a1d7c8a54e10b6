package pipeline

import (
	"errors"
	"fmt"
)

// A KeyError is a fault of the recipe that shows only when a node runs, such as a column that its file lacks.
// If the kind's Check named the key to [Check.MayFailAt], the message begins with the key's place in the recipe.
type KeyError struct {
	Key string
	Err error
}

func (e *KeyError) Error() string { return e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// MayFailAt declares that Run may return a [KeyError] for a key, which may have dots. The place is no part of the node's key.
func (c *Check) MayFailAt(key string) {
	if c.variant.places == nil {
		c.variant.places = map[string]string{}
	}
	c.variant.places[key] = c.keys.Nearest(key).String()
}

// placed puts the place of a [KeyError] before it.
func (t *Task) placed(err error) error {
	if fault, ok := errors.AsType[*KeyError](err); ok && t.Places[fault.Key] != "" {
		return fmt.Errorf("%s: %w", t.Places[fault.Key], err)
	}
	return err
}

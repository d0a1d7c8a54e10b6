package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// A Key is the hash of all that goes into a piece of work.
type Key [sha256.Size]byte

// A Hash is the hash of some content. It is a type apart from Key so that the two cannot be confused.
type Hash [sha256.Size]byte

// HashOf hashes data.
func HashOf(data []byte) Hash { return sha256.Sum256(data) }

func (k Key) String() string  { return hex.EncodeToString(k[:]) }
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

func (k Key) MarshalText() ([]byte, error)  { return hex.AppendEncode(nil, k[:]), nil }
func (h Hash) MarshalText() ([]byte, error) { return Key(h).MarshalText() }

func (k *Key) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(k)) {
		return fmt.Errorf("%q is not a hash", text)
	}
	_, err := hex.Decode(k[:], text)
	return err
}

func (h *Hash) UnmarshalText(text []byte) error { return (*Key)(h).UnmarshalText(text) }

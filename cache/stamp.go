package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"time"
)

// A Stamp is what the file system says of a file. Any edit changes it, since no program can set Changed.
type Stamp struct {
	Device, Inode     uint64
	Size              int64
	Modified, Changed int64
}

// settled reports whether an edit after the given time would be sure to change the stamp.
// File systems read a coarse clock, and some keep only every other second.
func (s Stamp) settled(at time.Time) bool {
	grain := 20 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		grain = 2 * time.Second
	}
	return s != Stamp{} && at.Sub(time.Unix(0, s.Changed)) > grain
}

// A Fingerprint is the hash of a file, with a stamp that vouches for it, or the zero Stamp if none can.
type Fingerprint struct {
	Hash  Hash
	Stamp Stamp
}

// Refresh returns the fingerprint of the file at path, reading it only if f's stamp no longer vouches for it.
func (f Fingerprint) Refresh(path string) (Fingerprint, error) {
	if f.Stamp != (Stamp{}) && f.Stamp == StampOf(path) {
		return f, nil
	}
	return hashFile(path)
}

func hashFile(path string) (Fingerprint, error) {
	opened, stamp, sum := time.Now(), StampOf(path), sha256.New()
	file, err := os.Open(path)
	if err != nil {
		return Fingerprint{}, err
	}
	defer file.Close()
	vouches := stamp.settled(opened) && armStamp(file)
	if _, err := io.CopyBuffer(sum, struct{ io.Reader }{file}, make([]byte, min(stamp.Size+4096, 1<<18))); err != nil {
		return Fingerprint{}, err
	}
	found := Fingerprint{Hash: Hash(sum.Sum(nil))}
	if vouches && stamp == StampOf(path) {
		found.Stamp = stamp
	}
	return found, nil
}

func stampRecord(s Stamp) record { return record{stampsBucket, fmt.Sprint(s.Device, s.Inode)} }

// Fingerprint returns the fingerprint of the file at path, from memory if the file is unchanged.
func (c *Cache) Fingerprint(path string) (Fingerprint, error) {
	stamp := StampOf(path)
	data, err := c.commits.get(stampRecord(stamp))
	if err != nil {
		return Fingerprint{}, err
	}
	var known Fingerprint
	binary.Decode(data, binary.LittleEndian, &known) // no data leaves it zero
	if known.Stamp == stamp && stamp != (Stamp{}) {
		return known, nil
	}
	found, err := hashFile(path)
	if found != known {
		c.Remember(found)
	}
	return found, err
}

// Remember keeps a fingerprint, so that its file need not be read again.
func (c *Cache) Remember(f Fingerprint) {
	if f.Stamp != (Stamp{}) && !c.index.readOnly {
		data, _ := binary.Append(nil, binary.LittleEndian, f) // its size is fixed
		c.commits.put(stampRecord(f.Stamp), data, nil)        // Flush reports a failure
	}
}

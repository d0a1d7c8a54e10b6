package cache

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The history lies in plain files, so that it outlives the index: a log of short lines, and
// documents that many lines may share.

func (s *Store) logPath() string { return filepath.Join(s.dir, historyDir, "log") }

func (s *Store) documentPath(key Key) string {
	return filepath.Join(s.dir, historyDir, key.String()+".gz")
}

// AppendLog adds a line to the history.
func (s *Store) AppendLog(line []byte) error {
	file, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	// One write, newline first: a line that a crash tore then spoils no other.
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Close())
}

// Log returns the lines of the history, oldest first. A crash may have torn some.
func (s *Store) Log() ([][]byte, error) {
	data, err := os.ReadFile(s.logPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return bytes.FieldsFunc(data, func(r rune) bool { return r == '\n' }), err
}

// SaveDocument keeps what write writes under key, unless a document is there already.
func (s *Store) SaveDocument(key Key, write func(io.Writer) error) error {
	if info, err := os.Stat(s.documentPath(key)); err == nil && info.Size() > 0 {
		return nil
	}
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	if err := errors.Join(write(packer), packer.Close()); err != nil {
		return err
	}
	return s.WriteFile(s.documentPath(key), packed.Bytes())
}

// Document returns the document under key.
func (s *Store) Document(key Key) ([]byte, error) {
	file, err := os.Open(s.documentPath(key))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unpacker, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacker)
}

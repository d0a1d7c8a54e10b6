package pack_test

import (
	"archive/zip"
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline/pack"
)

const manifest = `{"format": 1, "recipe": "r.toml", "folder": "."}`

// archiveOf makes an archive with a manifest, a recipe and one more file.
func archiveOf(manifest, name string, mode fs.FileMode) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for i, file := range [][2]string{{"ngpipe-pack.json", manifest}, {"files/r.toml", "seed = 1"}, {name, "content"}} {
		header := &zip.FileHeader{Name: file[0]}
		header.SetMode([]fs.FileMode{0o644, 0o644, mode}[i])
		w, _ := archive.CreateHeader(header)
		w.Write([]byte(file[1]))
	}
	archive.Close()
	return data.Bytes()
}

// unpack fails the test if anything is written beside the folder, or is left after an error.
func unpack(t *testing.T, data []byte) error {
	file, parent := filepath.Join(t.TempDir(), "a.zip"), t.TempDir()
	os.WriteFile(file, data, 0o666)
	archive, err := pack.Open(file)
	if err == nil {
		defer archive.Close()
		err = archive.Unpack(context.Background(), filepath.Join(parent, "new"))
	}
	if left, _ := os.ReadDir(parent); len(left) > 1 || (len(left) == 1) != (err == nil) {
		t.Errorf("%v are left after the error %v", left, err)
	}
	return err
}

func TestABadArchiveLeavesNothing(t *testing.T) {
	sound := archiveOf(manifest, "files/a/b", 0o644)
	if err := unpack(t, sound); err != nil {
		t.Fatal(err)
	}
	for want, data := range map[string][]byte{
		`"files/../../x" cannot be`: archiveOf(manifest, "files/../../x", 0o644),
		`"files//x" cannot be`:      archiveOf(manifest, "files//x", 0o644),
		"is a link":                 archiveOf(manifest, "files/x", fs.ModeSymlink|0o777),
		"nothing of .git":           archiveOf(manifest, "files/.GIT/config", 0o644),
		"nothing of .ngpipe":        archiveOf(manifest, "files/.ngpipe/index.db", 0o644),
		"unpacking r.toml":          archiveOf(manifest, "files/r.toml/x", 0o644),
		"use a later ngpipe":        archiveOf(`{"format": 2, "recipe": []}`, "files/x", 0o644),
		"lacks its recipe":          archiveOf(`{"format": 1, "recipe": "../r.toml"}`, "files/x", 0o644),
		"is missing":                archiveOf(manifest[:len(manifest)-1]+`, "results": ["`+strings.Repeat("0", 64)+`"]}`, "files/x", 0o644),
		"checksum":                  bytes.Replace(sound, []byte("content"), []byte("Content"), 1),
		"only a part of one":        sound[:len(sound)-30],
	} {
		if err := unpack(t, data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, and not one with %q", err, want)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(manifest, "files/a/b", uint32(0o755))
	f.Fuzz(func(t *testing.T, manifest, name string, mode uint32) {
		if len(name) < 1000 {
			unpack(t, archiveOf(manifest, name, fs.FileMode(mode)))
		}
	})
}

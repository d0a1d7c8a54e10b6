package reads

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnotherMachinesFilesAreJudgedByThisOnes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there are no change times")
	}
	project := t.TempDir()
	c := must(cache.Open(filepath.Join(project, CacheDir), cache.Options{}))
	defer c.Close()
	library := filepath.Join(project, "library")
	theirs := Mark{Exists: true, Inode: 1, Size: 99}
	listFrom := func(host string, started time.Time) cache.Blob {
		return must(NewChecker(c).Store(&Trace{project, host, started, []Access{{Path(library), Opened, theirs}}}))
	}
	expect := func(list cache.Blob, want string) {
		t.Helper()
		if got := NewChecker(c).Check(list, project).Changes; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	later := time.Now().Add(time.Minute)
	onlyThere := listFrom("node7", later)
	expect(onlyThere, "")
	must(0, os.WriteFile(library, []byte("ours"), 0o666))
	expect(onlyThere, "file library added")

	otherThere := listFrom("node7", later)
	expect(otherThere, "")
	expect(listFrom("node7", time.Now()), "file library changed during the last run")
	expect(listFrom(Host(), later), "file library changed during the last run")
	must(0, os.WriteFile(library, []byte("upgraded"), 0o666))
	expect(otherThere, "file library changed")
}

func TestALibraryIsSoughtAgain(t *testing.T) {
	project := t.TempDir()
	c := NewChecker(must(cache.Open(project, cache.Options{ReadOnly: true})))
	c.loaderCache = func() []byte {
		return []byte("\x00libz.so.1\x00/opt/lib/libz.so.1\x00/lib/libz.so.10\x00/lib/libz.so.1\x00")
	}
	t.Setenv("LD_LIBRARY_PATH", project)
	search := c.searchesOf("/lib/libz.so.1")[0]
	if got := c.current(search); got != "/opt/lib/libz.so.1 /lib/libz.so.1" {
		t.Error(got)
	}
	own := filepath.Join(project, "libz.so.1")
	must(0, os.WriteFile(own, nil, 0o666))
	clear(c.states)
	if got := c.current(search); got != own {
		t.Error(got)
	}
}

func FuzzLists(f *testing.F) {
	f.Add("/a\tb\n\xff", "file \"x\"")
	f.Add("\"/p\"\n2\t\"/a\"\t\"absent\"", "")
	f.Fuzz(func(t *testing.T, path, state string) {
		decodeList([]byte(path))
		l := list{path, []item{{probe{Opened, path}, state}}}
		if got := must(decodeList(l.encode())); !reflect.DeepEqual(got, l) {
			t.Errorf("%q came back as %q", l, got)
		}
		var back Path
		if must(0, json.Unmarshal(must(json.Marshal(Path(path))), &back)); back != Path(path) {
			t.Errorf("%q came back as %q", path, back)
		}
	})
}

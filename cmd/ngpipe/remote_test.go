package main

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/cache/s3"
)

// sharedRecipe has a script that reads its input and one that does not, a command with a file of several chunks, a loop and a view.
const sharedRecipe = `
[stages.data]
kind = "code"
generator = "ldpc"
[stages.fit]
kind = "train"
inputs = { data = "data" }
hidden = [4]
epochs = 5
js = "export const learningRate = ({ value }) => value"
[stages.many]
kind = "js"
replicates = 80
js = "export const run = () => ({ metrics: { x: Math.random() } })"
[stages.large]
kind = "command"
run = ["sh", "-c", "seq 700000 > out/numbers.txt; seq 2000 > out/few.txt"]
[loops.again]
start = "fit"
next = "peek"
max_rounds = 2
[loops.again.stages.peek]
kind = "js"
inputs = { last = "again" }
js = "export const run = ({ inputs, round }) => ({ metrics: { seen: Object.keys(inputs.last.metrics).length + round } })"
[stages.report]
kind = "report"
inputs = { fit = "fit" }
`

const sharedNodes, secretKey = 86, "loopback-only"

// useS3 points this process and its children at a server, and away from the user's own settings.
func useS3(t testing.TB, endpoint string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_ACCESS_KEY_ID", "tester")
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
}

func filesBelow(dir string) map[string]string {
	files := map[string]string{}
	fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil && !strings.Contains(name, ".written") {
			files[name] = string(data)
		}
		return nil
	})
	return files
}

func (f folder) expect(text string, wanted ...string) {
	f.t.Helper()
	for _, piece := range wanted {
		if !strings.Contains(text, piece) {
			f.t.Fatalf("%q is not in\n%s", piece, text)
		}
	}
}

// killWhen starts a command, and kills it once something has happened.
func (f folder) killWhen(happened func() bool, words ...string) {
	command := f.command(words...)
	f.check(command.Start())
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for !happened() && len(ended) == 0 {
		time.Sleep(200 * time.Microsecond)
	}
	command.Process.Kill()
	<-ended
}

func newMachine(t *testing.T) folder {
	if runtime.GOOS == "windows" {
		t.Skip("the recipe needs a POSIX shell")
	}
	f := newFolder(t)
	f.write("r.toml", sharedRecipe)
	return f
}

// testRemote takes a remote through kills, pushes at once and damage. Activity grows while a push is under way.
func testRemote(t *testing.T, address string, remote cache.Remote, activity func() int) {
	first := newMachine(t)
	first.run("ngpipe", "run", "r")
	push, run := []string{"ngpipe", "cache", "push", "r", "--remote", address}, []string{"ngpipe", "run", "r", "--remote", address}
	outputs := filesBelow(first.path("out"))
	// second runs the recipe on a new machine. Only a report that is fetched is the same, since it shows times.
	second := func(f folder, wanted ...string) (log string) {
		t.Helper()
		_, log = f.run(run...)
		f.expect(log, wanted...)
		got := filesBelow(f.path("out"))
		for name, content := range outputs {
			if got[name] != content && (!strings.Contains(name, "/report/") || strings.Contains(log, "\n0 ran")) {
				t.Fatalf("%s differs after\n%s", name, log)
			}
		}
		return log
	}
	allFetched := []string{fmt.Sprintf("fetched %d results", sharedNodes), fmt.Sprintf("\n0 ran, %d cached", sharedNodes)}

	for _, more := range []int{2, 40} {
		before := activity()
		first.killWhen(func() bool { return activity() >= before+more }, push...)
		if log := second(newMachine(t)); strings.Contains(log, "warning") {
			t.Fatalf("a killed push left the remote unsound:\n%s", log)
		}
	}

	twin := newMachine(t)
	twin.check(os.CopyFS(twin.path(".ngpipe"), os.DirFS(first.path(".ngpipe"))))
	pushes := []*exec.Cmd{first.command(push...), twin.command(push...), first.command(push...)}
	for _, command := range pushes {
		first.check(command.Start())
	}
	for _, command := range pushes {
		first.check(command.Wait())
	}
	fetching := newMachine(t)
	second(fetching, allFetched...)
	_, log := fetching.run("ngpipe", "run", "r")
	fetching.expect(log, "0 ran")
	said, _ := fetching.run(push...)
	fetching.expect(said, "pushed 0 results and 0.0 kB")

	killed := newMachine(t)
	killed.killWhen(func() bool { _, err := os.Stat(killed.path(".ngpipe/blobs")); return err == nil }, run...)
	second(killed, "0 ran, ")

	// A push to a folder gives the names and contents of the objects.
	copied := t.TempDir()
	first.run("ngpipe", "cache", "push", "r", "--remote", copied)
	objects := filesBelow(copied)
	names := slices.Sorted(maps.Keys(objects))
	for _, sort := range []string{"/parts/", "/results/"} {
		for i, name := range names {
			if data := []byte(objects[name]); strings.Contains(name, sort) {
				flipped := slices.Clone(data)
				flipped[len(data)/2] ^= 1
				_, err := remote.Put(t.Context(), name, [][]byte{flipped, data[:len(data)/2], nil, []byte(objects[names[max(i, 1)-1]] + objects[names[0]])}[i%4])
				first.check(err)
			}
		}
		second(newMachine(t), "is missing or damaged")
		first.run(push...)
		second(newMachine(t), allFetched...)
	}

	for name, content := range filesBelow(fetching.dir) {
		if strings.Contains(content, secretKey) {
			t.Errorf("%s holds the secret key", name)
		}
	}
}

func TestARemoteInAFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testRemote(t, dir, cache.Folder(dir), func() int {
		found, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*"))
		return len(found)
	})
}

// loopbackS3 is the server that .ci/seaweedfs has started.
func loopbackS3(t testing.TB) *url.URL {
	server, err := url.Parse(os.Getenv("NGPIPE_TEST_S3"))
	if err != nil || !net.ParseIP(server.Hostname()).IsLoopback() {
		t.Skip("it needs an S3 server on loopback: run it under .ci/seaweedfs")
	}
	return server
}

func TestARemoteOnS3(t *testing.T) {
	var requests atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(loopbackS3(t))
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		r.Header["X-Forwarded-For"] = nil
		proxy.ServeHTTP(w, r)
	}))
	defer counter.Close()
	useS3(t, counter.URL)
	address := fmt.Sprint("s3://results/a lab+é/", time.Now().UnixNano())
	bucket, err := s3.Open(address)
	if err != nil {
		t.Fatal(err)
	}
	testRemote(t, address, bucket, func() int { return int(requests.Load()) })

	f := newMachine(t)
	f.run("ngpipe", "run", "r", "--remote", address)
	before := requests.Load()
	f.run("ngpipe", "run", "r", "--remote", address)
	if made := requests.Load() - before; made != 0 {
		t.Errorf("a run with nothing to do made %d requests", made)
	}
	_, log := newMachine(t).run("ngpipe", "run", "r", "data", "--remote", "s3://no-such-bucket/x")
	f.expect(log, "NoSuchBucket", "1 ran")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	_, log = newMachine(t).run("ngpipe", "run", "r", "data", "--remote", address)
	f.expect(log, "SignatureDoesNotMatch", "1 ran")
}

func TestARemoteThatFailsCostsOneMessage(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Method != http.MethodGet {
			t.Errorf("a run made a %s request", r.Method)
		}
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>%s</Message></Error>", r.Header.Get("Authorization"))
	}))
	defer server.Close()
	useS3(t, server.URL)
	f := newMachine(t)
	_, log := f.run("ngpipe", "run", "r", "many", "--remote", "s3://results")
	f.expect(log, "going on without the remote", "403 AccessDenied", "80 ran")
	if strings.Count(log, "warning") != 1 || strings.Contains(log, "tester") {
		t.Errorf("the run said\n%s", log)
	}
	server.Close() // which waits for the requests that were given up
	before := requests.Load()
	if _, log = f.run("ngpipe", "run", "r", "many", "--remote", "s3://results"); strings.Contains(log, "warning") || before > 2*cache.RemoteRequests {
		t.Errorf("after %d requests, a run with nothing to do said\n%s", before, log)
	}
}

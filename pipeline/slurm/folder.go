// Package slurm runs the tasks of a pipeline in Slurm jobs that share the cache's file system.
//
// Jobs are not tied to tasks. The coordinator puts a ticket for each task in the queue of a pool,
// which is all the jobs that ask Slurm for the same things. A job takes a ticket by renaming it,
// runs it, writes its result and takes another. So short tasks share a job and long ones do not,
// with no estimate of their length, and the files alone tell a later run all that it must know:
//
//	slurm-1/RECIPE.N/           a session: one coordinator at a time holds its claim
//	  bin/BUILD/ngpipe          the binary that the jobs run
//	  pools/ID/request          what the pool's jobs ask for
//	  pools/ID/queue/TICKET
//	  pools/ID/taken/JOB/TICKET a job lives as long as its folder does
//	  results/TICKET
//	  progress/TICKET
//	  logs/JOB.log
//	  scratch/
package slurm

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// sessionsDir lies in the cache. Its number is the version of all that this package stores.
const sessionsDir = cache.SlurmDir

// A session is the folder in which one coordinator and its jobs meet.
type session string

func (s session) path(names ...string) string {
	return filepath.Join(string(s), filepath.Join(names...))
}

func (s session) result(ticket string) string   { return s.path("results", ticket) }
func (s session) progress(ticket string) string { return s.path("progress", ticket) }
func (s session) log(job string) string         { return s.path("logs", job+".log") }
func (s session) pool(id string) poolDir        { return poolDir(s.path("pools", id)) }

// store has a scratch folder of its own, since the cache's is cleared by a coordinator that starts alone.
func (s session) store() *cache.Store { return cache.NewStore(s.path("..", ".."), s.path("scratch")) }

func (s session) lock() cache.Key {
	return cache.Key(cache.HashOf([]byte(sessionsDir + filepath.Base(string(s)))))
}

// A poolDir is the folder of a pool.
type poolDir string

func (p poolDir) session() session            { return session(filepath.Join(string(p), "..", "..")) }
func (p poolDir) request() string             { return filepath.Join(string(p), "request") }
func (p poolDir) script() string              { return filepath.Join(string(p), "job.sh") }
func (p poolDir) queued(ticket string) string { return filepath.Join(string(p), "queue", ticket) }
func (p poolDir) taken(job, ticket string) string {
	return filepath.Join(string(p), "taken", job, ticket)
}

// An order is the content of a ticket.
type order struct {
	Task *pipeline.Task
	// Forced says that the result is to replace one that the cache has.
	Forced bool `json:",omitempty"`
}

// A result is what a job leaves for a ticket.
type result struct {
	pipeline.Outcome
	Job    string
	Origin []byte
	Forced bool `json:",omitempty"`
}

type progress struct {
	Share  float64
	Detail string
}

// newTicket names a ticket so that no earlier result of the same node can be taken for its own.
func newTicket(key cache.Key) string { return key.String() + "." + newID() }

func newID() string { return strings.ToLower(rand.Text()[:8]) }

func keyOf(ticket string) (key cache.Key, ok bool) {
	text, _, _ := strings.Cut(ticket, ".")
	err := key.UnmarshalText([]byte(text))
	return key, err == nil
}

func write[T order | result | progress | request](store *cache.Store, path string, value T) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // settings and labels must arrive byte for byte
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return store.WriteSealed(path, text.Bytes())
}

// read reports whether the file was there and sound.
func read[T order | result | progress | request](path string) (value T, ok bool) {
	err := json.Unmarshal(cache.ReadSealed(path), &value)
	return value, err == nil
}

// list names what a folder holds. Files are always found this way, since opening a folder
// makes an NFS client ask the server, where looking for a name may not.
func list(dir string) (names []string, exists bool) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, !errors.Is(err, fs.ErrNotExist)
	}
	defer folder.Close()
	all, _ := folder.Readdirnames(0) // what is missed now is seen the next time
	for _, name := range all {
		if !strings.HasPrefix(name, ".nfs") { // a removed file that is still open
			names = append(names, name)
		}
	}
	return names, true
}

func namesIn(dir string) []string {
	names, _ := list(dir)
	return names
}

// pause is how long to wait before looking at a folder again, when nothing has happened since a given time.
func pause(since time.Time) time.Duration {
	return min(max(time.Since(since)/8, 4*time.Millisecond), 500*time.Millisecond)
}

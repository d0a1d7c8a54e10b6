package reads

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

// clockSlack allows for file systems that keep only every other second, and for the clocks of a cluster.
const clockSlack = 2 * time.Second

// Host names this machine.
var Host = sync.OnceValue(func() string {
	name, _ := os.Hostname() // without one, all machines count as the same
	return name
})

// A Checker makes and checks the lists of one run, in which it looks at each path once. It is for one goroutine.
type Checker struct {
	cache          *cache.Cache
	programFolders []string
	loaderCache    func() []byte
	physical       map[string]string
	// settled lasts for the run. States and verdicts are forgotten when a program ends, as it may have written anywhere.
	settled  map[sighting]string
	states   map[probe]string
	verdicts map[cache.Hash]Verdict
}

type sighting struct {
	probe
	Mark
}

// NewChecker makes a checker that takes the hashes of files from a cache, and keeps lists there.
func NewChecker(c *cache.Cache) *Checker {
	return &Checker{
		cache: c, programFolders: searchPath("PATH"), physical: map[string]string{},
		settled: map[sighting]string{}, states: map[probe]string{}, verdicts: map[cache.Hash]Verdict{},
		loaderCache: sync.OnceValue(func() []byte {
			data, _ := os.ReadFile(loaderCache) // many systems have none
			return data
		}),
	}
}

// withoutLinks gives a folder's path as a program may come to know it.
func (c *Checker) withoutLinks(folder string) string {
	if c.physical[folder] == "" {
		resolved, _ := filepath.EvalSymlinks(folder)
		c.physical[folder] = cmp.Or(resolved, folder)
	}
	return c.physical[folder]
}

// Store puts the list for a trace into the cache.
func (c *Checker) Store(t *Trace) (cache.Blob, error) {
	clear(c.states)
	clear(c.verdicts)
	data := c.list(t).encode()
	blob := cache.Blob{Hash: cache.HashOf(data), Size: int64(len(data))}
	if c.cache.Has([]cache.Part{{Blob: blob}}) {
		return blob, nil
	}
	return c.cache.Put(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func (c *Checker) list(t *Trace) list {
	l := list{project: t.Project}
	project := c.withoutLinks(t.Project)
	places := []string{t.Project, project, c.cache.Dir(), c.withoutLinks(c.cache.Dir())}
	var searches []probe
	for _, access := range t.Accesses {
		p := probe{Probed, string(access.Path)}
		if access.Use&Opened != 0 {
			p.use = Opened
		}
		searches = append(searches, c.searchesOf(p.path)...)
		// The folders on the way to the program's own say only where the project lies.
		leadsHere := p.use == Probed && slices.ContainsFunc(places, func(place string) bool { return Within(p.path, place) })
		if leadsHere || c.cache.Owns(p.path) {
			continue
		}
		if project != t.Project && Within(project, p.path) {
			p.path = t.Project + p.path[len(project):]
		}
		l.items = append(l.items, item{p, c.settle(sighting{p, access.Found}, t)})
	}
	slices.SortFunc(searches, func(a, b probe) int { return cmp.Or(cmp.Compare(a.use, b.use), cmp.Compare(a.path, b.path)) })
	for _, p := range slices.Compact(searches) {
		seen := sighting{probe: p}
		if _, known := c.settled[seen]; !known {
			c.settled[seen] = c.current(p)
		}
		l.items = append(l.items, item{p, c.settled[seen]})
	}
	return l
}

// settle finds the state of what a program saw. Another machine has libraries and disks of its own,
// which cannot be checked from here, so this machine's files at those paths stand for them.
func (c *Checker) settle(seen sighting, t *Trace) string {
	state, known := c.settled[seen]
	if known {
		return state
	}
	now := markOf(seen.path, seen.use)
	if now != seen.Mark && (t.Host == Host() || changedSince(seen.path, t.Started.Add(-clockSlack))) {
		return unsteady
	}
	state = c.stateOf(seen.probe, now)
	if markOf(seen.path, seen.use) != now {
		return unsteady
	}
	c.settled[seen] = state
	return state
}

// changedSince reports whether a path may have been made, edited or removed after some time.
func changedSince(path string, since time.Time) bool {
	info, err := os.Stat(path)
	for err != nil && filepath.Dir(path) != path {
		path = filepath.Dir(path)
		info, err = os.Stat(path)
	}
	// A folder such as /tmp changes all the time, and each machine has its own.
	return err == nil && info.Mode()&fs.ModeSticky == 0 && cache.StampOf(path).Changed > since.UnixNano()
}

// A Verdict says whether a list still holds.
type Verdict struct {
	// Changes is empty if it does, and otherwise names what differs.
	Changes string
	// Now is the hash that the list would have with today's states.
	Now cache.Hash
}

// mostNamed is how many changes a verdict names.
const mostNamed = 3

// Check compares a stored list with the files as they are, for the project in a folder.
func (c *Checker) Check(stored cache.Blob, project string) Verdict {
	verdict, known := c.verdicts[stored.Hash]
	if known {
		return verdict
	}
	l, err := load(c.cache.Store, stored)
	if err != nil {
		return Verdict{Changes: "the list of the files that it read is lost or damaged"}
	}
	var changes []string
	for i, it := range l.items {
		if p, state := c.recheck(l, it, project); state != it.state {
			changes = append(changes, describe(p, it.state, state, project))
			l.items[i].state = state
		}
	}
	if len(changes) > mostNamed {
		changes = append(changes[:mostNamed], fmt.Sprintf("and %d more", len(changes)-mostNamed))
	}
	if changes != nil {
		verdict = Verdict{strings.Join(changes, "; "), cache.HashOf(l.encode())}
	}
	c.verdicts[stored.Hash] = verdict
	return verdict
}

func load(store *cache.Store, stored cache.Blob) (list, error) {
	data, err := store.Read(stored)
	if err != nil {
		return list{}, err
	}
	return decodeList(data)
}

// recheck returns an item's own state if that still holds, and otherwise the place that differs with its state.
func (c *Checker) recheck(l list, it item, project string) (probe, string) {
	if it.use >= programSearch {
		if found := c.current(it.probe); found != l.moved(it.state, project) {
			return it.probe, found
		}
		return it.probe, it.state
	}
	for _, path := range l.placesOf(it.path, project) {
		if p := (probe{it.use, path}); c.current(p) != it.state {
			return p, c.current(p)
		}
	}
	return it.probe, it.state
}

func describe(p probe, before, now, project string) string {
	name := p.path
	if relative, err := filepath.Rel(project, name); err == nil && Within(project, name) {
		name = relative
	}
	sort := "file "
	if strings.HasPrefix(before, "folder") || strings.HasPrefix(now, "folder") {
		sort = "folder "
	}
	switch {
	case p.use >= programSearch && now == "":
		return name + " is no longer found"
	case p.use >= programSearch:
		return name + " is now found at " + now
	case before == unsteady:
		return sort + name + " changed during the last run"
	case before == absent:
		return sort + name + " added"
	case now == absent:
		return sort + name + " removed"
	}
	return sort + name + " changed"
}

// Paths lists the paths in a stored list, for the project in a folder. A folder's is there only if it was listed.
func Paths(store *cache.Store, stored cache.Blob, project string) (paths []string) {
	l, _ := load(store, stored) // the next look-up finds the damage
	for _, it := range l.items {
		if it.use == Opened || it.use == Probed && !strings.HasPrefix(it.state, "folder") {
			paths = append(paths, l.placesOf(it.path, project)...)
		}
	}
	return paths
}

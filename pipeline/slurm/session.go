package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// This file deals with what outlives a coordinator.

func sessionsOf(c *cache.Cache) (sessions []session) {
	dir := filepath.Join(c.Dir(), sessionsDir)
	for _, name := range namesIn(dir) {
		// The user may keep scripts there too, if the cache is the project's own folder.
		s := session(filepath.Join(dir, name))
		if _, err := os.Stat(s.path("pools")); err == nil {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

// claimSession takes a session of a recipe that no coordinator holds: by choice, one that has jobs.
func claimSession(c *cache.Cache, recipe string) (session, error) {
	prefix := filepath.Join(c.Dir(), sessionsDir, recipe+".")
	abandoned := slices.DeleteFunc(sessionsOf(c), func(s session) bool {
		return strings.TrimRight(string(s), "0123456789") != prefix || len(s.pools()) == 0
	})
	for n := 1 - len(abandoned); ; n++ {
		s := session(prefix + strconv.Itoa(n))
		if n < 1 {
			s = abandoned[-n]
		}
		if claimed, err := c.Claim(s.lock()); claimed || err != nil {
			return s, err
		}
	}
}

// pools reads the pools that the session has on disk.
func (s session) pools() (pools []*pool) {
	for _, id := range namesIn(s.path("pools")) {
		if r, sound := read[request](s.pool(id).request()); sound {
			pools = append(pools, newPool(s.pool(id), r))
		}
	}
	return pools
}

// prepare makes the session's folders, and empties those that no job still uses, but for the build own.
func (s session) prepare(inUse bool, own string) (err error) {
	for _, name := range []string{"pools", "progress", "logs", "scratch"} {
		if !inUse {
			os.RemoveAll(s.path(name)) // what stays does no harm
		}
		err = errors.Join(err, os.MkdirAll(s.path(name), 0o777))
	}
	for _, build := range namesIn(s.path("bin")) {
		if !inUse && build != own {
			os.RemoveAll(s.path("bin", build))
		}
	}
	return errors.Join(err, os.MkdirAll(s.result(""), 0o777))
}

// ownBinary is held open, so that it can be copied even after a rebuild has replaced it.
var ownBinary = sync.OnceValues(func() (*os.File, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
})

// install copies this program to where the cluster can see it, and no rebuild can change it under a waiting job.
func (s session) install(build string) (path string, err error) {
	path = s.path("bin", build, "ngpipe")
	own, err := ownBinary()
	if _, missing := os.Stat(path); missing == nil || err != nil {
		return path, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	partial, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o777)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(partial, io.NewSectionReader(own, 0, math.MaxInt64))
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(partial.Name(), path)
}

// Recover puts in the index what jobs have finished since their coordinator ended. It calls no command of Slurm's.
func Recover(c *cache.Cache) error {
	for _, s := range sessionsOf(c) {
		claimed, err := c.Claim(s.lock())
		if claimed {
			err = s.recover(c)
			c.Release(s.lock())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recover moves the session's results to the index. A failure is dropped, since every run tries a failed node again.
func (s session) recover(c *cache.Cache) error {
	checker := reads.NewChecker(c)
	for _, ticket := range namesIn(s.result("")) {
		drop := func() { os.Remove(s.result(ticket)) }
		key, _ := keyOf(ticket)
		known, err := c.Lookup(key)
		if r, sound := read[result](s.result(ticket)); sound && r.Failure == "" && (known == nil || r.Forced || r.Used != nil) && c.HasArrived(r.Parts) {
			var entry *cache.Entry
			entry, err = r.Entry(checker, r.Origin)
			if err == nil {
				err = c.Add(key, entry, drop)
			}
		} else if err == nil {
			drop()
		}
		if err != nil {
			return err
		}
	}
	return c.Flush()
}

// Clear recovers all results and removes the executor's files. It refuses while there are jobs, whose
// parts no entry names yet. The caller must be the cache's only user.
func Clear(ctx context.Context, c *cache.Cache) error {
	var pools []*pool
	for _, s := range sessionsOf(c) {
		pools = append(pools, s.pools()...)
	}
	if _, absent := exec.LookPath("squeue"); pools != nil && absent == nil {
		statuses, err := squeue(ctx, pools)
		if err != nil {
			return fmt.Errorf("cannot tell whether an earlier run's Slurm jobs still use the cache: %w", err)
		}
		for _, s := range statuses {
			if !s.ended() {
				return fmt.Errorf("an earlier run's Slurm jobs still use the cache; let them finish, or end them with `scancel --name=%s`", s.name)
			}
		}
	}
	if err := Recover(c); err != nil {
		return err
	}
	for _, s := range sessionsOf(c) {
		if err := os.RemoveAll(string(s)); err != nil {
			return err
		}
	}
	os.Remove(filepath.Join(c.Dir(), sessionsDir)) // unless it holds more
	return nil
}

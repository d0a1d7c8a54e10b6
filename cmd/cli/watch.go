package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// watchPoll is how often files are looked at. Unlike notifications, that works through links and on network disks.
const watchPoll = 50 * time.Millisecond

// watchRest lengthens the pause by this many times as long as looking took, which spares a file server.
const watchRest = 5

// watch runs a recipe, and again after each change, until ctx ends. A fault is reported and waits to be mended.
func (a *app) watch(ctx context.Context, args []string, f runFlags) error {
	recipe, err := a.findRecipe(args[0])
	if err != nil {
		return err
	}
	files := watched{}
	if !recipe.IsBuiltIn() {
		files.add(recipe.File)
	}
	for {
		p, err := a.open(args, f.recipeFlags, false)
		if faults, ok := errors.AsType[*pipeline.RecipeError](err); ok {
			files.add(faults.Files...)
		} else if err == nil {
			files.add(p.plan.Files()...)
			p.follow = func(run *pipeline.Run) { files.add(run.UndeclaredFiles()...) }
			err = a.run(ctx, p, args, f)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		a.report(ctx, err)
		fmt.Fprintf(a.stderr, "watching %s; Ctrl-C stops\n", count(len(files), "file"))
		changed, err := files.wait(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "\n%s %s changed\n", time.Now().In(a.zone).Format(time.TimeOnly), printable(shortPath(changed)))
		f.force = false
	}
}

// watched holds how each file looked when it was last seen.
type watched map[string]look

type look struct {
	stamp          cache.Stamp
	size, modified int64  // for systems without stamps
	listing        string // of a folder, whose stamp an editor's swap file would change
}

func lookAt(path string) look {
	info, err := os.Stat(path)
	if err != nil {
		return look{}
	}
	if info.IsDir() {
		return look{listing: reads.Listing(path)}
	}
	return look{stamp: cache.StampOf(path), size: info.Size(), modified: info.ModTime().UnixNano()}
}

func (w watched) add(paths ...string) {
	for _, path := range paths {
		if _, known := w[path]; !known {
			w[path] = lookAt(path)
		}
	}
}

// wait returns a file that has changed, once all have been still for a moment, as they are when an editor has saved.
func (w watched) wait(ctx context.Context) (changed string, err error) {
	var took time.Duration
	for still := false; changed == "" || !still; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(watchPoll + watchRest*took):
		}
		still = true
		start := time.Now()
		for path, before := range w {
			if now := lookAt(path); now != before {
				w[path], changed, still = now, path, false
			}
		}
		took = time.Since(start)
	}
	return changed, nil
}

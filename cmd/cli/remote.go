package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/cache/s3"
)

// openRemote gives the remote that --remote names. It makes no request.
func openRemote(address string) (cache.Remote, error) {
	scheme, _, isURL := strings.Cut(address, "://")
	switch {
	case address == "":
		return nil, misused("name the remote with --remote, as a folder or as s3://BUCKET/PREFIX")
	case !isURL:
		folder, err := filepath.Abs(address)
		return cache.Folder(folder), err
	case !strings.HasPrefix(address, s3.Scheme):
		return nil, misused("--remote takes a folder or s3://BUCKET/PREFIX, not %.20s://; the address of an S3 server goes into AWS_ENDPOINT_URL", scheme)
	}
	bucket, err := s3.Open(address)
	if err != nil {
		return nil, misused("--remote: %w", err)
	}
	return bucket, nil
}

func (a *app) pushCommand() *cobra.Command {
	var f recipeFlags
	var address string
	command := &cobra.Command{
		Use:   "push RECIPE [STAGE...] --remote URL",
		Short: "Upload a recipe's results to a remote cache",
		Long: "Upload the current results of a recipe, or of the stages named and those that they need, for `ngpipe run --remote`.\n" +
			"They include the rows of the tables that it reads.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			remote, err := openRemote(address)
			if err != nil {
				return err
			}
			return a.push(command.Context(), args, f, remote)
		},
	}
	f.register(a, command)
	command.Flags().StringVar(&address, "remote", "", "a folder, or a `URL` of the form s3://BUCKET/PREFIX")
	return command
}

func (a *app) push(ctx context.Context, args []string, f recipeFlags, remote cache.Remote) error {
	p, err := a.open(args, f, true)
	if err != nil {
		return err
	}
	defer p.Cache.Close()
	run, err := p.plan.Inspect(ctx, p.Options)
	if err != nil {
		return err
	}
	results := run.Results()
	runIt := commandLine(f, append([]string{"run"}, args...)...)
	if len(results) == 0 {
		return fmt.Errorf("there is no current result to push; first run\n  %s", runIt)
	}
	pushed, err := p.Cache.Push(ctx, remote, results)
	if errors.Is(err, cache.ErrDamaged) {
		return fmt.Errorf("%w; push again after\n  %s", err, runIt)
	} else if err != nil {
		return fmt.Errorf("pushing: %w", err)
	}
	fmt.Fprintf(a.stdout, "pushed %s and %s in all; the remote had %d already\n", count(pushed.Entries, "result"), size(pushed.Bytes), len(results)-pushed.Entries)
	if untried, failed := run.Lacking(); len(untried)+len(failed) > 0 {
		a.warn(haveNoResult(append(untried, failed...)) + " to push")
	}
	return nil
}

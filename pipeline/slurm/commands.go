package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file holds all that is known of Slurm's commands.

// commandTimeout is above the time for which sbatch itself retries a controller whose queue is full.
const commandTimeout = 3 * time.Minute

// rateLimitPauses let the controller's allowance of calls fill again, which by default it does each second.
var rateLimitPauses = []time.Duration{time.Second / 2, time.Second, 2 * time.Second, 4 * time.Second}

// call runs a command of Slurm's, again if it was turned away unread. Its error is in the command's own words.
func call(ctx context.Context, name string, args ...string) (string, error) {
	for try := 0; ; try++ {
		out, err := callOnce(ctx, name, args)
		if err == nil || try == len(rateLimitPauses) || !rateLimited.MatchString(err.Error()) {
			return out, err
		}
		sleep(ctx, rateLimitPauses[try])
	}
}

// environment leaves out the variables that would filter the jobs or make a command wait.
func environment() []string {
	variables := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SQUEUE_") || strings.HasPrefix(v, "SCANCEL_") || strings.HasPrefix(v, "SBATCH_WAIT=")
	})
	// Only sbatch reads SBATCH_CLUSTERS, and it lets SLURM_CLUSTERS, which all the commands read, override it.
	if clusters := cmp.Or(os.Getenv("SLURM_CLUSTERS"), os.Getenv("SBATCH_CLUSTERS")); clusters != "" {
		variables = append(variables, "SLURM_CLUSTERS="+clusters)
	}
	return append(variables, "SLURM_TIME_FORMAT=%s")
}

func callOnce(ctx context.Context, name string, args []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, name, args...)
	command.Stderr, command.WaitDelay = &complaint, time.Second
	command.Env = environment()
	out, err := command.Output()
	switch words := strings.TrimSpace(complaint.String()); {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s timed out", name)
	case words != "":
		return "", errors.New(strings.ReplaceAll(strings.ReplaceAll(words, name+": error: ", ""), "\n", "; "))
	}
	return "", fmt.Errorf("%s: %w", name, err)
}

// These refusals of sbatch say nothing against the request. The words are those of Slurm's slurm_errno.c, and its names of reasons.
var (
	unreachable = regexp.MustCompile(`(?i)timed out|unable to contact|temporarily|try again|standby mode|zero bytes|` +
		`communication \w+ failure|message \w+ failure|unexpected missing socket`)
	rateLimited = regexp.MustCompile(`(?i)rate limit exceeded`)
	queueFull   = regexp.MustCompile(`(Max|Grp)Submit`)
	// sharedQuota matches the full queues that other users' jobs can fill.
	sharedQuota = regexp.MustCompile(`GrpSubmit|MaxSubmitJobsPerAccount`)
)

// These say how long a state must last before it is taken to be for good.
var (
	// accountPatience is three passes of the backfill scheduler. Slurm checks a job's account and QOS
	// again as it schedules, and 23.11 without slurmdbd calls a sound account invalid until the first pass.
	accountPatience = 90 * time.Second
	// A full quota looks like one of 0. These count from when the user last had a job in the queue.
	ownQuotaPatience, sharedQuotaPatience = 30 * time.Second, time.Hour
)

// jobScript takes the session, the pool and the binary. It opens the log itself, since
// Slurm reads % and \ in the path of an output file, even in the part that is the working directory.
const jobScript = `#!/bin/sh
job=${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}
exec >>"$1/logs/$job.log" 2>&1
exec "$3" ` + WorkerCommand + ` "$2" "$job"
`

// submitted finds the job's number in the output of sbatch, to which a site's wrapper may add lines.
var submitted = regexp.MustCompile(`(?m)^(\d+)(;.*)?$`)

// sbatch submits an array of a pool's jobs, and returns its number, or "" if sbatch kept that to itself, as with --quiet.
func sbatch(ctx context.Context, p *pool, binary string, size int) (string, error) {
	out, err := call(ctx, "sbatch", slices.Concat([]string{"--output=/dev/null"}, p.arguments(), []string{
		"--parsable", "--no-requeue", "--export=ALL", "--job-name=" + p.name, "--array=0-" + strconv.Itoa(size-1),
		p.dir.script(), string(p.dir.session()), string(p.dir), binary,
	})...)
	if found := submitted.FindStringSubmatch(out); found != nil {
		return found[1], nil
	}
	return "", err
}

// A status is what squeue says of a job. It is zero for one that Slurm has forgotten.
type status struct{ name, state, partition, reason string }

var endStates = []string{"", "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}

func (s status) ended() bool   { return slices.Contains(endStates, s.state) }
func (s status) pending() bool { return s.state == "PENDING" }

var (
	// hopelessReasons are those that last until the request or the cluster's rules are changed.
	// PartitionNodeLimit is none of them, since it is also given while nodes are down or drained.
	hopelessReasons = regexp.MustCompile(`^(Partition(Config|TimeLimit)|BadConstraints|(Account|QOS)NotAllowed|` +
		`DependencyNeverSatisfied|MaxMemPerLimit|(QOS|Assoc)Max.*Per(Job|Node).*|QOSMin.*)$`)
	accountReasons = []string{"InvalidAccount", "InvalidQOS"}
)

// hopeless reports whether a job that has had this status for so long will never start.
// With several partitions, the reason is that of only one.
func (s status) hopeless(lasted time.Duration) bool {
	if !s.pending() || strings.Contains(s.partition, ",") {
		return false
	}
	return hopelessReasons.MatchString(s.reason) || slices.Contains(accountReasons, s.reason) && lasted > accountPatience
}

// ending words how a job ended.
func (s status) ending() string {
	switch {
	case s.state == "":
		return "is no longer known to Slurm"
	case slices.Contains([]string{"None", "NonZeroExitCode", "TimeLimit", "OutOfMemory"}, s.reason):
		return "ended as " + s.state
	}
	return fmt.Sprintf("ended as %s (%s)", s.state, s.reason)
}

// squeue gives the status of the pools' jobs by their ids. Asking by name finds a job whose submitter was
// killed before it learned the id, and does not fail once Slurm has forgotten a job, as asking by id does.
func squeue(ctx context.Context, pools []*pool) (map[string]status, error) {
	names := make([]string, len(pools))
	for i, p := range pools {
		names[i] = p.name
	}
	out, err := call(ctx, "squeue", "--me", "--noheader", "--all", "--array", "--states=all", "--name="+strings.Join(names, ","), "--format=%i|%j|%T|%P|%r")
	statuses := map[string]status{}
	for line := range strings.Lines(out) {
		if fields := strings.SplitN(strings.TrimSpace(line), "|", 5); len(fields) == 5 {
			statuses[fields[0]] = status{fields[1], fields[2], fields[3], fields[4]}
		}
	}
	return statuses, err
}

// hasJobs reports whether the user has any job that waits or runs, or may have.
func hasJobs(ctx context.Context) bool {
	out, err := call(ctx, "squeue", "--me", "--noheader", "--all", "--format=%i|%T")
	return err != nil || strings.Contains(out, "|")
}

// scancel works even when the run has been interrupted.
func scancel(args ...string) error {
	_, err := call(context.Background(), "scancel", args...)
	return err
}

// endOf reports when a job must end, if it has a limit.
func endOf(ctx context.Context, job string) (end time.Time, limited bool) {
	out, _ := call(ctx, "squeue", "--noheader", "--jobs="+job, "--format=%e") // without an answer, the job goes on
	seconds, err := strconv.ParseInt(strings.TrimSpace(out), 10, 64)
	return time.Unix(seconds, 0), err == nil
}

package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
)

// A request is what all the jobs of a pool have in common.
type request struct {
	// Build and Environment keep a task from the jobs of an earlier run that had another binary or other variables.
	Build, Environment string
	// Options are sbatch's.
	Options []string
	// A job has CPUs cores, and runs Slots tasks at once.
	CPUs, Slots int
	// Alone says that a job runs a single task, which so has all of its time and memory.
	Alone bool
}

// requestOf puts the flags over what the recipe asks for a task.
func requestOf(task *pipeline.Task, flags pipeline.Resources, build string) request {
	asked, cpus := task.Resources, max(task.CPUs, 1)
	r := request{Build: build, Environment: task.Environment, Options: slices.Clone(asked.Options), CPUs: cmp.Or(flags.CPUs, max(asked.CPUs, cpus))}
	r.Slots = max(r.CPUs/cpus, 1)
	for _, option := range [][2]string{
		{"--partition=", cmp.Or(flags.Partition, asked.Partition)},
		{"--account=", cmp.Or(flags.Account, asked.Account)},
		{"--time=", cmp.Or(flags.Time, asked.Time)},
		{"--mem=", cmp.Or(flags.Memory, asked.Memory)},
	} {
		if option[1] != "" {
			r.Options = append(r.Options, option[0]+option[1])
		}
	}
	r.Options = append(r.Options, flags.Options...)
	return r
}

func (r request) arguments() []string {
	return append(slices.Clip(r.Options), "--cpus-per-task="+strconv.Itoa(r.CPUs))
}

func (r request) alone() request {
	r.CPUs, r.Slots, r.Alone = r.CPUs/r.Slots, 1, true
	return r
}

func (r request) equal(other request) bool {
	return r.Build == other.Build && r.Environment == other.Environment && slices.Equal(r.Options, other.Options) &&
		r.CPUs == other.CPUs && r.Slots == other.Slots && r.Alone == other.Alone
}

// reserved are the options of sbatch that would be overridden or would hide the jobs, with what to do instead.
var reserved = []struct{ long, short, advice string }{
	{"--array", "-a", "limit the jobs with --jobs"},
	{"--job-name", "-J", "ngpipe finds its jobs by their names"},
	{"--cpus-per-task", "-c", "use cpus"},
	{"--clusters", "-M", "set SLURM_CLUSTERS"},
	{"--export", "", "jobs get the environment of the run"},
	{"--requeue", "", "ngpipe retries a lost job's nodes itself"},
	{"--wait", "-W", "ngpipe waits for its jobs itself"},
	{"--wrap", "", "ngpipe writes the job's script"},
	{"--test-only", "", "`ngpipe status` shows what would run"},
}

// valuelessShorts are the short options of sbatch that another can follow in one word.
const valuelessShorts = "HOQsv"

// CheckOptions refuses options of sbatch that the executor cannot work with.
func CheckOptions(options []string) error {
	for _, option := range options {
		if !strings.HasPrefix(option, "-") || strings.Trim(option, "-") == "" {
			return fmt.Errorf("%q is no option of sbatch; give each with its value, as in --qos=long", option)
		}
		// sbatch takes any start of a long name, such as --cluster, and short options in a row, such as -QMother.
		name, _, _ := strings.Cut(option, "=")
		short := "-" + strings.TrimLeft(option[1:], valuelessShorts)
		for _, r := range reserved {
			if strings.HasPrefix(r.long, name) || r.short != "" && strings.HasPrefix(short, r.short) {
				return fmt.Errorf("the sbatch option %s cannot be used: %s", r.long, r.advice)
			}
		}
	}
	return nil
}

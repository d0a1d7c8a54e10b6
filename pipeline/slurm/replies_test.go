//go:build unix

package slurm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// mocked is a project on the mock with one quick node, for which Slurm's states are final after a second.
func mocked(t *testing.T) *project {
	p := newProject(t, false)
	p.setRecipe(probes("", 1))
	p.env = append(p.env, "PATIENCE=1s")
	return p
}

func (p *project) sbatchCalls() int {
	calls, _ := os.ReadFile(filepath.Join(p.mock, "calls"))
	return strings.Count(string(calls), "\n")
}

func TestReasonsThatPassAreWaitedOut(t *testing.T) {
	t.Parallel()
	for reason, patience := range map[string]string{"InvalidAccount": "", "InvalidQOS": "", "PartitionNodeLimit": "1s"} {
		t.Run(reason, func(t *testing.T) {
			p := mocked(t)
			p.env = append(p.env, "PATIENCE="+patience)
			p.steer("pending", reason)
			run := p.run()
			run.awaitWords("is waiting to start: " + reason)
			p.steer("pending", "")
			run.exits(0, `1 ran`)
		})
	}
}

func TestAnAccountThatStaysInvalidFailsTheRun(t *testing.T) {
	p := mocked(t)
	p.steer("pending", "InvalidAccount")
	p.run().exits(1, `Slurm will never start job .*: InvalidAccount`)
}

func TestAQuotaIsWaitedForOnlyWhileItMayClear(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"QOSMaxSubmitJobPerUserLimit", "AssocMaxSubmitJobLimit", "AssocGrpSubmitJobsLimit"} {
		t.Run(limit+" of 0", func(t *testing.T) {
			p := mocked(t)
			p.steer("refusal", limit)
			p.run().exits(1, `is your limit 0 .*`+limit)
		})
	}
	t.Run("filled by other jobs", func(t *testing.T) {
		p := mocked(t)
		p.steer("refusal", "QOSMaxSubmitJobPerUserLimit")
		p.steer("others", "yes")
		run := p.run()
		p.await("sbatch to be tried past the patience", func() bool { return p.sbatchCalls() >= 3 })
		p.steer("refusal", "")
		run.exits(0, `1 ran`)
	})
}

func TestTheRateLimitIsWaitedOut(t *testing.T) {
	p := mocked(t)
	p.steer("sbatch.busy", "yes")
	p.steer("scancel.busy", "yes")
	p.steer("pending", "Priority")
	run := p.run()
	run.awaitWords("submitted 1 job")
	p.check(run.Process.Signal(os.Interrupt))
	run.exits(130) // and the project's clean-up finds no job left
}

func TestAQuietSbatchIsCalledOnce(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(probes("wait", 1))
		run := p.run("--sbatch=--quiet")
		p.awaitStarts(1)
		time.Sleep(2 * time.Second) // in which a second array would be sent
		jobs := p.jobs()
		p.release()
		if run.exits(0, `1 ran`).submitted() != 1 || len(jobs) != 1 {
			p.Errorf("there were the jobs %v:\n%s", jobs, run.said())
		}
	})
}

func TestAnSbatchThatDoesNothingIsGivenUp(t *testing.T) {
	p := mocked(t)
	p.steer("swallow", "yes")
	p.run("--retries=1").exits(1, `sbatch gave no job number and no error`)
}

func TestJobsOnAnotherClusterAreSeenAndCancelled(t *testing.T) {
	p := mocked(t)
	p.steer("cluster", "far")
	p.steer("pending", "PartitionTimeLimit")
	p.env = append(p.env, "SBATCH_CLUSTERS=far")
	p.run().exits(1, `Slurm will never start job`)
	p.steer("cluster", "") // so that the clean-up would see a job that was left
}

func TestEverySpellingOfAReservedOptionIsRefused(t *testing.T) {
	p := mocked(t)
	for option, name := range map[string]string{"--cluster=far": "--clusters", "-Mfar": "--clusters", "-QMfar": "--clusters", "--arr=1": "--array", "--job=x": "--job-name"} {
		p.run("--sbatch="+option).exits(2, name+` cannot be used`)
	}
	p.run("--sbatch=--cluster-constraint=x", "--sbatch=--wait-all-nodes=1", "--sbatch=-sCMany").exits(0)
}

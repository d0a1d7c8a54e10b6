//go:build unix

package slurm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRefusalsGiveSlurmsReason(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(probes("", 3))
		p.steer("refusal", "Invalid partition name specified")
		p.run("--partition=none").exits(1, `Slurm refused the job: .*Invalid partition name specified`)
		p.steer("refusal", "")
		p.steer("pending", "PartitionConfig")
		p.run("--cpus=4000").exits(1, `Slurm will never start job \S+ \(--cpus-per-task=4000\): PartitionConfig`)
	})
}

func TestJobsThatCannotLaunchAreGivenUp(t *testing.T) {
	p := newProject(t, false)
	p.setRecipe(probes("", 1))
	p.steer("broken", "yes")
	if run := p.run("--retries=1").exits(1, `ended as FAILED before it ran a node, and left no log; can the cluster's machines write to`); run.submitted() != 2 {
		p.Errorf("%d jobs were tried", run.submitted())
	}
}

func TestSiteLimitsAreWaitedOut(t *testing.T) {
	p := newProject(t, false)
	p.setRecipe(probes("wait", 4))
	p.steer("refusal", "QOSMaxSubmitJobPerUserLimit")
	p.steer("limit", "1")
	run := p.run()
	run.awaitWords("will be tried again")
	p.steer("refusal", "")
	p.awaitStarts(2)
	p.release()
	run.exits(0, `4 ran`)
}

func TestSqueueMayFailOrForget(t *testing.T) {
	p := newProject(t, false)
	p.steer("silent", "yes")
	p.steer("forget", "yes")
	run := p.beginMixture()
	run.awaitWords("squeue failed")
	p.slurm("scancel", p.starts()["wait1"][0].Job)
	p.steer("silent", "")
	run.awaitWords("is no longer known to Slurm; retry 1")
	p.release()
	run.exits(0)
	p.wantStarts(map[string]int{"wait1": 2})
}

func TestFlagsOverrideTheRecipe(t *testing.T) {
	p := newProject(t, false)
	p.setRecipe("[slurm]\npartition = 'short'\ntime = '10'\nmemory = '1G'\noptions = ['--qos=low']",
		probes("", 1), "[stages.big]\nkind = 'probe'\ncpus = 4\nslurm = { memory = '8G', account = 'mine' }")
	p.run("--time=20", "--sbatch=--nice=5").exits(0, `2 ran`)
	calls, err := os.ReadFile(filepath.Join(p.mock, "calls"))
	p.check(err)
	for _, want := range []string{
		"--qos=low --partition=short --time=20 --mem=1G --nice=5 --cpus-per-task=1",
		"--qos=low --partition=short --account=mine --time=20 --mem=8G --nice=5 --cpus-per-task=4",
	} {
		if !strings.Contains(string(calls), want) {
			p.Errorf("no call of sbatch had %q:\n%s", want, calls)
		}
	}
	p.run("--partition=long", "--set=big.cpus=2").exits(0, `0 ran`)
}

func TestWrongCalls(t *testing.T) {
	p := newProject(t, false)
	p.setRecipe(probes("", 1))
	p.runLocally("--executor=slrum").exits(2, `unknown executor "slrum".*slurm`)
	p.runLocally("--memory=4G").exits(2, `--memory needs --executor slurm`)
	p.run("--sbatch=-a0-5").exits(2, `--array cannot be used`)
	p.run("--sbatch=long").exits(2, `"long" is no option`)
	p.env = append(p.env, "PATH=")
	p.run().exits(2, `this machine has no Slurm: sbatch is not on the PATH`)
	p.env = p.env[:len(p.env)-1]
}

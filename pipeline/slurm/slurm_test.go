//go:build unix

package slurm_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages"
)

const experiment = `
[stages.table]
kind = "csv"
path = "table.csv"
target = "y"
validation = 0

[stages.fit]
kind = "train"
inputs = { data = "table" }
hidden = [3]
epochs = 30
sweep = { optimizer = ["ogl", "sngl"] }
replicates = 2
script = "rate.js"

[stages.best]
kind = "best"
inputs = { runs = "fit" }
metric = "sse"
goal = "min"

[stages.echo]
kind = "command"
run = ["cp", "args.json", "out/args.json"]
sweep = { "args.text" = ["<a&b>", "é\u2028"] }

[stages.data]
kind = "teacher"
features = 3
hidden = 2
rows = 300

[stages.start]
kind = "structure"
inputs = { data = "data" }
hidden = 2
connections = "none"

[loops.search]
start = "start"
next = "refit"
max_rounds = 4

[loops.search.stages.grow]
kind = "score"
inputs = { data = "data", model = "search" }
criterion = "random"

[loops.search.stages.refit]
kind = "em"
inputs = { data = "data", model = "grow" }
iterations = 5
`

// outputs gives the hash of every part of every result in a cache, but for the timings.
func (p *project) outputs(dir string) map[string]cache.Hash {
	c, err := cache.Open(filepath.Join(p.dir, dir), cache.Options{ReadOnly: true, IndexDir: filepath.Join(p.dir, dir+"-index")})
	p.check(err)
	defer c.Close()
	hashes := map[string]cache.Hash{}
	kinds, err := pipeline.NewRegistry(stages.Kinds()...)
	p.check(err)
	recipe, err := pipeline.LoadRecipe(filepath.Join(p.dir, p.recipe+".toml"))
	p.check(err)
	plan, err := recipe.Plan(kinds, nil)
	p.check(err)
	run, err := plan.Inspect(p.Context(), pipeline.Options{Cache: c})
	p.check(err)
	for _, step := range run.Steps {
		entry, err := c.Lookup(step.Key)
		if p.check(err); entry == nil {
			p.Fatalf("%s lacks %v", dir, step)
		}
		for _, part := range entry.Parts {
			if !strings.HasPrefix(part.Name, "record/timings/") {
				hashes[fmt.Sprint(step, " ", part.Name)] = part.Hash
			}
		}
	}
	return hashes
}

func TestSameBytesAsALocalRun(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(experiment)
		p.write("table.csv", "a,b,y\n"+strings.Repeat("0,0.5,1.5\n1,0.25,-2\n2,4,0.1\n", 400))
		p.write("rate.js", "export const learningRate = ({ epoch }) => (1 + Math.random()) * 1e-5 / epoch")
		there, here := []string{"--cache=there", "--index=there-index"}, []string{"--cache=here", "--index=here-index"}
		run := p.run(there...).exits(0, ` ran, 0 cached`)
		p.runLocally(here...).exits(0, ` ran, 0 cached`)
		if a, b := p.outputs("there"), p.outputs("here"); !maps.Equal(a, b) || len(a) < 40 {
			p.Errorf("Slurm gave\n%v\nand a local run\n%v", a, b)
		}
		p.runLocally(there...).exits(0, `(?m)^0 ran`)
		if again := p.run(there...).exits(0, `(?m)^0 ran`); again.submitted() > 0 || run.submitted() > 8 {
			p.Errorf("the run took %d jobs, and its repeat %d", run.submitted(), again.submitted())
		}
	})
}

func TestShortNodesShareJobs(t *testing.T) {
	onBoth(t, func(p *project) {
		nodes := 5000
		if p.mock != "" {
			nodes = 500
		}
		p.setRecipe(fmt.Sprintf("[stages.n]\nkind = 'js'\nreplicates = %d\njs = 'export const run = () => ({ metrics: { x: Math.random() } })'", nodes))
		run := p.run().exits(0, fmt.Sprint(nodes, " ran"))
		if p.Logf("%d nodes took %d jobs", nodes, run.submitted()); run.submitted() > 60 {
			p.Error("those are too many")
		}
	})
}

func TestLongNodesRunSideBySide(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(probes("wait", 5))
		run := p.run()
		p.awaitStarts(5)
		p.release()
		if run.exits(0); run.submitted() != 5 {
			p.Errorf("5 nodes took %d jobs", run.submitted())
		}
	})
}

func TestAJobOfSeveralCoresRunsSeveralNodes(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe("[slurm]\ncpus = 2", probes("wait", 2))
		run := p.run()
		p.awaitStarts(2)
		p.release()
		run.exits(0)
		if starts := p.starts(); starts["wait1"][0].Job != starts["wait2"][0].Job {
			p.Errorf("the nodes ran in two jobs: %v", starts)
		}
	})
}

// beginMixture starts a run, and returns when its 20 quick probes and its 2 waiting ones have all started.
func (p *project) beginMixture(flags ...string) *process {
	p.setRecipe(probes("", 20), probes("wait", 2))
	run := p.run(flags...)
	p.awaitStarts(22)
	run.awaitWords("[20/22]")
	return run
}

func TestACancelledJobsNodeResumes(t *testing.T) {
	onBoth(t, func(p *project) {
		run := p.beginMixture("--force")
		p.slurm("scancel", p.starts()["wait1"][0].Job)
		p.await("the retry", func() bool { return len(p.starts()["wait1"]) == 2 })
		p.release()
		run.exits(0, `name=1: Slurm job \S+ ended as CANCELLED; retry 1 of 3`, `22 ran`)
		if p.wantStarts(map[string]int{"wait1": 2}); !p.starts()["wait1"][1].Resumed {
			p.Error("the retry did not get its checkpoint")
		}
	})
}

func TestACancelledProgramIsRetried(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(`[stages.once]
kind = "command"
pass_env = ["PROJECT"]
run = ["sh", "-c", 'cd "$PROJECT"; test -e begun || { touch begun; exec sleep 100; }']`)
		run := p.run()
		p.await("the program", func() bool { return exists(filepath.Join(p.dir, "begun")) })
		p.slurm("scancel", p.jobs()...)
		run.exits(0, `CANCELLED; retry 1`)
	})
}

func TestATimedOutNodeResumes(t *testing.T) {
	p := newProject(t, true)
	p.setRecipe("[slurm]\ntime = '1'", probes("wait", 1))
	run := p.run()
	p.awaitStarts(1)
	p.slurm("scontrol", "update", "JobId="+p.starts()["wait1"][0].Job, "EndTime=now+1") // to spare the wait
	p.await("the retry", func() bool { return len(p.starts()["wait1"]) == 2 })
	p.release()
	if run.exits(0, `ended as TIMEOUT \(ask for more time\); retry 1`); !p.starts()["wait1"][1].Resumed {
		p.Error("the retry did not get its checkpoint")
	}
}

func TestACrashingNodeFailsAlone(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(probes("", 20), probes("crash", 1))
		p.run("--jobs=1", "--retries=1").exits(1, `20 ran`, `ended as FAILED.*; gave up after 2 attempts\n.*\n.*last words`)
		p.wantStarts(map[string]int{"crash1": 2})
	})
}

func TestANodesOwnFailureIsNotRetried(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(probes("", 2), probes("fail", 1))
		p.run().exits(1, `2 ran`, `told to fail`)
		p.wantStarts(nil)
	})
}

func TestTheNextRunTakesOverFromAKilledOne(t *testing.T) {
	onBoth(t, func(p *project) {
		p.beginMixture().kill()
		p.launch("cache", "gc").exits(1, `Slurm jobs still use the cache.*scancel --name=ngpipe-`)
		run := p.run()
		run.awaitWords("took over")
		p.release()
		if run.exits(0); run.submitted() > 0 {
			p.Errorf("the second run submitted jobs:\n%s", run.said())
		}
		p.wantStarts(nil)
	})
}

func TestResultsOutliveAKilledRun(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(probes("wait", 6))
		run := p.run("--jobs=1")
		p.awaitStarts(1)
		run.kill()
		p.release()
		p.awaitResults(6)
		p.slurm("scancel", p.jobs()...)
		if p.mock != "" {
			p.await("the job to end", func() bool { return p.jobs() == nil })
			p.launch("cache", "gc").exits(0)
		}
		p.runLocally().exits(0, `0 ran, 6 cached`)
	})
}

func TestInterruptCancelsTheJobs(t *testing.T) {
	onBoth(t, func(p *project) {
		run := p.beginMixture()
		p.check(run.Process.Signal(os.Interrupt))
		run.exits(130)
		p.await("the jobs to end", func() bool { return p.jobs() == nil })
		p.release()
		p.run().exits(0, `2 ran, 20 cached`)
		if p.wantStarts(map[string]int{"wait1": 2, "wait2": 2}); !p.starts()["wait2"][1].Resumed {
			p.Error("the next run did not get the checkpoint")
		}
	})
}

func TestALostTerminalLeavesTheJobs(t *testing.T) {
	p := newProject(t, false)
	run := p.beginMixture()
	p.check(run.Process.Signal(syscall.SIGHUP))
	run.Wait()
	p.release()
	p.run().exits(0, "took over")
	p.wantStarts(nil)
}

func TestWaitingJobsOutliveTheBinary(t *testing.T) {
	p := newProject(t, false)
	p.setRecipe(probes("", 3))
	self, err := os.Executable()
	p.check(err)
	binary, err := os.ReadFile(self)
	p.check(err)
	p.program = filepath.Join(p.dir, "ngpipe")
	syscall.ForkLock.RLock() // another test's child would keep the file busy
	err = os.WriteFile(p.program, binary, 0o777)
	syscall.ForkLock.RUnlock()
	p.check(err)
	p.steer("pending", "Priority")
	run := p.run()
	run.awaitWords("submitted")
	p.check(os.Remove(p.program))
	p.steer("pending", "")
	run.exits(0, `3 ran`)
}

func TestAnEditedRecipeEndsTheJobsOfAKilledRun(t *testing.T) {
	p := newProject(t, false)
	p.setRecipe(probes("wait", 3))
	run := p.run("--jobs=1")
	p.awaitStarts(1)
	run.kill()
	p.setRecipe(probes("", 2))
	p.run("--jobs=1").exits(0, `cancelling 1 job of an earlier run`, `2 ran`)
	if started := slices.Sorted(maps.Keys(p.starts())); len(started) != 3 {
		p.Errorf("the nodes that started are %v", started)
	}
}

func TestAnEarlierRunsJobsDoNotLendTheirVariables(t *testing.T) {
	p := newProject(t, false)
	p.setRecipe(`[stages.say]
kind = "command"
pass_env = ["WORD"]
run = ["sh", "-c", 'echo "{\"word\": $WORD}" >out/metrics.json']`)
	p.steer("pending", "Priority")
	p.env = append(p.env, "WORD=111")
	run := p.run()
	run.awaitWords("submitted")
	run.kill()
	p.env = append(p.env, "WORD=222")
	run = p.run()
	run.awaitWords("submitted")
	p.steer("pending", "")
	if out := run.exits(0).stdout.String(); !strings.Contains(out, `"word":222`) {
		p.Errorf("the run gave %s", out)
	}
}

func TestTwoRunsShareTheNodes(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(probes("", 100))
		first, second := p.run("--jobs=2"), p.run("--jobs=2")
		first.exits(0)
		second.exits(0)
		if p.wantStarts(nil); len(p.starts()) != 100 {
			p.Errorf("%d nodes ran", len(p.starts()))
		}
	})
}

func TestAResultMayArriveBeforeItsParts(t *testing.T) {
	p := newProject(t, false)
	p.setRecipe(probes("wait", 1))
	run := p.run()
	p.awaitStarts(1)
	p.check(run.Process.Signal(syscall.SIGSTOP))
	p.release()
	p.awaitResults(1)
	blobs := filepath.Join(p.dir, ".ngpipe", "blobs")
	stored, err := fs.Glob(os.DirFS(blobs), "*/*")
	if len(stored) == 0 {
		t.Fatal("the result has no part in a file of its own", err)
	}
	for _, blob := range stored { // one by one, since the run may store others meanwhile
		p.check(os.Rename(filepath.Join(blobs, blob), filepath.Join(blobs, blob+".late")))
	}
	p.check(run.Process.Signal(syscall.SIGCONT))
	time.Sleep(time.Second)
	for _, blob := range stored {
		p.check(os.Rename(filepath.Join(blobs, blob+".late"), filepath.Join(blobs, blob)))
	}
	run.exits(0)
	p.wantStarts(nil)
}

func TestAJobTakesNoNodeThatItLacksTimeFor(t *testing.T) {
	p := newProject(t, true)
	p.setRecipe("[slurm]\ntime = '1'", probes("wait", 2))
	run := p.run("--jobs=1")
	p.awaitStarts(1)
	time.Sleep(10 * time.Second)
	p.slurm("scontrol", "update", "JobId="+p.jobs()[0], "EndTime=now+8")
	p.release()
	if run.exits(0); run.submitted() != 2 {
		p.Errorf("the run took %d jobs", run.submitted())
	}
	p.wantStarts(nil)
}

func TestOtherRequestsGetTheirTurn(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe(probes("", 1), "[stages.wide]\nkind = 'probe'\ncpus = 2")
		p.run("--jobs=1").exits(0, `2 ran`)
		if starts := p.starts(); starts["1"][0].Job == starts["0"][0].Job {
			p.Error("a job of one core ran a node of two")
		}
	})
}

//go:build linux && !race

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// runCapped runs a recipe with at most 4 GB of addresses, and returns all that it printed.
func runCapped(t *testing.T, recipe string, flags ...string) string {
	t.Helper()
	command := exec.Command("sh", append([]string{"-c", `ulimit -v 4000000 && exec ngpipe run r.toml "$@"`, "sh"}, flags...)...)
	command.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(command.Dir, "r.toml"), []byte(recipe), 0o666); err != nil {
		t.Fatal(err)
	}
	out, _ := command.CombinedOutput()
	if strings.Contains(string(out), "goroutine ") {
		t.Fatalf("a stack trace:\n%.2000s", out)
	}
	return string(out)
}

const healthyStage = "[stages.healthy]\nkind = 'js'\nreplicates = 3\njs = 'export const run = () => ({ metrics: { x: 1 } })'\n"

func TestARunawayScriptFailsOnlyItsNode(t *testing.T) {
	for body, want := range map[string]string{
		"new Array(2e9).map((x) => 1)":                      "memory",
		"new Uint8ClampedArray(1e10)":                       "memory",
		"new Array(2e9).fill(0)":                            "memory",
		"const a = []; for (;;) a.push(new Int8Array(1e7))": "memory",
		"const a = []; a.push(a); a.flat(Infinity)":         "nests too deep",
		"JSON.parse('['.repeat(4e6))":                       "nests too deep",
		"console.log('so far'); new Array(1e9).indexOf(1)":  "passed the time limit of 200ms",
		"/(?=a)(a+)+b/.test('a'.repeat(60))":                "passed the time limit of 200ms",
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			limit := 60.0
			if strings.Contains(want, "time limit") {
				limit = 0.2
			}
			recipe := fmt.Sprintf("[stages.bad]\nkind = 'js'\ntime_limit = %v\njs = '''export function run() { %s; return {} }'''\n", limit, body)
			out := runCapped(t, recipe+healthyStage, "--jobs=1")
			if !strings.Contains(out, "bad: r.toml:4:") || !strings.Contains(out, want) || !strings.Contains(out, "3 ran, 0 cached, 1 failed") {
				t.Errorf("want %q, and got:\n%s", want, out)
			}
			if strings.Contains(body, "so far") && !strings.Contains(out, "so far") {
				t.Errorf("the log is lost:\n%s", out)
			}
		})
	}
}

func TestARunawayHookFailsOnlyItsNode(t *testing.T) {
	t.Parallel()
	out := runCapped(t, healthyStage+`
[stages.data]
kind = "code"
generator = "ldpc"
[stages.fit]
kind = "train"
inputs.data = "data"
optimizer = "ogl"
epochs = 5
sweep.args.size = [1, 2e9]
js = "export const learningRate = ({ epoch, args }) => new Array(epoch == 3 ? args.size : 1).map(() => 1).length / 100"
`)
	if !strings.Contains(out, "memory") || !strings.Contains(out, "5 ran, 0 cached, 1 failed") {
		t.Error(out)
	}
}

func TestAScriptIsNotChargedWithItsNeighboursMemory(t *testing.T) {
	t.Parallel()
	out := runCapped(t, `
[stages.large]
kind = "js"
replicates = 3
js = """export function run() {
  const kept = Array.from({ length: 24 }, () => new Float64Array(8e6));
  let sum = 0;
  for (let i = 0; i < 1e6; i++) sum += i;
  return { metrics: { sum, kept: kept.length } };
}"""`, "--jobs=2")
	if !strings.Contains(out, "3 ran, 0 cached in") {
		t.Error(out)
	}
}

func TestALargeScriptIsBundledOrRefused(t *testing.T) {
	t.Parallel()
	stage := func(code string) string {
		return "[stages.s]\nkind = 'js'\njs = '''export const run = () => " + code + "'''\n"
	}
	for code, want := range map[string]string{
		strings.Repeat("[", 4e6): "nests too deep",
		"({ metrics: { n: [" + strings.Repeat("1,", 50_000) + "].length } })": "1 ran",
		"[" + strings.Repeat("1,", 50_000) + "\n)":                            `r.toml:4:1: s: Unexpected ")"`,
	} {
		if out := runCapped(t, stage(code)); !strings.Contains(out, want) {
			t.Errorf("want %q, and got:\n%.500s", want, out)
		}
	}
}

// startSlowScript starts a run whose one script counts to so many, and returns it with the id of the script's process.
func startSlowScript(t *testing.T, count float64, out *strings.Builder) (run *exec.Cmd, child int) {
	t.Helper()
	run = exec.CommandContext(t.Context(), "ngpipe", "run", "r.toml", "--jobs=2")
	run.Dir, run.Stdout, run.Stderr = t.TempDir(), out, out
	recipe := fmt.Sprintf("[stages.slow]\nkind = 'js'\ntime_limit = 1000\njs = 'export function run() { for (let i = 0; i < %g; i++); return {} }'", count)
	if err := errors.Join(os.WriteFile(filepath.Join(run.Dir, "r.toml"), []byte(recipe), 0o666), run.Start()); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", run.Process.Pid))
		if lists == nil {
			t.Skip("this kernel does not list a process's children")
		}
		for _, list := range lists {
			ids, _ := os.ReadFile(list)
			child, _ = strconv.Atoi(strings.TrimSpace(string(ids)))
			if score, _ := os.ReadFile(fmt.Sprintf("/proc/%d/oom_score_adj", child)); string(score) == "1000\n" {
				return run, child
			}
		}
	}
	t.Fatal("the run started no child")
	return nil, 0
}

func TestAScriptThatTheSystemKillsIsRunAgainAlone(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	run, child := startSlowScript(t, 4e6, &out)
	syscall.Kill(child, syscall.SIGKILL)
	if err := run.Wait(); err != nil || !strings.Contains(out.String(), "1 ran") {
		t.Error(err, out.String())
	}
}

func TestAScriptEndsWithItsRun(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		run, child := startSlowScript(t, 1e15, &strings.Builder{})
		run.Process.Signal(signal)
		run.Wait()
		for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", child)); program == "" {
				break
			}
			if time.Now().After(deadline) {
				syscall.Kill(child, syscall.SIGKILL)
				t.Fatalf("the script outlived a run that was %v", signal)
			}
		}
	}
}

func TestRowsTooWideForTheMemoryAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	out := runCapped(t, healthyStage+`
[stages.data]
kind = "js"
time_limit = 100
js = """export function run() {
  const y = Array.from({ length: 60000 }, (_, i) => i % 7);
  return { dataset: { train: { y, shop: y.map((_, i) => "k" + (i % 15000)) }, target: "y" } };
}"""
[stages.fit]
kind = "train"
inputs.data = "data"
optimizer = "adam"
epochs = 1
`)
	if !strings.Contains(out, "GB of memory, and a node can have") || !strings.Contains(out, "4 ran, 0 cached, 1 failed") {
		t.Error(out)
	}
}

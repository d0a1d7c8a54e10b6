package crew

import "testing"

func TestEachTaskRunsOnce(t *testing.T) {
	var c Crew
	defer c.Resize(1)
	for round := range 300 {
		c.Resize(1 + round/20%4)
		runs := make([]int, round%9)
		byWorker := make([]int, c.Size()) // the race detector objects if two share a worker's number
		c.Do(len(runs), func(worker, task int) { runs[task]++; byWorker[worker]++ })
		for task, n := range runs {
			if n != 1 {
				t.Fatalf("round %d ran task %d %d times", round, task, n)
			}
		}
	}
}

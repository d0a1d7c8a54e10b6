package crew

import "testing"

func TestEachTaskRunsOnce(t *testing.T) {
	var c Crew
	defer c.Resize(1)
	for round := range 300 {
		c.Resize(1 + round/20%4)
		runs := make([]int, round%9)
		c.Do(len(runs), func(task int) { runs[task]++ })
		for task, n := range runs {
			if n != 1 {
				t.Fatalf("round %d ran task %d %d times", round, task, n)
			}
		}
	}
}

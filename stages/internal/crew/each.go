package crew

import "sync"

// Each runs work once on each of some goroutines, of which the caller's is the first, and waits for all.
// It suits work that lasts long enough to be worth starting them.
func Each(workers int, work func(worker int)) {
	var others sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
}

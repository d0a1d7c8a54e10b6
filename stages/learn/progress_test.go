package learn

import "testing"

// epochsUntilStalled follows a made-up run of ten steps an epoch, whose target has a variance of 1.
func epochsUntilStalled(stop Stopping, classes bool, losses func(epoch float64) (watched, train float64)) int {
	p := newProgress(stop, 1, true, classes)
	p.suit(Method{Keys: []Key{Rate}}, 10, stop.Goal != Unset)
	epoch := 0
	for !p.stalled && epoch < mostEpochs {
		epoch++
		watched, train := losses(float64(epoch))
		p.observe(epoch, standing{criterion: watched, loss: watched, trainLoss: train, trainSSE: 2 * train})
	}
	return epoch
}

func TestClearOverfittingEndsTrainingSooner(t *testing.T) {
	open := Stopping{Epochs: Unset, Goal: Unset}
	level := func(epoch float64) (watched, train float64) { return 0.2, 0.2 / epoch }
	rising := func(epoch float64) (watched, train float64) { return 0.2 + epoch/100, 0.2 / epoch }
	risingButClose := func(epoch float64) (watched, train float64) { return (0.2 + epoch/100) / 100, 0.002 / epoch }
	usual := epochsUntilStalled(open, false, level)
	if got := epochsUntilStalled(open, false, rising); got > usual/5 {
		t.Errorf("a run that overfits takes %d epochs, and a level one %d", got, usual)
	}
	if got := epochsUntilStalled(open, false, risingButClose); got != usual {
		t.Errorf("a run that fits closely takes %d epochs, want the usual %d", got, usual)
	}
	counted := Stopping{Epochs: Unset, Goal: Unset, Stalls: 3}
	if got, want := epochsUntilStalled(counted, false, rising), epochsUntilStalled(counted, false, level); got != want {
		t.Errorf("three stalls take %d epochs with overfitting, and %d without", got, want)
	}
}

func TestGrowingSurerOfRightClassesIsNoProgress(t *testing.T) {
	open := Stopping{Epochs: Unset, Goal: Unset}
	vanishing := func(epoch float64) (watched, train float64) { return 0.1 / epoch, 0.1 / epoch }
	classes, numbers := epochsUntilStalled(open, true, vanishing), epochsUntilStalled(open, false, vanishing)
	if classes > 1000 || numbers < 10_000 {
		t.Errorf("a vanishing loss ends training after %d epochs for classes, and %d for numbers", classes, numbers)
	}
}

package slurm

import "time"

// SetPatience shortens the time for which a state of Slurm's must last before it is taken to be for good.
func SetPatience(patience time.Duration) {
	accountPatience, ownQuotaPatience, sharedQuotaPatience = patience, patience, 2*patience
}

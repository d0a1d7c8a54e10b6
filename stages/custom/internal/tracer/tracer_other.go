//go:build !linux || !(amd64 || arm64)

package tracer

// Follow would call run and report on the program that it starts.
func Follow(run func()) (Report, error) { return Report{}, ErrUnavailable }

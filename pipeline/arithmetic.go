//go:build !amd64.v3

package pipeline

// Arithmetic is added to each kind's version by a build for x86-64 that rounds otherwise than the usual one.
const Arithmetic = ""

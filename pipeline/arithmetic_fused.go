//go:build amd64.v3

package pipeline

// Arithmetic gives this build keys of its own. Its compiler fuses multiplications with additions, also
// in Go's library, so its results differ in their last bits from those of any other build for x86-64.
const Arithmetic = "-fused"

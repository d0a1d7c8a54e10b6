package kernel

import "math"

// fma32 is a·b + c rounded once. The product is exact in float64; rounding the sum
// to odd there keeps the second rounding, to float32, from going the wrong way.
func fma32(a, b, c float32) float32 {
	product, addend := float64(a)*float64(b), float64(c)
	sum := product + addend
	bits := math.Float64bits(sum)
	if bits&(1<<28-1) != 0 {
		return float32(sum) // not halfway between two float32s
	}
	share := sum - product
	if lost := (product - (sum - share)) + (addend - share); lost > 0 || lost < 0 {
		if (lost > 0) == (sum > 0) {
			bits++
		} else {
			bits--
		}
	}
	return float32(math.Float64frombits(bits))
}

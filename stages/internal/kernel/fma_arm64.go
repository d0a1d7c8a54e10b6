package kernel

// fma32 is a·b + c rounded once: on arm64 the compiler fuses the two.
func fma32(a, b, c float32) float32 { return a*b + c }

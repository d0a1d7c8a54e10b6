package kernel

// supported needs no check, as every arm64 processor has NEON.
func supported() []instructionSet {
	return []instructionSet{{"neon", &neonF32, &neonF64, &portableLookups}, portable}
}

package kernel

import "golang.org/x/sys/cpu"

var (
	avx512Lookups = lookups{binAVX512, addPiecesAVX512, numberLeavesAVX512, addLeavesAVX512, cellsAVX2, gainsAVX2, momentsAVX2, askAVX2}
	avx2Lookups   = lookups{binAVX2, addPiecesAVX2, numberLeavesAVX2, addLeaves, cellsAVX2, gainsAVX2, momentsAVX2, askAVX2}
)

// supported lists the instruction sets that this processor runs, the fastest first.
func supported() []instructionSet {
	all := []instructionSet{{"avx512", &avx512F32, &avx512F64, &avx512Lookups}, {"avx2", &avx2F32, &avx2F64, &avx2Lookups}, portable}
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA:
		return all[2:]
	case !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512BW || !x.HasBMI2:
		return all[1:]
	}
	return all
}

// Package kernel does dense linear algebra, elementwise functions and look-ups in trees and polylines on AVX-512, AVX2, NEON or
// portable Go, whichever the processor has. All four round in the same order, so they give the same bits.
//
// GODEBUG=cpu.avx512f=off or cpu.avx2=off turns an instruction set off.
package kernel

import "unsafe"

//go:generate go run -C gen . -pkg kernel -out ../vector_gen_amd64.s -stubs ../vector_gen_amd64.go

// Float is the element type of every kernel.
type Float interface{ float32 | float64 }

// instructionSet is the code for both precisions.
type instructionSet struct {
	name    string
	single  *routines[float32]
	double  *routines[float64]
	lookups *lookups
}

var (
	portable = instructionSet{"portable", &portableF32, &portableF64, &portableLookups}
	active   = supported()[0]
)

func code[T Float]() *routines[T] {
	if unsafe.Sizeof(T(0)) == 4 {
		return (*routines[T])(unsafe.Pointer(active.single))
	}
	return (*routines[T])(unsafe.Pointer(active.double))
}

func element[T Float](p *T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(p), i*int(unsafe.Sizeof(*p))))
}

func choose[T Float](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}

package main

import (
	"fmt"
	"log"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// precision describes an IEEE 754 format.
type precision struct{ bits, mantissa, bias int }

var (
	single = precision{32, 23, 127}
	double = precision{64, 52, 1023}
)

func (p precision) size() int      { return p.bits / 8 }
func (p precision) goType() string { return fmt.Sprint("float", p.bits) }
func (p precision) suffix() string { return fmt.Sprint("F", p.bits) }

func (p precision) pattern(x float64) uint64 {
	return by(p, uint64(math.Float32bits(float32(x))), math.Float64bits(x))
}

// by picks what suits the precision.
func by[T any](p precision, forSingle, forDouble T) T {
	if p == single {
		return forSingle
	}
	return forDouble
}

// target is a precision at one vector width in bits.
type target struct {
	precision
	width int
}

func (t target) avx512() bool { return t.width == 512 }
func (t target) lanes() int   { return t.width / t.bits }

func (t target) set() string {
	if t.avx512() {
		return "AVX512"
	}
	return "AVX2"
}

func (t target) vector() reg.VecVirtual {
	if t.avx512() {
		return build.ZMM()
	}
	return build.YMM()
}

func (t target) broadcast(m operand.Mem) reg.VecVirtual {
	v := t.vector()
	by(t.precision, build.VBROADCASTSS, build.VBROADCASTSD)(m, v)
	return v
}

// mask selects the first n lanes. It changes n.
func (t target) mask(n reg.Register) reg.Register {
	if t.avx512() {
		ones, k := build.GP64(), build.K()
		build.MOVQ(operand.I32(-1), ones)
		build.BZHIQ(n, ones, ones)
		build.KMOVW(ones.As32(), k)
		return k
	}
	table, v := build.GP64(), t.vector()
	build.LEAQ(maskTable(), table)
	build.NEGQ(n)
	build.VMOVUPS(operand.Mem{Base: table, Index: n, Scale: uint8(t.size()), Disp: 32}, v)
	return v
}

// load reads a vector, or with a mask only the lanes that it selects.
func (t target) load(m operand.Mem, mask reg.Register) reg.VecVirtual {
	v := t.vector()
	switch {
	case mask == nil:
		build.VMOVUPS(m, v)
	case t.avx512():
		by(t.precision, build.VMOVUPS_Z, build.VMOVUPD_Z)(m, mask, v)
	default:
		by(t.precision, build.VMASKMOVPS, build.VMASKMOVPD)(m, mask, v)
	}
	return v
}

func (t target) store(v reg.Register, m operand.Mem, mask reg.Register) {
	switch {
	case mask == nil:
		build.VMOVUPS(v, m)
	case t.avx512():
		by(t.precision, build.VMOVUPS, build.VMOVUPD)(v, mask, m)
	default:
		by(t.precision, build.VMASKMOVPS, build.VMASKMOVPD)(v, mask, m)
	}
}

// stride loads an argument that counts elements, as bytes.
func (t target) stride(name string) reg.Register {
	r := loadArgument(name)
	build.SHLQ(operand.U8(by(t.precision, 2, 3)), r)
	return r
}

var globals = map[string]operand.Mem{}

// global gives the address of read-only words, emitting them on first use.
func global(name string, words ...uint64) operand.Mem {
	if _, ok := globals[name]; !ok {
		globals[name] = build.GLOBL(name, attr.RODATA|attr.NOPTR)
		for i, w := range words {
			build.DATA(8*i, operand.U64(w))
		}
	}
	return globals[name]
}

// maskTable is 32 bytes of ones and then 32 of zeros.
func maskTable() operand.Mem {
	const ones = math.MaxUint64
	return global("masks", ones, ones, ones, ones, 0, 0, 0, 0)
}

func argument(name string) operand.Mem {
	basic, err := build.Param(name).Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return basic.Addr
}

func loadArgument(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

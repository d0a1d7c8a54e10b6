package main

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These repeat constants of the package kernel, whose lookup.go says what each routine computes.
const (
	cutRuns, cutRun = 8, 16
	groupRows       = 64
)

const lessThan, equalTo = operand.U8(0x11), operand.U8(0)

// emitLookups writes the routines that look values up in tables. AVX2 has no quick way to sum leaves.
func emitLookups() {
	for _, t := range []target{{double, 256}, {double, 512}} {
		emitBin(t)
		emitAddPieces(t)
		emitNumberLeaves(t)
	}
	emitAddLeaves(target{double, 512})
}

// countDown emits a loop that runs as often as an argument says, and at least once.
func countDown(argument string, body func()) {
	left := loadArgument(argument)
	build.Label(argument + "Loop")
	body()
	build.DECQ(left)
	build.JG(operand.LabelRef(argument + "Loop"))
}

func finish() {
	build.VZEROUPPER()
	build.RET()
}

// emitBin compares a number with the last cut of each run, and then with the one run that it falls in.
func emitBin(t target) {
	build.TEXT("bin"+t.set(), attr.NOSPLIT, "func(bins *uint8, x, lasts, cuts *float64, xRow, rows int)")
	bins, x, xRow, lasts, cuts := loadArgument("bins"), loadArgument("x"), t.stride("xRow"), loadArgument("lasts"), loadArgument("cuts")
	countDown("rows", func() {
		value, bin := t.broadcast(operand.Mem{Base: x}), build.GP64()
		build.IMUL3Q(operand.U8(cutRun), t.countBelow(operand.Mem{Base: lasts}, cutRuns, value), bin)
		build.ADDQ(t.countBelow(operand.Mem{Base: cuts, Index: bin, Scale: 8}, cutRun, value), bin)
		build.MOVB(bin.As8(), operand.Mem{Base: bins})
		build.INCQ(bins)
		build.ADDQ(xRow, x)
	})
	finish()
}

func (t target) countBelow(numbers operand.Mem, n int, value reg.VecVirtual) (total reg.GPVirtual) {
	for i := 0; i < n; i += t.lanes() {
		count := build.GP64()
		if vector := t.load(numbers.Offset(8*i), nil); t.avx512() {
			below := build.K()
			build.VCMPPD(lessThan, value, vector, below)
			build.KMOVW(below, count.As32())
		} else {
			build.VCMPPD(lessThan, value, vector, vector)
			build.VMOVMSKPD(vector, count.As32())
		}
		build.POPCNTQ(count, count)
		if total != nil {
			build.ADDQ(total, count)
		}
		total = count
	}
	return total
}

func emitAddPieces(t target) {
	build.TEXT("addPieces"+t.set(), attr.NOSPLIT, "func(sums, x, starts, lines *float64, bins *uint8, sumsRow, xRow, linesRow, rows, cols int)")
	sums, x, starts, lines, bins := loadArgument("sums"), loadArgument("x"), loadArgument("starts"), loadArgument("lines"), loadArgument("bins")
	linesRow, whole, rest := t.stride("linesRow"), loadArgument("cols"), loadArgument("cols")
	build.ANDQ(operand.I8(-t.lanes()), whole)
	build.SUBQ(whole, rest)
	mask := t.mask(rest)
	countDown("rows", func() {
		values, slopes, col := build.GP64(), build.GP64(), build.GP64()
		build.MOVBQZX(operand.Mem{Base: bins}, values)
		past := t.broadcast(operand.Mem{Base: x})
		build.VSUBPD(t.broadcast(operand.Mem{Base: starts, Index: values, Scale: 8}), past, past)
		build.IMULQ(linesRow, values)
		build.LEAQ(operand.Mem{Base: lines, Index: values, Scale: 2}, values)
		build.LEAQ(operand.Mem{Base: values, Index: linesRow, Scale: 1}, slopes)
		at := func(row reg.Register) operand.Mem { return operand.Mem{Base: row, Index: col, Scale: 8} }
		add := func(mask reg.Register) {
			y := t.load(at(values), mask)
			build.VFMADD231PD(t.load(at(slopes), mask), past, y)
			build.VADDPD(t.load(at(sums), mask), y, y)
			t.store(y, at(sums), mask)
		}
		build.XORQ(col, col)
		build.JMP(operand.LabelRef("test"))
		build.Label("vector")
		add(nil)
		build.ADDQ(operand.U8(t.lanes()), col)
		build.Label("test")
		build.CMPQ(col, whole)
		build.JL(operand.LabelRef("vector"))
		build.CMPQ(col, argument("cols"))
		build.JE(operand.LabelRef("next"))
		add(mask)
		build.Label("next")
		build.INCQ(bins)
		build.ADDQ(t.stride("xRow"), x)
		build.ADDQ(t.stride("sumsRow"), sums)
	})
	finish()
}

// emitNumberLeaves doubles a row's number for each question, and adds 1 for a yes.
func emitNumberLeaves(t target) {
	build.TEXT("numberLeaves"+t.set(), attr.NOSPLIT, "func(numbers, bins *[64]uint8, questions *[2]uint32, trees, depth int)")
	numbers, bins, questions := loadArgument("numbers"), loadArgument("bins"), loadArgument("questions")
	minusOne := t.broadcast(constant(1<<64 - 1))
	countDown("trees", func() {
		vectors := make([]reg.VecVirtual, groupRows*8/t.width)
		for i := range vectors {
			vectors[i] = t.broadcast(constant(0))
		}
		countDown("depth", func() {
			offset, bin := build.GP64(), t.vector()
			build.MOVLQZX(operand.Mem{Base: questions}, offset)
			build.VPBROADCASTD(operand.Mem{Base: questions, Disp: 4}, bin)
			for i, number := range vectors {
				asked := t.load(operand.Mem{Base: bins, Index: offset, Scale: 1, Disp: i * t.width / 8}, nil)
				build.VPADDB(number, number, number)
				if t.avx512() {
					yes := build.K()
					build.VPCMPGTB(bin, asked, yes)
					build.VPSUBB(minusOne, number, yes, number)
				} else {
					build.VPCMPGTB(bin, asked, asked)
					build.VPSUBB(asked, number, number)
				}
			}
			build.ADDQ(operand.U8(8), questions)
		})
		for i, number := range vectors {
			t.store(number, operand.Mem{Base: numbers, Disp: i * t.width / 8}, nil)
		}
		build.ADDQ(operand.U8(groupRows), numbers)
	})
	finish()
}

// emitAddLeaves keeps the sums in registers. A permutation looks 16 rows up among 32 leaves: it replaces the numbers
// of the rows that its mask selects by their leaves' values, and leaves the other numbers for a later one.
func emitAddLeaves(t target) {
	build.TEXT("addLeaves"+t.set(), attr.NOSPLIT, "func(sums *[64]float64, numbers *[64]uint8, leaves *float32, trees, size int)")
	to, numbers, leaves, size := loadArgument("sums"), loadArgument("numbers"), loadArgument("leaves"), loadArgument("size")
	var sums [groupRows / 8]reg.VecVirtual
	for i := range sums {
		sums[i] = t.load(operand.Mem{Base: to, Disp: 64 * i}, nil)
	}
	thirtyTwo := t.broadcast(constant(32<<32 | 32))
	countDown("trees", func() {
		var found, firsts [groupRows / 16]reg.VecVirtual
		for i := range found {
			found[i], firsts[i] = t.vector(), t.vector()
			build.VPMOVZXBD(operand.Mem{Base: numbers, Disp: 16 * i}, found[i])
			build.VPANDD(t.broadcast(constant(0xe0<<32|0xe0)), found[i], firsts[i])
		}
		leaf, first := build.GP64(), t.broadcast(constant(0))
		build.XORQ(leaf, leaf)
		build.Label("leaves")
		at := operand.Mem{Base: leaves, Index: leaf, Scale: 4}
		low, high := t.load(at, nil), t.load(at.Offset(64), nil)
		for i := range found {
			here := build.K()
			build.VPCMPD(equalTo, first, firsts[i], here)
			build.VPERMI2PS(high, low, here, found[i])
		}
		build.VPADDD(thirtyTwo, first, first)
		build.ADDQ(operand.U8(32), leaf)
		build.CMPQ(leaf, size)
		build.JL(operand.LabelRef("leaves"))
		for i, values := range found {
			upper := build.YMM()
			build.VEXTRACTF64X4(operand.U8(1), values, upper)
			for k, half := range []reg.Register{values.AsY(), upper} {
				wide := t.vector()
				build.VCVTPS2PD(half, wide)
				build.VADDPD(wide, sums[2*i+k], sums[2*i+k])
			}
		}
		build.LEAQ(operand.Mem{Base: leaves, Index: size, Scale: 4}, leaves)
		build.ADDQ(operand.U8(groupRows), numbers)
	})
	for i, sum := range sums {
		t.store(sum, operand.Mem{Base: to, Disp: 64 * i}, nil)
	}
	finish()
}

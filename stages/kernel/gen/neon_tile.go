package main

// neonShapes are in the order of target.shapes. The last, of no vectors, takes a single column.
var neonShapes = []shape{{rows: 6, vectors: 4}, {rows: 2, vectors: 4}, {rows: 8, vectors: 2}, {rows: 8, vectors: 1}, {rows: 8}}

// neonTile writes one tile's code; kernel.tile says what it computes.
type neonTile struct {
	neon
	rows, vectors int
}

// A tile's arguments are held in the general registers of these numbers, and its rows' addresses in those from 19 on.
const (
	atC = iota
	atStart
	atA
	atB
	cRow
	startRow
	aRow
	aCol
	bRow
	tileRows
	_ // cols
	depth
	negate
	firstRow = 19
)

func (t neonTile) emit(name string) {
	t.begin(name, 8*negate+1)
	for i, argument := range []string{"c", "start", "a", "b", "cRow", "startRow", "aRow", "aCol", "bRow", "rows", "cols", "depth"} {
		t.line("MOVD %s+%d(FP), R%d", argument, 8*i, i)
	}
	t.line("MOVBU negate+%d(FP), R%d", 8*negate, negate)
	for stride := cRow; stride <= bRow; stride++ {
		t.line("LSL $%d, R%d", by(t.precision, 2, 3), stride)
	}
	t.findRows(atStart, startRow)
	t.eachSum(func(sum vreg, i, j int) { t.load(sum, firstRow+i, j) })
	t.negateIfAsked("multiply")
	t.multiply()
	t.negateIfAsked("store")
	t.findRows(atC, cRow)
	t.eachSum(func(sum vreg, i, j int) { t.store(sum, firstRow+i, j) })
	t.line("RET")
}

func (t neonTile) eachSum(do func(sum vreg, i, j int)) {
	for sum := range t.rows * t.vectors {
		do(vreg(sum), sum/t.vectors, sum%t.vectors)
	}
}

// findRows gives each row its address. Rows past the last repeat it, and so compute and store the same sums again.
func (t neonTile) findRows(first, stride int) {
	t.line("MOVD R%d, R%d", first, firstRow)
	for i := 1; i < t.rows; i++ {
		t.line("CMP $%d, R%d", i, tileRows)
		t.line("CSEL GT, R%d, ZR, R%d", stride, firstRow+i)
		t.line("ADD R%d, R%d", firstRow+i-1, firstRow+i)
	}
}

func (t neonTile) negateIfAsked(next string) {
	t.line("CBZ R%d, %s", negate, next)
	t.eachSum(func(sum vreg, _, _ int) { t.encode(neonNegate, sum, sum) })
	t.label(next)
}

func (t neonTile) multiply() {
	right, left := vreg(vregs-8), vreg(vregs-4)
	t.findRows(atA, aRow)
	t.label("loop")
	for j := range t.vectors {
		t.load(right+vreg(j), atB, j)
	}
	t.eachSum(func(sum vreg, i, j int) {
		a := left + vreg(i%4)
		if j == 0 {
			t.line("VLD1R.P (R%d)(R%d), [%s]", firstRow+i, aCol, t.numbers(a))
		}
		t.addProduct(sum, a, right+vreg(j))
	})
	t.line("ADD R%d, R%d", bRow, atB)
	t.line("SUBS $1, R%d", depth)
	t.line("BNE loop")
}

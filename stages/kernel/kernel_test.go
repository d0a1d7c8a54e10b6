package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"
)

// random gives a matrix inside a wider one, so that a kernel that strays changes the gaps.
func random[T Float](r *rand.Rand, rows, cols int) Matrix[T] {
	m := New[T](rows+1, cols+r.IntN(3)+1)
	for i := range m.Data {
		m.Data[i] = T(r.NormFloat64())
	}
	m.Rows, m.Cols = rows, cols
	return m
}

func dense[T Float](m Matrix[T]) *mat.Dense {
	d := mat.NewDense(m.Rows, m.Cols, nil)
	for i := range m.Rows {
		Convert(d.RawRowView(i), m.Row(i))
	}
	return d
}

func tolerance[T Float]() float64 {
	if _, single := any(T(0)).(float32); single {
		return 0x1p-23
	}
	return 0x1p-52
}

// sameBits fails unless compute gives the portable result on every instruction set.
func sameBits[T Float](t rapid.TB, compute func() []T) []T {
	defer func(set instructionSet) { active = set }(active)
	active = portable
	want := compute()
	for _, active = range supported() {
		for i, got := range compute() {
			if math.Float64bits(float64(got)) != math.Float64bits(float64(want[i])) && (got == got || want[i] == want[i]) {
				t.Fatalf("%s gives %v at %d, portable code %v", active.name, got, i, want[i])
			}
		}
	}
	return want
}

func TestProducts(t *testing.T) {
	t.Run("float32", rapid.MakeCheck(checkProducts[float32]))
	t.Run("float64", rapid.MakeCheck(checkProducts[float64]))
}

func checkProducts[T Float](t *rapid.T) {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	size := func(usual, rare int) int { return 1 + r.IntN([]int{usual, usual, usual, rare}[r.IntN(4)]) }
	rows, cols, depth := size(14, 220), size(70, 140), size(12, 200)
	a, b, start := random[T](r, rows, depth), random[T](r, depth, cols), random[T](r, rows, cols)
	flipped := random[T](r, depth, rows)
	Transpose(flipped, a)
	var product, sum, biased mat.Dense
	product.Mul(dense(a), dense(b))
	sum.Add(&product, dense(start))
	biased.Apply(func(_, j int, v float64) float64 { return v + float64(start.Data[j]) }, &product)
	cases := []struct {
		run  func(c Matrix[T])
		want *mat.Dense
	}{
		{func(c Matrix[T]) { Mul(c, a, b) }, &product},
		{func(c Matrix[T]) { MulT(c, flipped, b) }, &product},
		{func(c Matrix[T]) { MulAdd(c, a, b) }, &sum},
		{func(c Matrix[T]) { MulTAdd(c, flipped, b) }, &sum},
		{func(c Matrix[T]) { Affine(c, a, b, start.Row(0)) }, &biased},
	}
	chosen, c := cases[r.IntN(len(cases))], start
	c.Data = sameBits(t, func() []T {
		c.Data = slices.Clone(start.Data)
		chosen.run(c)
		return c.Data
	})
	if !mat.EqualApprox(dense(c), chosen.want, 20*float64(depth)*tolerance[T]()) {
		t.Fatalf("%d×%d×%d differs from gonum", rows, depth, cols)
	}
	for i, v := range c.Data {
		if (i%c.Stride >= cols || i/c.Stride >= rows) && v != start.Data[i] {
			t.Fatalf("element %d, outside the product, changed", i)
		}
	}
}

func TestRearranging(t *testing.T) {
	t.Run("float32", rapid.MakeCheck(checkRearranging[float32]))
	t.Run("float64", rapid.MakeCheck(checkRearranging[float64]))
}

func checkRearranging[T Float](t *rapid.T) {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	a := random[T](r, 1+r.IntN(40), 1+r.IntN(40))
	flipped, start := random[T](r, a.Cols, a.Rows), dense(a)
	sameBits(t, func() []T { Transpose(flipped, a); return slices.Clone(flipped.Data) })
	if !mat.Equal(dense(flipped), start.T()) {
		t.Fatal("Transpose is wrong")
	}

	square := random[T](r, a.Rows, a.Rows)
	upper := mat.NewSymDense(a.Rows, dense(square).RawMatrix().Data)
	if Mirror(square); !mat.Equal(dense(square), upper) {
		t.Fatal("Mirror is wrong")
	}

	column, weights := New[T](a.Cols, 1), random[T](r, a.Rows, 1)
	var want mat.Dense
	want.Mul(start.T(), dense(weights))
	if MulTAdd(column, a, weights); !mat.EqualApprox(dense(column), &want, 100*tolerance[T]()) {
		t.Fatal("the product into one column is wrong")
	}

	chances := a
	chances.Data = sameBits(t, func() []T {
		chances.Data = slices.Clone(a.Data)
		for i := range chances.Data {
			chances.Data[i] += 1000 // past what Exp can take
		}
		Softmax(chances, &Matrix[T]{})
		return chances.Data
	})
	for i := range a.Rows {
		for j, got := range chances.Row(i) {
			if want := math.Exp(start.At(i, j) - floats.LogSumExp(start.RawRowView(i))); math.Abs(float64(got)-want) > 2000*tolerance[T]() {
				t.Fatalf("Softmax gives %v, want %v", got, want)
			}
		}
	}
}

func TestCholeskySolves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		n := 1 + r.IntN(50)
		a, b, u := random[float64](r, 1+r.IntN(200), n), random[float64](r, n, 3), New[float64](n, n)
		x := sameBits(t, func() []float64 {
			Gram(u, a)
			u.AddDiagonal(1)
			if !Cholesky(u) {
				t.Fatal("a positive definite matrix was refused")
			}
			x := mat.Col(nil, 0, dense(b))
			Solve(u, x)
			return x
		})
		var system, back mat.Dense
		system.Mul(dense(a).T(), dense(a))
		View(n, n, system.RawMatrix().Data).AddDiagonal(1)
		back.Mul(&system, mat.NewVecDense(n, x))
		want := dense(b)
		if !mat.EqualApprox(&back, want.ColView(0), 1e-10) {
			t.Fatal("Solve is wrong")
		}
		SolveLower(u, b)
		back.Reset()
		back.Mul(mat.NewTriDense(n, mat.Upper, u.Data).T(), dense(b))
		if !mat.EqualApprox(&back, want, 1e-10) {
			t.Fatal("SolveLower is wrong")
		}
	})
}

func TestCholeskyRefuses(t *testing.T) {
	for _, corner := range []float64{1, 0, math.NaN(), math.Inf(1)} {
		if Cholesky(View(2, 2, []float64{1, 1, 1, corner})) {
			t.Errorf("accepted a last element of %v", corner)
		}
	}
}

func TestFunctions(t *testing.T) {
	t.Run("float32", checkFunctions[float32])
	t.Run("float64", checkFunctions[float64])
}

func checkFunctions[T Float](t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	x := []T{0, 1, -1, 1e-40, 88.5, 709, -103, -744, 1e30, -1e30, T(math.Inf(1)), T(math.Inf(-1)), T(math.NaN())}
	for range 20000 {
		x = append(x, T(math.Ldexp(r.NormFloat64(), r.IntN(30)-22)))
	}
	for name, f := range map[string]struct {
		kernel func(dst, x []T)
		want   func(float64) float64
	}{
		"exp":      {Exp[T], math.Exp},
		"log":      {Log[T], math.Log},
		"tanh":     {Tanh[T], math.Tanh},
		"relu":     {ReLU[T], func(x float64) float64 { return max(0, x) }},
		"within":   {func(y, x []T) { Within(y, x, -1, 2) }, func(x float64) float64 { return choose(x < -1 || x > 2, math.NaN(), x) }},
		"squash":   {func(y, x []T) { Squash(y, x, 64, 4) }, func(x float64) float64 { x = min(max(x, -64), 64); return x / math.Hypot(1, x/4) }},
		"logistic": {Logistic[T], func(x float64) float64 { return 1 / (1 + float64(T(math.Exp(-x)))) }},
	} {
		for i, got := range sameBits(t, func() []T { y := slices.Clone(x); f.kernel(y, y); return y }) {
			want := T(f.want(float64(x[i])))
			near := math.Abs(float64(got-want)) <= 3*tolerance[T]()*math.Abs(float64(want)) || max(got, want) < 1e-37 && T(0.25)*(got-want) == 0
			if got != want && !near && (got == got || want == want) {
				t.Fatalf("%s(%v) = %v, want %v", name, x[i], got, want)
			}
		}
	}
}

func TestUpdates(t *testing.T) {
	t.Run("float32", rapid.MakeCheck(checkUpdates[float32]))
	t.Run("float64", rapid.MakeCheck(checkUpdates[float64]))
}

func checkUpdates[T Float](t *rapid.T) {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	start := random[T](r, 3, r.IntN(150))
	for name, f := range map[string]struct {
		kernel func(y, x, z []T)
		want   func(y, x T) T
	}{
		"scale":       {func(y, x, _ []T) { Scale(y, 3, x) }, func(_, x T) T { return 3 * x }},
		"multiply":    {func(y, x, _ []T) { MulElem(y, y, x) }, func(y, x T) T { return y * x }},
		"combine":     {func(y, x, _ []T) { Combine(0.3, y, 3, x) }, func(y, x T) T { return 0.3*y + 3*x }},
		"tanh":        {func(y, x, _ []T) { TanhSlope(y, x) }, func(y, x T) T { return y * (1 - x*x) }},
		"logistic":    {func(y, x, _ []T) { LogisticSlope(y, x) }, func(y, x T) T { return y * x * (1 - x) }},
		"relu":        {func(y, x, _ []T) { ReLUSlope(y, x) }, func(y, x T) T { return choose(x > 0, y, 0) }},
		"standardize": {func(y, x, _ []T) { Standardize(y, x, 1, 3, 7) }, func(_, x T) T { return 3 * (x - 1) }},
		"convert": {func(y, x, _ []T) {
			narrow, wide := make([]float32, len(x)), make([]float64, len(x))
			Convert(narrow, x)
			Convert(wide, narrow)
			Convert(y, wide)
		}, func(_, x T) T { return T(float32(x)) }},
		"adam": {func(y, x, z []T) { clear(z); Adam(y, x, z, 0.1, 0.5, 1) },
			func(y, x T) T { return (0.9*x + 0.1*y) / T(math.Sqrt(float64(0.5*(y*y+1)))) }},
	} {
		m := start
		m.Data = sameBits(t, func() []T {
			m.Data = slices.Clone(start.Data)
			f.kernel(m.Row(0), m.Row(1), m.Row(2))
			return m.Data
		})
		for i, got := range m.Row(0) {
			if want := f.want(start.Row(0)[i], start.Row(1)[i]); math.Abs(float64(got-want)) > 100*tolerance[T]() {
				t.Fatalf("%s gives %v, want %v", name, got, want)
			}
		}
		if m.Data[m.Cols] != start.Data[m.Cols] {
			t.Fatalf("%s wrote past its slice", name)
		}
	}
}

func TestFMARoundsOnce(t *testing.T) {
	// The exact result lies just below a tie, which float64 would round it to.
	if got := fma32(0x1p-24+0x1p-47, 1-0x1p-23, 1+0x1p-23); got != 1+0x1p-23 {
		t.Errorf("got %x", got)
	}
}

func BenchmarkProduct(b *testing.B) {
	const rows, side = 256, 64
	report := func(b *testing.B, run func()) {
		for b.Loop() {
			run()
		}
		b.ReportMetric(2*rows*side*side*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	}
	c, x, w := New[float64](rows, side), New[float64](rows, side), New[float64](side, side)
	c32, x32, w32 := New[float32](rows, side), New[float32](rows, side), New[float32](side, side)
	for _, data := range [][]float64{x.Data, w.Data} {
		for i := range data {
			data[i] = rand.NormFloat64()
		}
	}
	Convert(x32.Data, x.Data)
	Convert(w32.Data, w.Data)
	dc, dx, dw := dense(c), dense(x), dense(w)
	b.Run("gonum/float64", func(b *testing.B) { report(b, func() { dc.Mul(dx, dw) }) })
	defer func(set instructionSet) { active = set }(active)
	for _, active = range supported() {
		b.Run(fmt.Sprint(active.name, "/float64"), func(b *testing.B) { report(b, func() { Mul(c, x, w) }) })
		b.Run(fmt.Sprint(active.name, "/float32"), func(b *testing.B) { report(b, func() { Mul(c32, x32, w32) }) })
	}
}

func BenchmarkTanh(b *testing.B) {
	x, y := random[float32](rand.New(rand.NewPCG(1, 2)), 1, 4096).Row(0), make([]float32, 4096)
	for b.Loop() {
		Tanh(y, x)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(x)), "ns/element")
}

func TestComplexMul(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		n := r.IntN(75)
		m := random[float64](r, 2, 2*n)
		x, y := m.Row(0), m.Row(1)
		got := sameBits(t, func() []float64 {
			product := slices.Clone(x)
			ComplexMul(product, product, y)
			return product
		})
		for i := range n {
			if want := complex(x[i], x[n+i]) * complex(y[i], y[n+i]); math.Hypot(got[i]-real(want), got[n+i]-imag(want)) > 1e-13 {
				t.Fatalf("element %d: got (%v, %v), want %v", i, got[i], got[n+i], want)
			}
		}
	})
}

package matrix

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/stages/kernel"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"
)

func gonum(m Matrix) *mat.Dense {
	d := m.ByRows()
	return mat.NewDense(d.Rows, d.Cols, d.Data)
}

// A drawer makes matrices in every layout, each beside the same numbers for gonum.
type drawer struct {
	*rand.Rand
	tilings map[int]*Tiling
}

func (d drawer) draw(rows, cols int) (Matrix, *mat.Dense) {
	if d.IntN(2) == 0 {
		m, want := d.upright(cols, rows)
		return m.T(), mat.DenseCopyOf(want.T())
	}
	return d.upright(rows, cols)
}

func (d drawer) upright(rows, cols int) (Matrix, *mat.Dense) {
	numbers := kernel.New[float64](rows, cols)
	for i := range numbers.Data {
		numbers.Data[i] = 0.5 + d.Float64()
	}
	want := mat.DenseCopyOf(mat.NewDense(rows, cols, numbers.Data))
	if rows < 3 || d.IntN(2) == 0 {
		return Of(numbers), want
	}
	if d.tilings[rows] == nil || d.IntN(4) == 0 {
		d.tilings[rows] = &Tiling{
			Rows: rows, Shards: 2,
			Workers: func() int { return 1 },
			Do: func(tasks int, job func(worker, task int)) {
				for task := range tasks {
					job(0, task)
				}
			},
		}
	}
	return Borrowed(numbers, d.tilings[rows]), want
}

func TestEveryLayoutAgreesWithGonum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), map[int]*Tiling{}}
		rows, cols := []int{1, 2, 7, 20, 2*tileRows + 3}[d.IntN(5)], 1+d.IntN(5)
		m, want := d.draw(rows, cols)
		each := func(f func(i, j int, x float64) float64) { want.Apply(f, want) }
		for range 30 {
			rows, cols = m.Shape()
			switch choice := d.IntN(12); {
			case choice < 6:
				op := []Operation{Add, Sub, Mul, Div, Max, Min}[choice]
				plain := func(x, y float64) float64 { return []float64{x + y, x - y, x * y, x / y, max(x, y), min(x, y)}[choice] }
				other, y := d.draw([]int{rows, 1}[d.IntN(2)], []int{cols, 1}[d.IntN(2)])
				at := func(i, j int) float64 { return y.At(min(i, y.RawMatrix().Rows-1), min(j, y.RawMatrix().Cols-1)) }
				if way := d.IntN(3); way == 0 {
					m = m.WithNumber(op, 0.7)
					each(func(_, _ int, x float64) float64 { return plain(x, 0.7) })
				} else if way == 1 {
					m = m.With(op, other)
					each(func(i, j int, x float64) float64 { return plain(x, at(i, j)) })
				} else {
					m = other.With(op, m.Map(Abs).WithNumber(Add, 1))
					each(func(i, j int, x float64) float64 { return plain(at(i, j), math.Abs(x)+1) })
				}
			case choice == 6:
				m, want = m.T(), mat.DenseCopyOf(want.T())
			case choice == 7:
				other, y := d.draw(cols, 1+d.IntN(20))
				var product mat.Dense
				product.Mul(want, y)
				m, want = m.Dot(other), &product
			case choice == 8 && rows < tileRows:
				var product mat.Dense
				product.Mul(want, want.T())
				m, want = m.Dot(m.T()), &product
			case choice == 9:
				norms := mat.NewDense(rows, 1, nil)
				norms.Apply(func(i, _ int, _ float64) float64 { return mat.Norm(want.RowView(i), 2) }, norms)
				m, want = m.RowNorms(), norms
			case choice == 10:
				if math.Abs(m.Sum()-mat.Sum(want)) > 1e-6*(1+mat.Norm(want, 2)) || math.Abs(m.Norm()-mat.Norm(want, 2)) > 1e-6*(1+m.Norm()) {
					t.Fatalf("the sum and norm are %v and %v, want %v and %v", m.Sum(), m.Norm(), mat.Sum(want), mat.Norm(want, 2))
				}
			}
			if size := mat.Norm(want, 2); size > 100 {
				m = m.Map(Abs).WithNumber(Add, 1).Map(Power(0.1))
				each(func(_, _ int, x float64) float64 { return math.Pow(math.Abs(x)+1, 0.1) })
			}
		}
		if !mat.EqualApprox(gonum(m), want, 1e-7) {
			t.Fatalf("got\n%v\nwant\n%v", mat.Formatted(gonum(m)), mat.Formatted(want))
		}
	})
}

func TestSolveAndEigh(t *testing.T) {
	d := drawer{rand.New(rand.NewPCG(1, 2)), map[int]*Tiling{}}
	for _, n := range []int{1, 2, 13, 30} {
		general, _ := d.draw(n, n)
		definite := general.Dot(general.T()).With(Add, Identity(n))
		for _, a := range []Matrix{general, definite, definite.WithNumber(Mul, -1)} {
			b, want := d.draw(n, 7)
			if !mat.EqualApprox(gonum(a.Dot(a.Solve(b))), want, 1e-9) {
				t.Errorf("a system of %d is not solved", n)
			}
		}
		values, vectors := definite.Eigh()
		if !mat.EqualApprox(gonum(vectors.Dot(values.Diagonal()).Dot(vectors.T())), gonum(definite), 1e-9) || values.At(0, 0) > values.At(n-1, 0) {
			t.Errorf("the eigenvalues of %d rows are %v", n, values.Data)
		}
	}
}

func TestRefusals(t *testing.T) {
	wide := Filled(2, 3, 1)
	for want, do := range map[string]func(){
		"2 × 3 and 3 × 2 do not fit":    func() { wide.With(Add, wide.T()) },
		"as many columns as the second": func() { wide.Dot(wide) },
		"square matrix":                 func() { wide.Solve(wide) },
		"singular":                      func() { Filled(2, 2, 1).Solve(wide) },
		"symmetric":                     func() { Of(kernel.View(2, 2, []float64{1, 2, 3, 4})).Eigh() },
		"no element (2, 0)":             func() { wide.At(2, 0) },
		"passes the limit":              func() { Filled(1e5, 1, 1).Dot(Filled(1, 1e5, 1)) },
	} {
		func() {
			defer func() {
				if got, _ := recover().(Error); !strings.Contains(string(got), want) {
					t.Errorf("the error is %q, want %q", got, want)
				}
			}()
			do()
		}()
	}
}

package scripting

import (
	"math"
	"sync"
)

// A wide is a number of about 106 bits: the sum of hi, its nearest float64, and lo (Dekker, "A floating-point
// technique for extending the available precision"). Each product is a math.FMA or is cast, which keeps
// the compiler from fusing it on some machines only.
type wide struct{ hi, lo float64 }

var (
	one  = wide{1, 0}
	ln2  = wide{0x1.62e42fefa39efp-1, math.Ln2 - 0x1.62e42fefa39efp-1}
	ln10 = wide{0x1.26bb1bbb55516p+1, math.Ln10 - 0x1.26bb1bbb55516p+1}
	// halfPi has a third part, since an angle near one of its multiples cancels the first.
	halfPi = [3]float64{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, math.Pi/2 - 0x1.921fb54442d18p+0 - 0x1.1a62633145c07p-54}
)

func widen(x float64) wide { return wide{x, 0} }

// normal needs |hi| ≥ |lo|.
func normal(hi, lo float64) wide {
	sum := hi + lo
	return wide{sum, lo - (sum - hi)}
}

func (a wide) neg() wide { return wide{-a.hi, -a.lo} }

func (a wide) add(b wide) wide {
	sum := a.hi + b.hi
	share := sum - a.hi
	return normal(sum, (a.hi-(sum-share))+(b.hi-share)+(a.lo+b.lo))
}

func (a wide) mul(b wide) wide {
	product := float64(a.hi * b.hi)
	return normal(product, math.FMA(a.hi, b.lo, math.FMA(a.lo, b.hi, math.FMA(a.hi, b.hi, -product))))
}

func (a wide) div(b wide) wide {
	quotient := a.hi / b.hi
	rest := a.add(b.mul(widen(-quotient)))
	return normal(quotient, rest.hi/b.hi)
}

func (a wide) ldexp(k int) wide { return wide{math.Ldexp(a.hi, k), math.Ldexp(a.lo, k)} }

// power takes a whole exponent by repeated squaring.
func (a wide) power(n int) wide {
	result := one
	for ; n > 0; n >>= 1 {
		if n&1 == 1 {
			result = result.mul(a)
		}
		a = a.mul(a)
	}
	return result
}

// inverseFactorials reach far enough for the series of e^x up to ln 2.
var inverseFactorials = sync.OnceValue(func() *[26]wide {
	terms := [26]wide{one}
	for n := 1; n < len(terms); n++ {
		terms[n] = terms[n-1].div(widen(float64(n)))
	}
	return &terms
})

// series sums x^i / (first + i·step)!.
func series(x wide, first, step int) (sum wide) {
	terms := inverseFactorials()
	for i := (len(terms) - 1 - first) / step; i >= 0; i-- {
		sum = sum.mul(x).add(terms[first+i*step])
	}
	return sum
}

const rootBits = 6

// rootsOfTwo holds 2^(j/64).
var rootsOfTwo = sync.OnceValue(func() *[1 << rootBits]wide {
	var roots [1 << rootBits]wide
	for j := range roots {
		roots[j] = series(ln2.mul(widen(float64(j)/(1<<rootBits))), 0, 1)
	}
	return &roots
})

// exp gives e^a as fraction·2^k, to about 75 bits, for |a| below 1000.
func (a wide) exp() (fraction wide, k int) {
	n := math.RoundToEven(a.hi * (math.Log2E * (1 << rootBits)))
	r := a.add(ln2.mul(widen(-n / (1 << rootBits))))
	tail := 0.0 // (e^r − 1 − r − r²/2) / r³, which is too small to need more bits
	for i := 8; i >= 3; i-- {
		tail = math.FMA(tail, r.hi, inverseFactorials()[i].hi)
	}
	small := r.add(r.mul(r).mul(normal(0.5, float64(tail*r.hi))))
	return rootsOfTwo()[int(n)&(1<<rootBits-1)].mul(one.add(small)), int(n) >> rootBits
}

// wideLog corrects a rough logarithm of a finite x above 0 by the series of log(1 + d).
func wideLog(x float64) wide {
	m, e := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, e = 2*m, e-1
	}
	rough := widen(float64(float32(math.Log(m)))) // without the bits that differ between machines
	inverse, k := rough.neg().exp()
	d := inverse.mul(widen(math.Ldexp(m, k))).add(one.neg())
	higher := float64(float64(d.hi*d.hi) * math.FMA(d.hi, 1.0/3, -0.5))
	return rough.add(d.add(widen(higher))).add(ln2.mul(widen(float64(e))))
}

// wideSin gives sin(x + quarters·π/2), for |x| below 2^40.
func wideSin(x float64, quarters int) wide {
	n := math.RoundToEven(x * (2 / math.Pi))
	r := widen(x)
	for _, part := range halfPi {
		r = r.add(widen(part).mul(widen(-n)))
	}
	quarters += int(n)
	sine := series(r.mul(r).neg(), 1-quarters&1, 2)
	if quarters&1 == 0 {
		sine = sine.mul(r)
	}
	if quarters&2 != 0 {
		return sine.neg()
	}
	return sine
}

package scripting

import (
	"math"
	"math/big"

	"github.com/dop251/goja"
)

// Go's math.Exp gives other last bits on a CPU without FMA. So that a hook's results do not depend on the
// machine, the functions of Math that rest on it are replaced by ones that rest on math.Expm1, which is plain Go.

func (r *Runtime) steadyMath() {
	object := r.vm.Get("Math").ToObject(r.vm)
	for name, f := range map[string]func(float64) float64{"exp": exp, "tanh": tanh, "sinh": sinh, "cosh": cosh} {
		object.Set(name, func(call goja.FunctionCall) goja.Value { return r.vm.ToValue(f(call.Argument(0).ToFloat())) })
	}
	plain, _ := goja.AssertFunction(object.Get("pow"))
	object.Set("pow", func(call goja.FunctionCall) goja.Value {
		base, power := call.Argument(0), call.Argument(1)
		if goja.IsBigInt(base) && goja.IsBigInt(power) { // the bundler writes ** as Math.pow
			return r.vm.ToValue(r.bigPow(base.Export().(*big.Int), power.Export().(*big.Int)))
		}
		x, y := base.ToFloat(), power.ToFloat()
		if whole, fraction := math.Modf(y); x > 0 && x <= math.MaxFloat64 && math.Abs(fraction) > 0 && math.Abs(y) != 0.5 {
			return r.vm.ToValue(math.Pow(x, whole) * exp(fraction*math.Log(x)))
		}
		value, _ := plain(goja.Undefined(), r.vm.ToValue(x), r.vm.ToValue(y)) // it cannot throw on numbers
		return value
	})
}

func (r *Runtime) bigPow(base, power *big.Int) *big.Int {
	const mostBits = 1 << 24
	if power.Sign() < 0 || power.BitLen() > 24 || int64(base.BitLen())*power.Int64() > mostBits {
		panic(r.vm.NewTypeError("the power of a BigInt must be 0 or more, and give at most %d bits", mostBits))
	}
	return new(big.Int).Exp(base, power, nil)
}

func exp(x float64) float64 {
	// The first 32 bits of ln 2, whose multiples are exact, and the rest.
	const ln2High = 0xb17217f7p-32
	const ln2Low = math.Ln2 - ln2High
	if !(math.Abs(x) < 800) {
		return math.Exp(x) // 0, infinity or NaN
	}
	k := math.Round(x * math.Log2E)
	return math.Ldexp(1+math.Expm1(x-k*ln2High-float64(k*ln2Low)), int(k))
}

func tanh(x float64) float64 {
	e := math.Expm1(-2 * math.Abs(x))
	return math.Copysign(-e/(e+2), x)
}

func sinh(x float64) float64 { return (math.Expm1(x) - math.Expm1(-x)) / 2 }
func cosh(x float64) float64 { return (exp(x) + exp(-x)) / 2 }

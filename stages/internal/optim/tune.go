package optim

var Tune map[string]float64

func tune(name string, v float64) float64 {
	if x, ok := Tune[name]; ok {
		return x
	}
	return v
}

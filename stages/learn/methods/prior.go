package methods

import (
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// An adaptivePrior is a Gaussian prior's precision for each weight, which Controls.Shrink multiplies.
type adaptivePrior[T kernel.Float] []T

// fit sets it for each input's weights, in inverse proportion to their mean square (and their layer's).
// The prior thus leaves alone what the data has made large, and silences useless inputs. Biases stay free.
func (p adaptivePrior[T]) fit(net mlp.Network, weights []T) {
	for i, l := range net {
		links, part := mlp.Part(net, weights, i), mlp.Part(net, p, i).RowRange(0, l.Inputs)
		var all T
		for input := range l.Inputs {
			part.Row(input)[0] = kernel.Dot(links.Row(input), links.Row(input))
			all += part.Row(input)[0]
		}
		for input := range l.Inputs {
			row := part.Row(input)
			value := 1 / ((T(0.7*row[0])+T(0.3*all/T(l.Inputs)))/T(l.Units) + 0.2/T(l.Inputs))
			for unit := range row {
				row[unit] = value
			}
		}
	}
}

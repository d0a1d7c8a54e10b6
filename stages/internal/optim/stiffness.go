package optim

import (
	"github.com/ngpipe/ngpipe/stages/kernel"
	"github.com/ngpipe/ngpipe/stages/mlp"
)

// A stiffness says how hard the adaptive prior pulls each weight towards 0, for each unit of Controls.Shrink.
type stiffness[T kernel.Float] []T

// weigh sets it for each input's weights, in inverse proportion to their mean square (and their layer's).
// The prior thus leaves alone what the data has made large, and silences useless inputs. Biases stay free.
func (s stiffness[T]) weigh(net mlp.Network, weights []T) {
	for i, l := range net {
		links, part := mlp.Part(net, weights, i), mlp.Part(net, s, i).RowRange(0, l.Inputs)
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

package export

import (
	"encoding/binary"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is a protocol buffer. The field numbers in this file are those of onnx.proto.
type message []byte

func (m message) number(field protowire.Number, n int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

func (m message) part(field protowire.Number, content message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), content)
}

func (m message) text(field protowire.Number, texts ...string) message {
	for _, text := range texts {
		m = m.part(field, message(text))
	}
	return m
}

// An elementType is a TensorProto.DataType.
type elementType int

const (
	float32s elementType = 1
	int64s   elementType = 7
	texts    elementType = 8
	float64s elementType = 11
)

const mlDomain = "ai.onnx.ml"

// A graph is a GraphProto under construction. A tensor is known by its name.
type graph struct {
	body    message
	tensors int
	// overflow says that a constant lies outside the range of float32.
	overflow bool
}

func (g *graph) fresh(hint string) string {
	g.tensors++
	return fmt.Sprint(hint, "_", g.tensors)
}

// An attribute is an AttributeProto.
type attribute message

func newAttribute(name string, sort int) message { return message{}.text(1, name).number(20, sort) }

func intAttribute(name string, n int) attribute { return attribute(newAttribute(name, 2).number(3, n)) }

func textsAttribute(name string, list []string) attribute {
	return attribute(newAttribute(name, 8).text(9, list...))
}

// indexesAttribute lists 0 to count-1.
func indexesAttribute(name string, count int) attribute {
	m := newAttribute(name, 7)
	for i := range count {
		m = m.number(8, i)
	}
	return attribute(m)
}

// node adds an operator with one output, and returns that.
func (g *graph) node(domain, operator, output string, inputs []string, attributes ...attribute) string {
	node := message{}.text(1, inputs...).text(2, output).text(3, output).text(4, operator).text(7, domain)
	for _, a := range attributes {
		node = node.part(5, message(a))
	}
	g.body = g.body.part(1, node)
	return output
}

func (g *graph) op(operator string, inputs ...string) string {
	return g.node("", operator, g.fresh(operator), inputs)
}

// across is op along the second axis.
func (g *graph) across(operator string, inputs ...string) string {
	return g.node("", operator, g.fresh(operator), inputs, intAttribute("axis", 1))
}

// lookUp maps texts to numbers, or the reverse.
func (g *graph) lookUp(input string, attributes ...attribute) string {
	return g.node(mlDomain, "LabelEncoder", g.fresh("LabelEncoder"), []string{input}, attributes...)
}

func (g *graph) initializer(element elementType, raw []byte, shape []int) string {
	name, tensor := g.fresh("constant"), message{}
	for _, size := range shape {
		tensor = tensor.number(1, size)
	}
	g.body = g.body.part(5, tensor.number(2, int(element)).text(8, name).part(9, raw))
	return name
}

// constant adds a tensor, which without a shape is a vector.
func (g *graph) constant(values []float64, shape ...int) string {
	raw := make([]byte, 0, 4*len(values))
	for _, x := range values {
		g.overflow = g.overflow || math.Abs(x) > math.MaxFloat32
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(x)))
	}
	if shape == nil {
		shape = []int{len(values)}
	}
	return g.initializer(float32s, raw, shape)
}

// vector is a constant of either precision.
func (g *graph) vector(element elementType, values []float64) string {
	if element == float32s {
		return g.constant(values)
	}
	raw, _ := binary.Append(nil, binary.LittleEndian, values) // their size is fixed
	return g.initializer(float64s, raw, []int{len(values)})
}

func (g *graph) cast(tensor string, from, to elementType) string {
	if from == to {
		return tensor
	}
	return g.node("", "Cast", g.fresh("Cast"), []string{tensor}, intAttribute("to", int(to)))
}

func (g *graph) scalar(x float64) string { return g.constant([]float64{x}) }

// column takes one column of a matrix: as a vector, or with the shape 1 as a matrix.
func (g *graph) column(matrix string, index int, shape ...int) string {
	return g.across("Gather", matrix, g.initializer(int64s, binary.LittleEndian.AppendUint64(nil, uint64(index)), shape))
}

// valueInfo describes a tensor with any number of rows, and with columns unless that is 0.
func valueInfo(name string, element elementType, columns int) message {
	shape := message{}.part(1, message{}.text(2, "rows"))
	if columns > 0 {
		shape = shape.part(1, message{}.number(1, columns))
	}
	return message{}.text(1, name).part(2, message{}.part(1, message{}.number(1, int(element)).part(2, shape)))
}

func (g *graph) input(name string, element elementType, columns int) string {
	g.body = g.body.part(11, valueInfo(name, element, columns))
	return name
}

func (g *graph) output(name, tensor string, element elementType, columns int) {
	g.node("", "Identity", name, []string{tensor})
	g.body = g.body.part(12, valueInfo(name, element, columns))
}

// model wraps the graph in a ModelProto of IR version 7, with operator sets 13 and 2, and with keys and values in turn as metadata.
func (g *graph) model(metadata ...string) message {
	m := message{}.number(1, 7).text(2, "ngpipe").number(5, version).part(7, g.body.text(2, "ngpipe model"))
	m = m.part(8, message{}.text(1, "").number(2, 13)).part(8, message{}.text(1, mlDomain).number(2, 2))
	for i := 0; i < len(metadata); i += 2 {
		m = m.part(14, message{}.text(1, metadata[i]).text(2, metadata[i+1]))
	}
	return m
}

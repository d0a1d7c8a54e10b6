// Package onnx builds the graphs of ONNX files.
package onnx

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

// An Element is a TensorProto.DataType.
type Element int

// The types of element.
const (
	Float32 Element = 1
	Int64   Element = 7
	Text    Element = 8
	Bool    Element = 9
	Float64 Element = 11
)

const mlDomain = "ai.onnx.ml"

// A Graph is a GraphProto under construction. A tensor is known by its name.
type Graph struct {
	body    message
	tensors int
	// Overflow says that a constant lies outside the range of float32.
	Overflow bool
}

func (g *Graph) fresh(hint string) string {
	g.tensors++
	return fmt.Sprint(hint, "_", g.tensors)
}

// An Attribute is an AttributeProto.
type Attribute message

func newAttribute(name string, sort int) message { return message{}.text(1, name).number(20, sort) }

// Int is an attribute that holds a whole number.
func Int(name string, n int) Attribute { return Attribute(newAttribute(name, 2).number(3, n)) }

// Texts is an attribute that holds a list of texts.
func Texts(name string, list []string) Attribute {
	return Attribute(newAttribute(name, 8).text(9, list...))
}

// Ints is an attribute that holds a list of whole numbers.
func Ints(name string, list ...int) Attribute {
	m := newAttribute(name, 7)
	for _, n := range list {
		m = m.number(8, n)
	}
	return Attribute(m)
}

// Indexes lists 0 to count-1.
func Indexes(name string, count int) Attribute {
	list := make([]int, count)
	for i := range list {
		list[i] = i
	}
	return Ints(name, list...)
}

// node adds an operator with one output, and returns that.
func (g *Graph) node(domain, operator, output string, inputs []string, attributes ...Attribute) string {
	node := message{}.text(1, inputs...).text(2, output).text(3, output).text(4, operator).text(7, domain)
	for _, a := range attributes {
		node = node.part(5, message(a))
	}
	g.body = g.body.part(1, node)
	return output
}

// With adds an operator that has attributes, and returns its output.
func (g *Graph) With(operator string, inputs []string, attributes ...Attribute) string {
	return g.node("", operator, g.fresh(operator), inputs, attributes...)
}

// Op adds an operator, and returns its output.
func (g *Graph) Op(operator string, inputs ...string) string { return g.With(operator, inputs) }

// Across is Op along the second axis.
func (g *Graph) Across(operator string, inputs ...string) string {
	return g.With(operator, inputs, Int("axis", 1))
}

// LookUp maps texts to numbers, or the reverse.
func (g *Graph) LookUp(input string, attributes ...Attribute) string {
	return g.node(mlDomain, "LabelEncoder", g.fresh("LabelEncoder"), []string{input}, attributes...)
}

func (g *Graph) initializer(element Element, raw []byte, shape []int) string {
	name, tensor := g.fresh("constant"), message{}
	for _, size := range shape {
		tensor = tensor.number(1, size)
	}
	g.body = g.body.part(5, tensor.number(2, int(element)).text(8, name).part(9, raw))
	return name
}

// Constant adds a tensor, which without a shape is a vector.
func (g *Graph) Constant(values []float64, shape ...int) string {
	raw := make([]byte, 0, 4*len(values))
	for _, x := range values {
		g.Overflow = g.Overflow || math.Abs(x) > math.MaxFloat32
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(x)))
	}
	if shape == nil {
		shape = []int{len(values)}
	}
	return g.initializer(Float32, raw, shape)
}

// Vector is a constant of either precision.
func (g *Graph) Vector(element Element, values []float64) string {
	if element == Float32 {
		return g.Constant(values)
	}
	raw, _ := binary.Append(nil, binary.LittleEndian, values) // their size is fixed
	return g.initializer(Float64, raw, []int{len(values)})
}

// Cast converts a tensor, unless it has that type already.
func (g *Graph) Cast(tensor string, from, to Element) string {
	if from == to {
		return tensor
	}
	return g.With("Cast", []string{tensor}, Int("to", int(to)))
}

// Scalar is a constant of one number.
func (g *Graph) Scalar(x float64) string { return g.Constant([]float64{x}) }

// Integers adds a tensor of whole numbers, which without a shape is a vector.
func (g *Graph) Integers(values []int, shape ...int) string {
	raw := make([]byte, 0, 8*len(values))
	for _, n := range values {
		raw = binary.LittleEndian.AppendUint64(raw, uint64(n))
	}
	if shape == nil {
		shape = []int{len(values)}
	}
	return g.initializer(Int64, raw, shape)
}

// Columns takes some columns of a matrix.
func (g *Graph) Columns(matrix string, indexes ...int) string {
	return g.Across("Gather", matrix, g.Integers(indexes))
}

// Sum adds a tensor up along one axis, which stays with the length 1 if keep is set.
func (g *Graph) Sum(tensor string, axis int, keep bool) string {
	kept := 0
	if keep {
		kept = 1
	}
	return g.With("ReduceSum", []string{tensor, g.Integers([]int{axis})}, Int("keepdims", kept))
}

// Clamp keeps a tensor within two numbers.
func (g *Graph) Clamp(tensor string, low, high float64) string {
	return g.Op("Min", g.Op("Max", tensor, g.Scalar(low)), g.Scalar(high))
}

// valueInfo describes a tensor with any number of rows, and with columns unless that is 0.
func valueInfo(name string, element Element, columns int) message {
	shape := message{}.part(1, message{}.text(2, "rows"))
	if columns > 0 {
		shape = shape.part(1, message{}.number(1, columns))
	}
	return message{}.text(1, name).part(2, message{}.part(1, message{}.number(1, int(element)).part(2, shape)))
}

// Input declares an input of the graph.
func (g *Graph) Input(name string, element Element, columns int) string {
	g.body = g.body.part(11, valueInfo(name, element, columns))
	return name
}

// Output declares a tensor as an output of the graph.
func (g *Graph) Output(name, tensor string, element Element, columns int) {
	g.node("", "Identity", name, []string{tensor})
	g.body = g.body.part(12, valueInfo(name, element, columns))
}

// Model wraps the graph in a ModelProto of IR version 7, with operator sets 13 and 2, and with keys and values in turn as metadata.
func (g *Graph) Model(version int, metadata ...string) []byte {
	m := message{}.number(1, 7).text(2, "ngpipe").number(5, version).part(7, g.body.text(2, "ngpipe model"))
	m = m.part(8, message{}.text(1, "").number(2, 13)).part(8, message{}.text(1, mlDomain).number(2, 2))
	for i := 0; i < len(metadata); i += 2 {
		m = m.part(14, message{}.text(1, metadata[i]).text(2, metadata[i+1]))
	}
	return m
}

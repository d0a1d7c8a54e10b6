package model_test

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

// handMade has the features (x-10)/2 and tint=red, one tanh unit, and the classes in an unsorted order.
const handMade = `{"format": "ngpipe model", "version": 1,
 "inputs": [{"name": "x", "type": "number", "center": 10, "spread": 2, "fill": 11},
            {"name": "tint", "type": "binary", "categories": ["NA", "red"], "shares": [0.75, 0.25]}],
 "targets": [{"name": "y", "type": "one_hot", "categories": ["up", "=down"], "shares": [0.5, 0.5]}],
 "source": {"missing": ["-999"]},
 "layers": [{"activation": "tanh", "weights": [[1, -2]], "bias": [0.5]}, {"activation": "softmax", "weights": [[3], [0]]}]}`

func chanceOfUp(x, red float64) float64 { return 1 / (1 + math.Exp(-3*math.Tanh((x-10)/2-2*red+0.5))) }

func mustRead(t *testing.T, text string) *model.Model {
	t.Helper()
	m, err := model.ReadJSON(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func Example() {
	m, err := model.ReadJSON(strings.NewReader(handMade)) // or model.Load("model.json")
	if err != nil {
		panic(err)
	}
	p, err := m.Predict([]data.Column{data.Categories("tint", []string{"red"}), data.Numbers("x", []float64{16})})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s %.3f\n", p.Targets[0].Text(0), p.Probabilities[0].Numbers[0])
	// Output: up 0.938
}

func TestPredictionFollowsTheFormulaOnAnyCores(t *testing.T) {
	xs, tints := make([]float64, 70_001), make([]string, 70_001)
	for row := range xs {
		xs[row], tints[row] = float64(row%23), []string{"NA", "red", "new"}[row%3]
	}
	columns := []data.Column{data.Categories("tint", tints), data.Numbers("x", xs)}
	predictor := mustRead(t, handMade).Predictor()
	one, err := predictor.Predict(columns, 1)
	if several, _ := predictor.Predict(columns, 3); err != nil || !reflect.DeepEqual(one, several) {
		t.Fatal("the cores changed the prediction", err)
	}
	for row, x := range xs {
		want := chanceOfUp(x, []float64{0, 1, 0.25}[row%3])
		if got := one.Probabilities[0].Numbers[row]; math.Abs(got-want) > 1e-14 || (one.Targets[0].Text(row) == "up") != (want >= 0.5) {
			t.Fatalf("row %d gave %s with %v, not %v", row, one.Targets[0].Text(row), got, want)
		}
	}
}

func TestModelSurvivesBothForms(t *testing.T) {
	m := mustRead(t, handMade)
	m.Network()[0].Weights[0] = math.Pi / 3
	var text, raw bytes.Buffer
	m.WriteJSON(&text)
	m.WriteTo(&raw)
	back, err := model.Unmarshal(raw.Bytes())
	if err != nil || !reflect.DeepEqual(back, m) || !reflect.DeepEqual(mustRead(t, "\ufeff"+text.String()), m) {
		t.Errorf("%v\n%s", err, &text)
	}
}

func TestDamagedModelsAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{`"version": 1`, `"version": 3`, "version 3"},
		{`"ngpipe model"`, `"other"`, `lacks the "format"`},
		{`[0]]}]}`, ``, "not a whole model"},
		{`[[1, -2]]`, `[[1]]`, "layer 1 needs units of 2 weights"},
		{`"bias": [0.5]`, `"bias": []`, "0 biases"},
		{`[[3], [0]]`, `[[3]]`, "the targets need 2"},
		{`"tanh"`, `"sine"`, `"sine"`},
		{`[0.75, 0.25]`, `[1]`, `column "tint"`},
		{`"name": "tint"`, `"name": "x"`, "two columns"},
		{`"layers"`, `"other"`, "needs one of"},
	} {
		if _, err := model.ReadJSON(strings.NewReader(strings.Replace(handMade, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: %v", c[1], err)
		}
	}
}

func predictTable(t *testing.T, modelText, table string, keep ...string) (columns []data.Column, report string) {
	t.Helper()
	var out bytes.Buffer
	notes, err := mustRead(t, modelText).PredictTable(t.Context(), &out, strings.NewReader(table), sheet.Options{Name: "new.csv"}, keep)
	if err != nil {
		return nil, err.Error()
	}
	if columns, err = sheet.Read(&out, "out.csv"); err != nil {
		t.Fatal(err)
	}
	return columns, strings.Join(notes, "\n")
}

func TestTablesAreBoundByNameAndReadAsInTraining(t *testing.T) {
	columns, notes := predictTable(t, handMade, "y;Tint;other;x\nup;red;?;12,5\nup;NA;b;-999\n@a;blue;c;-8\n", "y")
	if got := fmt.Sprint(data.Names(columns)); got != "[y_given y p_up p_=down]" || columns[0].Text(2) != "'@a" {
		t.Fatal(got, notes)
	}
	for row, want := range []float64{chanceOfUp(12.5, 1), chanceOfUp(11, 0), chanceOfUp(-8, 0.25)} {
		if got := columns[2].Numbers[row]; math.Abs(got-want) > 1e-14 {
			t.Errorf("row %d gave %v, not %v", row, got, want)
		}
	}
	for _, want := range []string{`"x" has no value in 1 row`, `such as "blue", stands in 1 row`, `"x" lies over 5 standard deviations`, `took column "Tint" as "tint"`} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %s:\n%s", want, notes)
		}
	}
}

func TestALongTableKeepsItsRowsInOrder(t *testing.T) {
	const classes, rows = 100, 3000 // more outputs than a worker holds at once
	labels, table := make([]string, classes), []string{"x"}
	layer := model.Layer{Inputs: 1, Units: classes, Activation: model.Linear}
	for class := range labels {
		// The largest of 2cx - c² is at c = x.
		labels[class], layer.Weights, layer.Bias = fmt.Sprint(class), append(layer.Weights, float64(2*class)), append(layer.Bias, float64(-class*class))
	}
	for row := range rows {
		table = append(table, labels[row*7%classes])
	}
	var text bytes.Buffer
	(&model.Model{Body: model.Network{layer}, Encoding: data.Encoding{
		Inputs:  data.Fields{{Name: "x", Type: data.Number, Spread: 1}},
		Targets: data.Fields{{Name: "y", Type: data.OneHot, Categories: labels, Shares: make([]float64, classes)}},
	}}).WriteJSON(&text)
	columns, report := predictTable(t, text.String(), strings.Join(table, "\n"), "x")
	if columns == nil || columns[0].Len() != rows || !slices.Equal(columns[0].Numbers, columns[1].Numbers) {
		t.Error("the kept and the predicted column differ", report)
	}
}

func TestTablesThatDoNotFit(t *testing.T) {
	unnamed := strings.NewReplacer(`"x"`, `"column2"`, `"tint"`, `"column3"`, `"y"`, `"column1"`, `"missing"`, `"unnamed_columns": 3, "missing"`).Replace(handMade)
	steep := strings.NewReplacer(`"tanh"`, `"linear"`, `"spread": 2`, `"spread": 1e-9`).Replace(handMade)
	for _, c := range [][3]string{
		{handMade, "x,y\n1,up\n", `it lacks the column "tint"`},
		{handMade, "1,red\n2,red\n", "needs a header"},
		{handMade, "x,tint\n1,red\nlow,red\n", `line 3, column 1 ("x"): "low" is not a number`},
		{steep, "x,tint\n1,red\n\n1e308,red\n", "line 4: its values are so large"},
		{unnamed, "up,1,red,5\n", "the 3 cells of the training file, or the 2 without"},
		{unnamed, "1,2,\n", "no empty cell at the end"},
	} {
		if _, got := predictTable(t, c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%q gave %s", c[1], got)
		}
	}
	for _, table := range []string{"up,16,red\n", "16,red\n", "column3,column2\nred,16\n"} {
		if columns, report := predictTable(t, unnamed, table); columns == nil || math.Abs(columns[1].Numbers[0]-chanceOfUp(16, 1)) > 1e-14 {
			t.Errorf("%q gave %v %s", table, columns, report)
		}
	}
}

func TestErrorIsWeightedAndSafeAtAnyScale(t *testing.T) {
	for _, unit := range []float64{1, 1e200, 1e-200} {
		d, _ := data.New([]data.Column{data.Numbers("x", []float64{unit, 2 * unit}), data.Numbers("y", []float64{4 * unit, 3 * unit})}, "y")
		d.Scale, d.Train.Weights = false, []float64{1, 3}
		identity := model.Model{Encoding: data.Learn(d), Body: model.Network{{Inputs: 1, Units: 1, Activation: model.Linear, Weights: []float64{1}}}}
		if got, err := identity.Error(d.Train, 1); err != nil || math.Abs(got/unit-math.Sqrt((9+3*1)/4.0)) > 1e-14 {
			t.Errorf("in units of %g: %v, %v", unit, got, err)
		}
	}
}

package export

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/prepare"
)

var rawRows = []data.Column{
	data.Numbers("x", []float64{0, 1, -1, 2.5, -2.5, 0.1, 0.7, math.NaN()}),
	data.Numbers("z", []float64{0, math.NaN(), 2, -0.5, 3, 0.1, -4, 1}),
	data.Categories("site", []string{"a", "b", "", "a", "new", "b", "a", "b"}),
	data.Categories("ok", []string{"True", "False", "True", "", "True", "False", "True", "True"}),
}

// modelOf answers with the exponential of a weighted sum of the features of one derived column.
func modelOf(formula string, categories ...string) *model.Model {
	field := data.Field{Name: "new", Type: data.Number, Spread: 4, Fill: -0.3}
	if categories != nil {
		field = data.Field{Name: "new", Type: data.OneHot, Categories: categories, Shares: []float64{0.5, 0.3, 0.2}}
	}
	return &model.Model{
		Body: model.Network{{Inputs: field.Width(), Units: 1, Activation: model.Linear, Weights: []float64{1, 2, -1}[:field.Width()]}},
		Encoding: data.Encoding{
			Inputs: data.Fields{field}, Targets: data.Fields{{Name: "y", Type: data.Number, Spread: 1, Log: true}},
			Source: data.Source{Preparation: data.Preparation{
				Reads: []data.RawColumn{{Name: "x"}, {Name: "z"}, {Name: "site", Text: true}, {Name: "ok", Text: true, Labels: []string{"False", "True"}}},
				Steps: []data.Step{{Name: "twice", Formula: "2 * x"}, prepare.Log("twice"), {Name: "new", Formula: formula}},
			}},
		},
	}
}

func TestONNXRuntimeAgreesOnDerivedColumns(t *testing.T) {
	formulas := []string{"-x", "+x", "!x", "isNaN(x)", "x == 0.1", "row['log(twice)']", "site == 'a' ? x : z", "'' != site", "ok * 2", "Math.floor(x * 10)"}
	for sign := range strings.FieldsSeq("+ - * / % ** < <= > >= == != && ||") {
		formulas = append(formulas, "x "+sign+" z")
	}
	for name := range strings.FieldsSeq("abs sign floor ceil trunc round sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan tanh") {
		formulas = append(formulas, "Math."+name+"(x)")
	}
	for name := range strings.FieldsSeq("atan2 pow hypot min max") {
		formulas = append(formulas, "Math."+name+"(x, z)")
	}
	models := []*model.Model{modelOf("x > 0 ? 'up' : x < 0 ? site : ''", "up", "a", ""), modelOf("Math.sign(z) + 1", "0", "2", "")}
	for _, formula := range formulas {
		// A remainder makes the graph compute in float64.
		models = append(models, modelOf(formula), modelOf("("+formula+") % 1000"))
	}
	results := runInONNXRuntime(t, ONNX, models, prepare.NewRows(rawRows).Columns)
	worst := 0.0
	for i, m := range models {
		want, err := m.Predict(rawRows)
		if err != nil {
			t.Fatal(err)
		}
		for row, y := range want.Targets[0].Numbers {
			difference := math.Abs(results[i].Prediction[row]/y - 1)
			if worst = max(worst, difference); !(difference < 2e-5) {
				t.Errorf("%s gives %v in row %d, not %v", m.Encoding.Source.Preparation.Steps[2].Formula, results[i].Prediction[row], row, y)
			}
		}
	}
	t.Logf("%d models differ by at most %.1e", len(models), worst)
}

func TestONNXRuntimeAgreesOnSpellings(t *testing.T) {
	written := strings.Split("volvo,VOLVO,Volvo ,Wheel Loader,wheel loader,Mcd,ÉCO,1.0,7,7.0,2.5,TRUE,ab,AB,Ab,Liebherr,1.5,", ",")
	columns := []data.Column{data.Categories("site", written)}
	models := []*model.Model{
		modelOf("site", "Volvo", "Wheel loader", "McD"), modelOf("site", "1", "007", "2.50"),
		modelOf("site", "éco", "True", ""), modelOf("site", "ab", "AB", "1.0"), modelOf("site == 'Volvo'"),
	}
	results := runInONNXRuntime(t, ONNX, models, prepare.NewRows(columns).Columns)
	for i, m := range models {
		want, err := m.Predict(columns)
		if err != nil {
			t.Fatal(err)
		}
		for row, y := range want.Targets[0].Numbers {
			if got := results[i].Prediction[row]; !(math.Abs(got/y-1) < 2e-5) {
				t.Errorf("model %d gives %v for %q, not %v", i, got, written[row], y)
			}
		}
	}
}

func TestONNXListsCategoriesAndTheirSpellings(t *testing.T) {
	m := modelOf("x", "Volvo", "1", "JCB")
	m.Encoding.Source = data.Source{}
	var graph strings.Builder
	if err := ONNX(&graph, m); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`{"new":["Volvo","1","JCB"]}`, "volvo", "VOLVO", "Jcb", "1.0"} {
		if !strings.Contains(graph.String(), want) {
			t.Errorf("the graph lacks %s", want)
		}
	}
}

func TestONNXRefusesWhatItCannotCompute(t *testing.T) {
	if err := ONNX(io.Discard, modelOf("site < 'b'")); err == nil || !strings.Contains(err.Error(), `cannot compute "new"`) {
		t.Error(err)
	}
}

package dataset

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
)

// rowsOf makes a table whose rows come from a function of their number, from 0.
func rowsOf(header string, count int, row func(i int) string) string {
	lines := []string{header}
	for i := range count {
		lines = append(lines, row(i))
	}
	return strings.Join(lines, "\n") + "\n"
}

// datasetOf reads a table whose target is y, with any other keys set.
func datasetOf(text string, set func(*csv)) (*table, *data.Dataset, data.Split, error) {
	k := newCSV().(*csv)
	k.Target = columns{{name: "y"}}
	if set != nil {
		set(k)
	}
	t, err := k.load(context.Background(), []file{{"t.csv", func() (io.ReadCloser, int64, error) { return io.NopCloser(strings.NewReader(text)), 0, nil }}}, 1)
	if err != nil {
		return nil, nil, data.Split{}, err
	}
	d, split, err := t.dataset()
	return t, d, split, err
}

func TestColumnsThatCannotBeInputsAreLeftOut(t *testing.T) {
	text := rowsOf(",name,day,Id,empty,t,x,y", 30, func(i int) string {
		return fmt.Sprintf("%d,P%d,1/%d/2024,%d,,%d,%d.5,%d", i, i, i%3+1, 900-i, i, i%7, i%2)
	})
	for want, set := range map[string]func(*csv){
		"[t x]":      nil,
		"[name t x]": func(k *csv) { k.Categorical = columns{{number: 2}} },
		"[Id x]":     func(k *csv) { k.Features = columns{{name: "x"}, {name: "ID"}} },
		"[x]":        func(k *csv) { k.Ignore = columns{{name: "t"}} },
	} {
		_, d, _, err := datasetOf(text, set)
		if err != nil || fmt.Sprint(data.Names(d.Train.Inputs)) != want {
			t.Errorf("got %v, %v; want %s", d, err, want)
		}
	}
}

func TestAColumnOfVeryManyTextsIsLeftOut(t *testing.T) {
	text := rowsOf("name,x,y", 50_000, func(i int) string { return fmt.Sprintf("user-%d,1,%s", i, []string{"2", ""}[i%2]) })
	table, d, _, err := datasetOf(text, nil)
	if err != nil || d.Train.Len() != 25_000 || len(d.Train.Inputs) != 1 || table.fields[0].remark != "has over 10000 different texts" {
		t.Fatal(err)
	}
	if _, _, _, err := datasetOf(text, func(k *csv) { k.Target = columns{{name: "name"}} }); err == nil || !strings.Contains(err.Error(), "limit of 10000") {
		t.Error(err)
	}
}

func TestDoubtfulTablesAreRefused(t *testing.T) {
	plain := "x,z,y\n1,a,u\n2,b,v\n3,a,u\n"
	for _, c := range []struct {
		text string
		set  func(*csv)
		want string
	}{
		{rowsOf("x,y", 400, func(i int) string { return strings.Replace(fmt.Sprintf("%d.25,1", i), "300.25", "n.d.", 1) }), nil, `line 302, column 1 ("x"): "n.d." is not a number`},
		{rowsOf("x,y", 400, func(i int) string { return []string{"not measured,1", "not measured,2", fmt.Sprint(i, ",1")}[i%3] }), nil, `set missing = ["not measured"]`},
		{rowsOf("x,y", 900, func(i int) string { return fmt.Sprintf("%d,town%d", i, i%300) }), nil, `300 different texts in 900 rows`},
		{rowsOf("x,y", 30, func(i int) string { return fmt.Sprintf("1,name%d", i) }), nil, `set categorical = ["y"]`},
		{rowsOf("x,y", 10_001, func(i int) string { return fmt.Sprintf("%d,1", i) }), func(k *csv) { k.Categorical = columns{{name: "x"}} }, "limit of 10000 categories"},
		{rowsOf("x,y", 30, func(i int) string { return fmt.Sprintf("P%d,1", i) }), nil, `no column to predict from; "x" has 30 different texts`},
		{plain + "4,A,v\n", nil, `line 5, column 2 ("z"): "A" is another spelling of "a" on line 2`},
		{"x,y\n1,u\n2,u\n", nil, `the target is "u" in every row`},
		{"x,y\n1,\n2,NA\n", nil, "no row has a value"},
		{"x,y\n", nil, "no rows"},
		{"x,weight\n1,2\n", func(k *csv) { k.Target = columns{{name: "wieght"}} }, `no column "wieght" for target; the table (separated by commas) has the columns "x", "weight"; did you mean "weight"?`},
		{plain, func(k *csv) { k.Target = columns{{number: 4}} }, "columns 1 to 3"},
		{plain, func(k *csv) { k.Target = columns{{number: 1}, {number: 3}} }, "several targets must all be numbers"},
		{plain, func(k *csv) { k.Ignore = columns{{name: "y"}} }, "the target cannot also be in ignore"},
		{plain + "4,,u\n", func(k *csv) { k.Group = &column{name: "z"} }, "no value in 1 row"},
		{"t,x,y\n01/02/2024,1,2\n03/02/2024,2,3\n", func(k *csv) { k.Time = &column{name: "t"} }, `line 2, column 1 ("t"): "01/02/2024" can be read in two ways`},
		{"t,x,y\n2024-01-02,1,2\nsoon,2,3\n", func(k *csv) { k.Time = &column{name: "t"} }, `line 3, column 1 ("t"): "soon" is not a date`},
	} {
		if _, _, _, err := datasetOf(c.text, c.set); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q gave %v\nwhich lacks %s", c.text, err, c.want)
		}
	}
}

func TestProgramsSpellingsOfOneLabelMerge(t *testing.T) {
	_, d, _, err := datasetOf("x,y\nTRUE,1.0\ntrue,1\nFalse,02\n", func(k *csv) { k.Categorical = columns{{name: "all"}} })
	if err != nil || fmt.Sprint(d.Train.Inputs[0].Labels, d.Train.Targets[0].Labels) != "[False TRUE] [1 02]" {
		t.Fatal(d, err)
	}
}

func TestTimesInEachSpelling(t *testing.T) {
	for _, dates := range []string{
		"10 9.5 -3",
		"2024-02-01 2024-01-15 2023-12-31",
		"01.02.2024 15.01.2024 31.12.2023",
		"1/2/2024 15/1/2024 2/12/2023",
		"2/1/2024 1/15/2024 12/2/2023",
		"1-Feb-24 15-Jan-24 31-Dec-23",
		"2024-01-01T09:00:00-05:00 2024-01-01T12:00:00.5Z 2024-01-01T13:00:00+0530",
	} {
		latestFirst := strings.Fields(dates)
		_, d, split, err := datasetOf(rowsOf("t,x,y", 3, func(i int) string { return latestFirst[i] + ",1,2" }), func(k *csv) { k.Time = &column{number: 1} })
		if err != nil || !(split.Times[0] > split.Times[1] && split.Times[1] > split.Times[2]) || len(d.Train.Inputs) != 1 {
			t.Errorf("%s gave %v, %v", dates, split.Times, err)
		}
	}
}

// writer gives a file, as a command would.
type writer struct{}

func (writer) Run(_ context.Context, _ *pipeline.Node, out *pipeline.Output) error {
	out.File("made/t.csv", func(w io.Writer) error {
		_, err := io.WriteString(w, "x,y\n1,2\n3,4\n")
		return err
	})
	return nil
}

func project(t *testing.T) *pipelinetest.Project {
	return pipelinetest.New(t, append(Kinds(),
		pipeline.Kind{Name: "writer", Version: 1, New: func() pipeline.Stage { return &writer{} }, Gives: []pipeline.Group{pipeline.Files}})...)
}

func get(t *testing.T, results ...*pipeline.Result) *data.Dataset {
	t.Helper()
	d, err := parts.GetDataset(results...)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

const csvRecipe = "[stages.data]\nkind = 'csv'\npath = 't.csv'\ntarget = 'y'\n"

func TestOtherFilesAreReadLikeTheFirst(t *testing.T) {
	p := project(t)
	p.Write("t.csv", "x,code,y\n1,7,no\n2,8,yes\n3,7,\n-9,8,no\n")
	p.Write("other.csv", "Y;note;code;X\nYes.;a;8.0;2\nno;b;9;-9\n;c;7;1,5\n")
	run := p.Run(csvRecipe + "categorical = 'code'\nmissing = [-9, 'lost']\nvalidation = 0\ntest = 'other.csv'")
	test := get(t, run.Result("data")).Test
	if got := fmt.Sprint(parts.Table(test.Columns())); got != "[{x [2 NaN] []} {code [] [8 9]} {y [] [yes no]}]" {
		t.Error(got)
	}
	if metrics := run.Metrics("data"); metrics["train_rows"] != 3 || metrics["repeated_test_rows"] != 1 {
		t.Error(metrics)
	}
	said, _ := run.Result("data").Messages()
	for _, want := range []string{"left out 1 row whose target is missing", "other.csv: left out 1 row", `missing values: 1 in "x"`} {
		if !strings.Contains(strings.Join(said, "\n"), want) {
			t.Errorf("%q lacks %s", said, want)
		}
	}
}

func TestGatheredFoldsAreAllRowsButTheTestRows(t *testing.T) {
	p := project(t)
	p.Write("t.csv", rowsOf("x,g,y", 40, func(i int) string { return fmt.Sprintf("%d,g%d,%d.5", i, i/4, i%9) }))
	for _, how := range []string{"", "group = 'g'", "shuffle = false"} {
		results := p.Run(csvRecipe + "test = 0.2\nfolds = 4\n" + how).Results("data")
		d := get(t, results...)
		all := slices.Concat(d.Train.Inputs[0].Numbers, d.Test.Inputs[0].Numbers)
		if slices.Sort(all); len(results) != 4 || d.Validation.Len() != 0 || d.Test.Len() != 8 || !slices.Equal(all, rowNumbers(40)) {
			t.Errorf("with %q, %d folds gather to %v", how, len(results), all)
		}
		if visible, _ := parts.Dataset.Get(results[0]); visible.Test.Len() != 0 {
			t.Error("the part that training reads has test rows")
		}
	}
}

func TestTwoStagesOfOneTableHoldOutTheSameRows(t *testing.T) {
	p := project(t)
	p.Write("t.csv", rowsOf("x,z,y", 40, func(i int) string { return fmt.Sprintf("%d.5,1,%d", i, i%2) }))
	run := p.Run(csvRecipe + "test = 0.3\ntwo_classes = true\n" + strings.Replace(csvRecipe, "data", "other", 1) + "test = 0.3\nfeatures = 'x'\ncategorical = 'y'")
	one, other := get(t, run.Result("data")).Test, get(t, run.Result("other")).Test
	if !slices.Equal(one.Inputs[0].Numbers, other.Inputs[0].Numbers) || !slices.Equal(one.Targets[0].Labels, []string{"0", "1"}) {
		t.Error(one, other)
	}
}

func TestPathLiesInTheInputFiles(t *testing.T) {
	p := project(t)
	recipe := "[stages.make]\nkind = 'writer'\n" + csvRecipe + "validation = 0\ninputs = { files = 'make' }"
	if d := get(t, p.Run(recipe, "data.path=./made/t.csv").Result("data")); !slices.Equal(d.Train.Targets[0].Numbers, []float64{2, 4}) {
		t.Error(d)
	}
	if failure := p.Try(t.Context(), recipe).Failures(); !strings.Contains(failure, "made/t.csv") {
		t.Errorf("a wrong path gave %q", failure)
	}
}

func TestWrongKeys(t *testing.T) {
	p := project(t)
	p.Write("t.csv", "x,y\n1,2\n")
	for keys, want := range map[string]string{
		"validation = 20":              "a share of the rows below 1",
		"test = '20%'":                 "a share of the rows below 1",
		"test = 0.8":                   "leave no rows for training",
		"test = 'absent.csv'":          "absent.csv",
		"folds = 3\nvalidation = 0.1":  "not both",
		"missing = true":               "neither a text",
		"ignore = [0]":                 "counted from 1",
		"group = 'x'\nshuffle = false": "not both",
		"separator = 'tabs'":           `"tab"`,
		"encoding = 'klingon'":         "windows-1252",
	} {
		if got := p.Faults(csvRecipe + keys); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", keys, got)
		}
	}
}

func FuzzDataset(f *testing.F) {
	f.Add("x,t,y\n1,2024-01-02,a\n2,2024-01-03,b\n,2024-01-04,a\n4,2024-01-05,b\n5,2024-01-05,\n", uint8(0))
	f.Add("x;t;y\nTRUE;1;1,5\nfalse;2;2\ntrue;3;7\n", uint8(1))
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		_, d, split, err := datasetOf(text, func(k *csv) {
			second := &column{number: 2}
			k.Time, k.Group = []*column{nil, second, nil, nil}[choice&3], []*column{nil, nil, second, nil}[choice&3]
			k.Categorical = []columns{nil, {{name: "all"}}}[choice>>2&1]
			k.Target = []columns{k.Target, {{number: 1}}}[choice>>3&1]
			if len(text)%2 == 1 {
				k.Horizon, k.Derive, k.Filter = len(text)%3, map[string]string{"r": "1 / x"}, "r != 1"
			}
		})
		if split.Test, split.Folds, split.Fold = 0.3, int(choice>>4&2), 1+int(choice>>6&1); err != nil || split.Apply(d, rand.New(rand.NewPCG(1, 2))) != nil {
			return
		}
		encoding := data.Learn(d)
		if err := encoding.Check(); err != nil {
			t.Fatal(err)
		}
		for _, rows := range []data.Rows{d.Train, d.Test} {
			if _, err := data.NewRows(rows.Columns(), data.Names(rows.Targets)...); err != nil {
				t.Fatal(err)
			}
		}
		if features := data.Encode[float64](encoding.Inputs, d.Train.Inputs); slices.ContainsFunc(features, math.IsNaN) {
			t.Fatal(features)
		}
	})
}

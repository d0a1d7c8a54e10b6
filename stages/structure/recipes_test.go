package structure

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
	"github.com/ngpipe/ngpipe/stages/parts"
	"github.com/ngpipe/ngpipe/stages/sheet"
)

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("many searches")
	}
}

func TestRefitFindsTheConnectionsThatIkedasCriterionMisses(t *testing.T) {
	skipIfShort(t)
	run := newProject(t).Run(builtIn(t, "ikeda"), "data.replicates=40")
	rate := func(criterion string) (share float64) {
		for replicate := 1; replicate <= 40; replicate++ {
			share += run.Metrics("pick", "criterion="+criterion, fmt.Sprint("replicate=", replicate))["correct"] / 40
		}
		return share
	}
	expectNear(t, "refit", rate("refit"), 1, 0.1)
	expectNear(t, "ikeda", rate("ikeda"), 0.2, 0.19) // three standard deviations
}

// A copy of the rows in a table has no teacher behind it.
func TestScoresDoNotDependOnKnowingTheTeacher(t *testing.T) {
	p := newProject(t)
	taught := p.Run(round, with(strongTeacher, "data.rows=300")...)
	p.Write("rows.csv", trainingRows(t, taught))
	blind := p.Run(round, with(strongTeacher[2:], "data.kind=csv", "data.path="+p.Dir+"/rows.csv", "data.target=y", "data.validation=0")...)
	expect(t, "candidates", blind.Table("grow", "candidates"), taught.Table("grow", "candidates"))
	_, known := blind.Metrics("grow")["correct"]
	expect(t, "whether there is a metric correct", known, false)
}

func trainingRows(t *testing.T, run *pipelinetest.Run) string {
	d, err := parts.GetDataset(run.Result("data"))
	var text strings.Builder
	if err != nil || sheet.Write(&text, d.Train.Columns()) != nil {
		t.Fatal("cannot write the rows", err)
	}
	return text.String()
}

func TestSearchRecoversItsTeacher(t *testing.T) {
	run := newProject(t).Run(builtIn(t, "search"), "data.replicates=3")
	for _, replicate := range []string{"replicate=1", "replicate=2", "replicate=3"} {
		found := run.Metrics("search", replicate)
		expect(t, "units", found["units"], 3)
		expectNear(t, "distance", found["distance"], 0, 2) // noise now and then earns a connection
	}
}

func TestUnitsFoundOnASampleAreFittedToAllRows(t *testing.T) {
	weights := "data.weights=[[[9, -9, 0, 0, 0, 0, 0, 0, 0, 0, -4], [-9, 9, 0, 0, 0, 0, 0, 0, 0, 0, -4]], [[6, 6, -3]]]"
	run := newProject(t).Run(round, weights, "data.rows=3000", "start.hidden=1", "start.connections=none", "grow.sample=300", "grow.penalty=bic")
	fall := run.Metrics("fit")["bic"] - run.Metrics("refit")["bic"]
	expectNear(t, "the score", column(run.Table("grow", "candidates"), "score")[0], fall, 0.02*fall)
	expectNear(t, "distance", run.Metrics("refit")["distance"], 0, 1)
}

// writeRule writes every robot of Thrun et al., "The MONK's Problems", classed by a rule,
// to all.csv, and a random share of them to some.csv.
func writeRule(p *pipelinetest.Project, rule func(a []int) bool) []string {
	random := rand.New(rand.NewPCG(1, 1))
	all, some := "a1,a2,a3,a4,a5,a6,class\n", "a1,a2,a3,a4,a5,a6,class\n"
	for robot := range 432 {
		var a []int
		row := ""
		for _, values := range []int{3, 3, 2, 3, 4, 2} {
			a, row, robot = append(a, 1+robot%values), row+fmt.Sprint(1+robot%values, ","), robot/values
		}
		row += fmt.Sprintln(rule(a))
		if all += row; random.IntN(2) == 0 {
			some += row
		}
	}
	p.Write("all.csv", all)
	p.Write("some.csv", some)
	return []string{"data.kind=csv", "data.path=" + p.Dir + "/some.csv", "data.test=" + p.Dir + "/all.csv", "data.target=class", "data.categorical=all"}
}

func firstMonk(a []int) bool { return a[0] == a[1] || a[4] == 1 }

func secondMonk(a []int) bool { return strings.Count(fmt.Sprint(a), "1") == 2 }

func TestSearchLearnsRulesFromATable(t *testing.T) {
	skipIfShort(t)
	p := newProject(t)
	for _, rule := range []func([]int) bool{firstMonk, secondMonk} {
		table := writeRule(p, rule)
		for _, criterion := range [][]string{nil, {"grow.penalty=auto", "check.criterion=aic"}} {
			run := p.Run(builtIn(t, "search"), with(table, criterion...)...)
			expectNear(t, "test error", run.Metrics("test")["error"], 0, 0.01)
			expectNear(t, "connections", run.Metrics("search")["connections"], 10, 4)
		}
	}
}

func TestSearchKeepsToItsRules(t *testing.T) {
	p := newProject(t)
	run := p.Run(builtIn(t, "search"), with(writeRule(p, firstMonk), `start.required=[{unit = 1, input = "a6"}]`, `start.forbidden=[{input = "a5"}]`)...)
	network := run.Table("search", "network")
	from, _ := network.Column("from")
	to, _ := network.Column("to")
	edges := ""
	for row := range network.Len() {
		edges += from.Texts[row] + ">" + to.Texts[row] + " "
	}
	if !strings.Contains(edges, "a6=2>h1") || strings.Contains(edges, "a5") || !strings.Contains(edges, "a1") {
		t.Errorf("the network is %s", edges)
	}
}

// The classes are balanced, so the first fit gives the unconnected unit no weight, and no connection any slope.
func TestCriteriaThatDoNotRefitCanLeaveAnUnconnectedUnit(t *testing.T) {
	p := newProject(t)
	table := writeRule(p, func(a []int) bool { return a[2] == 1 })
	for _, criterion := range []string{"score_test", "ikeda", "ikeda_em", "gradient"} {
		run := p.Run(builtIn(t, "search"), with(table, "data.path="+p.Dir+"/all.csv", "test.allow_seen=true", "grow.criterion="+criterion)...)
		expect(t, criterion, []float64{run.Metrics("test")["error"], run.Metrics("search")["connections"]}, []float64{0, 1})
	}
}

package dataset

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ngpipe/ngpipe/stages/data"
	"github.com/ngpipe/ngpipe/stages/parts"
)

func shown(rows data.Rows) string { return fmt.Sprint(parts.Table(rows.Columns()), rows.Weights) }

func TestFilesAreJoinedByName(t *testing.T) {
	p := project(t)
	p.Write("t.csv", "x,k,late,y\n1.5,a,,1\n2.5,b,,2\n3.5,c,7,3\n4.5,a,8,4\n")
	p.Write("m/month2.csv", ",x,k,late,y\n0,1.5,a,,1\n1,2.5,b,,2\n")
	p.Write("m/month10.csv", "Title\n\nY;late;k;x\n3;7;c;3,5\n")
	p.Write("m/month11.csv", "x\tk\tlate\ty\n4.5\ta\t8\t4\n")
	recipe := csvRecipe + "validation = 0\n"
	whole := shown(get(t, p.Run(recipe).Result("data")).Train)
	recipe = strings.Replace(recipe, "t.csv", "m/*.csv", 1)
	if got := shown(get(t, p.Run(recipe).Result("data")).Train); got != whole {
		t.Errorf("got %s\nnot %s", got, whole)
	}
	for text, want := range map[string]string{
		"x,k,y\n1,a,2\n":               `m/month12.csv: it lacks the column "late"`,
		"x,k,late,y,more\n1,a,2,3,4\n": `m/month12.csv, column 5 ("more"): m/month2.csv has no such column`,
		"k,x,late,y\na,low,2,3\n":      `m/month12.csv, line 2, column 2 ("x"): "low" is not a number`,
		"k,x,late,y\nB,1,2,3\n":        `m/month12.csv, line 2, column 1 ("k"): "B" is another spelling of "b" on line 3`,
	} {
		p.Write("m/month12.csv", text)
		if got := p.Try(t.Context(), recipe).Failures(); !strings.Contains(got, want) {
			t.Errorf("%q gave %s", text, got)
		}
	}
	p.Write("m/month12.csv", "x,k,late,y,more\n1,a,2,3,4\n")
	if d := get(t, p.Run(recipe+"ignore = 'more'").Result("data")); d.Train.Len() != 5 {
		t.Error(shown(d.Train))
	}
}

func TestPreparedRows(t *testing.T) {
	p := project(t)
	p.Write("t.csv", "a,Body Mass,ok,y\n1,2,True,10\n3,0,False,20\n5,4,True,0\n0,1,True,\n")
	p.Write("u.csv", "y,ok,a,body_mass\n7,TRUE,6,3\n8,FALSE,1,1\n")
	for keys, want := range map[string]string{
		"features = 'r'\nderive = { r = 'a / body_mass' }":                                "[{r [0.5 NaN 1.25] []} {y [10 20 0] []}] []",
		"features = 'b'\nderive = { b = 'c + 1', c = 'a * 2' }\nfilter = 'ok && c > 2'":   "[{b [11] []} {y [0] []}] []",
		"features = 'k'\nderive = { k = \"a > 2 ? 'high' : 'low'\" }":                     "[{k [] [low high high]} {y [10 20 0] []}] []",
		"features = 'a'\nweight = 'Body Mass'":                                            "[{a [1 5] []} {y [10 0] []}] [2 4]",
		"features = 2\nlog = ['body mass', 'y']":                                          "[{log(Body Mass) [0.6931471805599453 NaN] []} {y [10 20] []}] []",
		"features = 'a'\nlags = { a = 1, y = [2] }":                                       "[{a [5] []} {a(t-1) [3] []} {y(t-2) [10] []} {y [0] []}] []",
		"features = 'a'\nlags = { y = 1 }\nhorizon = 2":                                   "[{a(t-2) [1] []} {y(t-2) [10] []} {y [0] []}] []",
		"features = 'r'\nderive = { r = 'a / body_mass' }\nfilter = 'ok'\ntest = 'u.csv'": "[{r [0.5 1.25 2] []} {y [10 0 7] []}] []",
	} {
		d := get(t, p.Run(csvRecipe+"validation = 0\n"+keys).Result("data"))
		if got := shown(data.Join(d.Train, d.Test)); got != want {
			t.Errorf("%s\ngave %s\nnot  %s", keys, got, want)
		}
	}
	run := p.Run(strings.Replace(csvRecipe, "'y'", "'share'", 1) + "validation = 0\nderive = { share = 'y / a', twice = '2 * y', r = '1 / body_mass' }")
	said, _ := run.Result("data").Messages()
	if inputs := data.Names(get(t, run.Result("data")).Train.Inputs); fmt.Sprint(inputs) != "[Body Mass ok r]" || !slices.Contains(said, `"r" gives no number in 1 row, where it is missing`) {
		t.Error(inputs, said)
	}
}

func TestFaultsOfPreparationNameTheirLine(t *testing.T) {
	p := project(t)
	p.Write("t.csv", "water,site,y\n1,a,2\n3,a,4\n")
	for keys, want := range map[string]string{
		"filter = 'water >'":                ":5:1: data: filter: unexpected end of input",
		"derive = { a = 'b', b = 'a + 1' }": "derive.a: it is computed from itself",
		"lags = { y = [0] }":                "1 is the latest known value",
		"horizon = 1\nshuffle = true":       "cannot be split at random",
	} {
		if got := p.Faults(csvRecipe + keys); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", keys, got)
		}
	}
	for keys, want := range map[string]string{
		"\nderive.r = 'wter * 2'":                       `:6:1: t.csv: there is no column "wter" for derive.r`,
		"derive.r = 'site * 2'":                         `:5:1: derive.r: the column "site" stands where a number is needed`,
		"derive.r = 'water / Y'":                        `:5:1: derive.r: it is computed from the target "y"`,
		"derive = { s = 'r', r = 'y' }\nfeatures = 's'": `derive.s: it is computed from the target "y"`,
		"derive.site = 'water'":                         "needs a name that t.csv does not have",
		"filter = 'water > 9'":                          ":5:1: filter: it is true for none of the 2 rows",
		"derive.w = '-water'\nweight = 'w'":             "none may be negative",
		"derive.t = 'water * 0'\ntime = 't'\nhorizon=1": "name the column that tells them apart in group",
	} {
		if got := p.Try(t.Context(), csvRecipe+keys).Failures(); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", keys, got)
		}
	}
}

// Each value of these tables spells its own column, group and step, so an input shows where it was taken from.
func TestNoInputComesFromTheFutureOrAcrossAGap(t *testing.T) {
	const ofTarget, ofOther, perGroup = 1e6, 2e6, 1e4
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		horizon, groups := rapid.IntRange(0, 4).Draw(t, "horizon"), rapid.IntRange(1, 3).Draw(t, "groups")
		start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		stamp := rapid.SampledFrom([]func(int) string{
			func(step int) string { return fmt.Sprint(float64(step) / 10) },
			func(step int) string { return start.AddDate(0, 0, step).Format("02.01.2006") },
			func(step int) string { return start.AddDate(0, step, 0).Format(time.DateOnly) },
			func(step int) string { return start.Add(time.Duration(step) * time.Hour).Format(time.DateTime) },
		}).Draw(t, "times")
		var lines []string
		for i := range groups * 80 {
			group, step := i/80, i%80
			place, target := float64(group)*perGroup+float64(step), ""
			if random.IntN(25) > 0 {
				target = fmt.Sprintf("%.0f", ofTarget+place)
			}
			if random.IntN(25) > 0 {
				lines = append(lines, fmt.Sprintf("%s,g%d,%.0f,%d,%s", stamp(step), group, ofOther+place, random.IntN(25), target))
			}
		}
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		someLags := rapid.SliceOfNDistinct(rapid.IntRange(1, 6), 1, 3, rapid.ID)
		chosen := map[string]lags{"y": someLags.Draw(t, "lags"), "copy": someLags.Draw(t, "others")}
		if horizon > 0 && random.IntN(2) == 0 {
			chosen = nil
		}
		_, d, _, err := datasetOf("t,g,x,luck,y\n"+strings.Join(lines, "\n"), func(k *csv) {
			k.Time, k.Group, k.Horizon, k.Lags = &column{name: "t"}, &column{name: "g"}, horizon, chosen
			k.Derive, k.Filter, k.Ignore = map[string]string{"copy": "x * 1"}, "luck > 0", columns{{name: "luck"}}
		})
		if err != nil {
			t.Fatal(err)
		}
		lagged := 0
		for _, c := range d.Train.Inputs {
			name, _, _ := strings.Cut(c.Name, "(")
			if name == "t " {
				continue
			}
			back, origin := 0, map[string]float64{"y": ofTarget, "x": ofOther, "copy": ofOther}[name]
			fmt.Sscanf(c.Name[len(name):], "(t-%d)", &back)
			if back < horizon || back == 0 && name == "y" {
				t.Fatalf("%s is an input at the horizon %d", c.Name, horizon)
			}
			lagged += min(back, 1)
			for row, y := range d.Train.Targets[0].Numbers {
				if c.Numbers[row]-origin != y-ofTarget-float64(back) {
					t.Fatalf("%s is %v where the target is %v", c.Name, c.Numbers[row], y)
				}
				if last := d.Train.Last[row]; !math.IsNaN(last) && last != y-float64(max(horizon, 1)) {
					t.Fatalf("the last value is %v where the target is %v", last, y)
				}
			}
		}
		if lagged < 2 || d.Train.Len() < 10 {
			t.Fatal(data.Names(d.Train.Inputs), d.Train.Len())
		}
	})
}

func TestNoDerivedInputMovesWithTheTarget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names, derive := []string{"x", "z", "y", "Y", "row['y']"}, map[string]string{}
		for _, name := range []string{"c", "a", "b"} {
			source := rapid.SampledFrom(names)
			derive[name] = source.Draw(t, "left") + " + 2 * " + source.Draw(t, "right")
			names = append(names, name, name)
		}
		features := rapid.SampledFrom([]columns{nil, {{name: "b"}}, {{name: "a"}, {name: "x"}}}).Draw(t, "features")
		inputsWith := func(y int) string {
			_, d, _, err := datasetOf(fmt.Sprintf("x,z,y\n1,2,%d\n3,5,7\n", y), func(k *csv) { k.Derive, k.Features = derive, features })
			if err != nil && !strings.Contains(err.Error(), "computed from the target") {
				t.Fatal(err)
			} else if err != nil {
				return "refused"
			}
			return fmt.Sprint(d.Train.Inputs)
		}
		if one, other := inputsWith(1), inputsWith(2); one != other {
			t.Fatal(one, other)
		}
	})
}

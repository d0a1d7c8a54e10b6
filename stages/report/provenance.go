package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
)

// mostListed bounds a listing, since a hook may import a large library.
const mostListed = 100_000

// lineage lists results with all that they came from, each once, and each after its own inputs.
func lineage(results ...*pipeline.Result) (all []*pipeline.Result) {
	seen := map[*pipeline.Result]bool{}
	var visit func([]*pipeline.Result)
	visit = func(results []*pipeline.Result) {
		for _, r := range results {
			if seen[r] {
				continue
			}
			seen[r] = true
			for _, input := range r.Inputs {
				visit(input.Results)
			}
			visit(r.Rounds)
			all = append(all, r)
		}
	}
	visit(results)
	return all
}

// nodesOf lists every node behind the studies.
func nodesOf(studies []*study) []*pipeline.Result {
	var results []*pipeline.Result
	for _, s := range studies {
		for _, r := range slices.Concat(s.runs, s.copies) {
			results = append(results, r.Result)
		}
	}
	return lineage(results...)
}

type failureRow struct {
	Stage string `json:"stage"`
	Node  string `json:"node"`
	Cause string `json:"cause"`
}

// failures is a section that lists the nodes without a result, if there are any.
func failures(nodes []*pipeline.Result) []page.Section {
	var rows []failureRow
	for _, node := range nodes {
		if node.Failure == "" || node.Search != nil && node.Search.Best >= 0 { // its search lists it
			continue
		}
		place := node.Point.String()
		if node.Round > 0 && len(node.Rounds) == 0 {
			place = strings.TrimSpace(place + " round=" + strconv.Itoa(node.Round))
		}
		rows = append(rows, failureRow{node.Stage, place, node.Failure})
	}
	if len(rows) == 0 {
		return nil
	}
	every := plainBlock("nodes", "Each node without a result", pipeline.TableOf(rows))
	every.Folded = true
	cause, _, _ := strings.Cut(rows[0].Cause, "\n") // the first node has no failed input, so its cause is its own
	return []page.Section{{
		Name: "failures", Title: "Failures",
		Alert:   number.Count(len(rows), "node") + " gave no result. " + clip(strings.TrimSpace(rows[0].Stage+" "+rows[0].Node)+": "+strings.TrimSuffix(cause, "."), mostLetters) + ".",
		Summary: "Where settings are ranked, a failed run counts as worse than any that finished.",
		Blocks:  []page.Block{plainBlock("causes", "By cause", causesOf(rows)), every},
	}}
}

type causeRow struct {
	Stage string `json:"stage"`
	Nodes int    `json:"nodes"`
	First string `json:"the first"`
	Cause string `json:"its cause"`
}

// particulars are what tells apart the messages of one cause: numbers, and the points of the nodes that were needed.
var particulars = regexp.MustCompile(`\S+=\S+|\d[\d.e+-]*`)

func causesOf(failures []failureRow) pipeline.Table {
	var causes []causeRow
	places := map[[2]string]int{}
	for _, f := range failures {
		line, _, _ := strings.Cut(f.Cause, "\n")
		key := [2]string{f.Stage, particulars.ReplaceAllString(line, "")}
		if _, found := places[key]; !found {
			places[key], causes = len(causes), append(causes, causeRow{Stage: f.Stage, First: f.Node, Cause: f.Cause})
		}
		causes[places[key]].Nodes++
	}
	return pipeline.TableOf(causes)
}

type fileRow struct {
	Stage  string `json:"stage"`
	Path   string `json:"file"`
	SHA256 string `json:"SHA-256"`
}

// provenance is the section that says what made the report.
func provenance(origin *pipeline.Provenance, nodes []*pipeline.Result) page.Section {
	section := page.Section{
		Name: "provenance", Title: "What made this",
		Summary: fmt.Sprintf("recipe %s · seed %d · ngpipe %s", origin.Recipe, origin.Seed, origin.Version),
	}
	if len(origin.Overrides) > 0 {
		section.Add(page.Block{Name: "overrides", Title: "Set on the command line", Listing: strings.Join(origin.Overrides, "\n")})
	}
	if len(origin.Files) > 0 {
		rows := make([]fileRow, len(origin.Files))
		for i, file := range origin.Files {
			rows[i] = fileRow(file)
		}
		section.Add(plainBlock("files", "Files read", pipeline.TableOf(rows)))
	}
	section.Add(page.Block{Name: "recipe", Title: "The recipe", Listing: origin.Text})
	for _, script := range origin.Scripts {
		section.Add(page.Block{Name: script.Name, Title: "Script " + script.Name, Listing: clip(script.Text, mostListed), Folded: true})
	}
	stages := plainBlock("stages", "Stages, with their times and settings", stagesTable(nodes))
	stages.Folded = true
	section.Add(stages)
	return section
}

type stageRow struct {
	Stage    string  `json:"stage"`
	Kind     string  `json:"kind"`
	Nodes    int     `json:"nodes"`
	Seconds  float64 `json:"seconds"`
	Settings string  `json:"settings that all of its nodes share"`
}

func stagesTable(nodes []*pipeline.Result) pipeline.Table {
	var rows []stageRow
	var settings []map[string]bool
	places := map[string]int{}
	for _, node := range nodes {
		i, found := places[node.Stage]
		if !found {
			i, places[node.Stage] = len(rows), len(rows)
			rows, settings = append(rows, stageRow{Stage: node.Stage}), append(settings, map[string]bool{})
		}
		rows[i].Kind = cmp.Or(rows[i].Kind, kindOf(node)) // a node that never started has none
		rows[i].Nodes++
		rows[i].Seconds += node.Elapsed()
		if node.Setup() != nil && len(node.Rounds) == 0 {
			settings[i][string(node.Setup().Settings)] = true
		}
	}
	for i := range rows {
		rows[i].Settings = sharedSettings(settings[i])
	}
	return pipeline.TableOf(rows)
}

// sharedSettings writes the keys that have the same value, and not an empty one, in each of some JSON objects.
func sharedSettings(objects map[string]bool) string {
	var shared map[string]pipeline.Label
	for object := range objects {
		var keys map[string]pipeline.Label
		_ = json.Unmarshal([]byte(object), &keys) // settings are always an object
		if shared == nil {
			shared = keys
		}
		maps.DeleteFunc(shared, func(key string, value pipeline.Label) bool { return keys[key] != value })
	}
	var words []string
	for _, key := range slices.Sorted(maps.Keys(shared)) {
		if !slices.Contains([]pipeline.Label{"null", `""`, "[]", "{}"}, shared[key]) {
			words = append(words, key+number.Space+"="+number.Space+clip(string(shared[key]), mostLetters/8))
		}
	}
	return strings.Join(words, ", ")
}

package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/pipeline/metric"
	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/number"
	"github.com/ngpipe/ngpipe/stages/report/internal/page"
	"github.com/ngpipe/ngpipe/stages/report/internal/rank"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
	"github.com/ngpipe/ngpipe/stages/report/internal/stats"
)

const (
	candidatesTable = "candidates"
	// ownCriterion names what a hook computes in place of AIC or BIC.
	ownCriterion = "Criterion"
	noMove       = "no move"
	// The names of the blocks that tell most of a search.
	networkBlock = "structure"
	roundsBlock  = "rounds"
	// mostCandidates are drawn for each of mostRounds rounds. The CSV has them all.
	mostCandidates = 12
	mostRounds     = 50
)

// A round is one turn of a loop.
type round struct {
	number int
	// values holds the metrics of the round's nodes; a later node's replace an earlier one's.
	values     map[string]float64
	candidates pipeline.Table
	// criterion is the name of what the round's check compared.
	criterion string
}

func (s *study) isLoop() bool {
	return slices.ContainsFunc(s.runs, func(r *run) bool { return len(r.Rounds) > 0 })
}

// structure shows a run's network, and how a loop arrived at it.
type structure struct{ *draft }

func (structure) needs() []string { return nil }

func (s structure) add() error {
	switch {
	case s.example.trace != nil || s.isEvaluation() || s.hasTable(importanceTable):
	case s.isLoop() && len(s.settings) > 1:
		if err := s.addEachSetting(); err != nil {
			return err
		}
	default:
		closeUp, err := s.closeUp(s.example)
		if err != nil {
			return err
		}
		s.addCloseUp(closeUp, false)
	}
	return s.addUnfinished()
}

// addEachSetting shows a run of each setting, from the example's replicate so that all had the same rows.
// Of the best one's rivals, only the network and the table of rounds lie open.
func (s structure) addEachSetting() error {
	for i, g := range s.shown() {
		runs := succeeded(g.runs)
		r := runs[max(0, slices.IndexFunc(runs, func(r *run) bool { return r.figures.Repeat == s.example.figures.Repeat }))]
		closeUp, err := s.closeUp(r)
		if err != nil {
			return err
		}
		for _, block := range closeUp.Blocks {
			block.Folded = block.Folded || i > 0 && block.Name != networkBlock && block.Name != roundsBlock
			if len(g.runs) > 1 {
				block.Caption = "One run: " + s.describe(r.point) + ". " + block.Caption
			}
			s.addOf(g, block)
		}
	}
	return nil
}

func (s structure) addUnfinished() error {
	blocks, err := s.unfinishedLoop()
	s.section.Add(blocks...)
	return err
}

func (s structure) closeUp(r *run) (section page.Section, err error) {
	if section.Blocks, err = s.networkBlocks(r); err != nil {
		return section, err
	}
	rounds, err := readRounds(r)
	if err != nil || len(rounds) == 0 {
		return section, err
	}
	if isSearch(rounds) {
		section.Answers = searchAnswers(r, rounds)
	}
	section.Add(roundBlocks(rounds)...)
	return section, nil
}

// unfinishedLoop shows the rounds that led up to the first failure of a loop.
func (s structure) unfinishedLoop() ([]page.Block, error) {
	first := slices.IndexFunc(s.runs, func(r *run) bool { return r.Failure != "" && r.Round > 1 && len(r.Rounds) > 0 })
	if first < 0 {
		return nil, nil
	}
	r := s.runs[first]
	rounds, err := readRounds(r)
	if err != nil {
		return nil, err
	}
	blocks := roundBlocks(rounds)
	for i := range blocks {
		b := &blocks[i]
		b.Name, b.Title, b.Folded = "failed-"+b.Name, b.Title+" (failed run)", b.Folded || len(s.done()) > 0
		b.Caption = fmt.Sprintf("The run %s failed in round %d. %s", s.describe(r.point), r.Round, b.Caption)
	}
	return blocks, nil
}

func isSearch(rounds []round) bool {
	return !slices.ContainsFunc(rounds, func(r round) bool { return math.IsNaN(r.value("current") + r.value("proposed") + r.value("accepted")) })
}

func roundBlocks(rounds []round) []page.Block {
	if isSearch(rounds) {
		return append([]page.Block{criterionBlock(rounds), movesBlock(rounds)}, candidateBlocks(rounds)...)
	}
	return append([]page.Block{plainBlock(roundsBlock, "Rounds", roundsTable(rounds))}, candidateBlocks(rounds)...)
}

// roundNodes lists a loop's nodes. Where its rounds had rival states, it lists only those that led to the result.
func roundNodes(r *run) []*pipeline.Result {
	if len(r.Trail) == 0 {
		return r.Rounds
	}
	result := r.Trail[len(r.Trail)-1]
	isRival := func(node *pipeline.Result) bool { return node.Stage == result.Stage && len(node.Point) > len(r.Point) }
	if slices.ContainsFunc(r.Rounds, isRival) {
		return r.Trail
	}
	return r.Rounds
}

// readRounds leaves out the round in which a loop failed.
func readRounds(r *run) (rounds []round, err error) {
	for _, node := range roundNodes(r) {
		if r.Failure != "" && node.Round == r.Round {
			break
		}
		if len(rounds) == 0 || rounds[len(rounds)-1].number != node.Round {
			rounds = append(rounds, round{number: node.Round, values: map[string]float64{}, criterion: ownCriterion})
		}
		current := &rounds[len(rounds)-1]
		metrics, err := node.Metrics()
		notes, notesErr := node.Notes()
		if err := cmp.Or(err, notesErr); err != nil {
			return nil, err
		}
		maps.Copy(current.values, metrics)
		if name := notes["criterion"]; name == "aic" || name == "bic" || name == "ebic" {
			current.criterion = strings.ToUpper(name)
		}
		if current.candidates == nil {
			if current.candidates, err = tableOf(node, candidatesTable, "move", "unit", "input", "score", "chosen"); err != nil {
				return nil, err
			}
		}
	}
	return rounds, nil
}

func (r round) value(name string) float64 { return lookUp(r.values, name) }

func (r round) point() pipeline.Point {
	return pipeline.Point{{Axis: "round", Label: pipeline.NumberLabel(r.number)}}
}

func (r round) accepted() bool { return r.value("accepted") == 1 }

// kept is the criterion of the model that the round ended with.
func (r round) kept() float64 {
	if r.accepted() {
		return r.value("proposed")
	}
	return r.value("current")
}

// candidate describes a row of the round's candidates.
func (r round) candidate(row int) string {
	move, unit, input := cellText(r.candidates[0], row), "unit "+cellText(r.candidates[1], row), cellText(r.candidates[2], row)
	if input == "" {
		input, unit = unit, "an output"
	}
	switch move {
	case "connect":
		return "connect " + input + " to " + unit
	case "disconnect":
		return "cut " + input + " from " + unit
	case "add_unit":
		return "add a unit"
	case "drop_unit":
		return "drop " + input
	}
	return move
}

func (r round) move() string {
	if r.candidates != nil {
		if row := slices.Index(r.candidates[4].Numbers, 1); row >= 0 {
			return r.candidate(row)
		}
	}
	return noMove
}

func searchAnswers(r *run, rounds []round) []page.Answer {
	last := rounds[len(rounds)-1]
	result := last
	if len(r.Trail) > 0 {
		result = rounds[r.Trail[len(r.Trail)-1].Round-1]
	}
	name, start, end := last.criterion, rounds[0].value("current"), result.kept()
	kept := len(slices.DeleteFunc(slices.Clone(rounds), func(r round) bool { return !r.accepted() }))
	found := page.Answer{Question: rank.WhatWon, Value: "The model of round " + number.Short(float64(result.number)),
		Detail: fmt.Sprintf("The search kept %s in %s.", number.Count(kept, "move"), number.Count(r.Round, "round"))}
	if units, connections := r.value("units"), r.value("connections"); !math.IsNaN(units + connections) {
		found.Value = number.Count(int(units), "unit") + ", " + number.Count(int(connections), "connection")
	}
	if distance := r.value("distance"); distance == 0 {
		found.Detail += " The structure is exactly the teacher's."
	} else if distance > 0 {
		found.Detail += " It differs from the teacher in " + number.Count(int(distance), "connection") + "."
	}
	apart := number.Format(number.Long).Apart(end, start)
	gain := page.Answer{Question: rank.ByHowMuch, Value: name + " " + rank.Measure{Metric: metric.Metric{Additive: true}, Format: number.Short}.Gap(end, start),
		Detail: fmt.Sprintf("%s against %s for the starting model.", apart(end), apart(start))}
	if end == start {
		gain.Value = "No better than the start"
	}
	certainty := searchCertainty(last)
	if result.number < r.Round {
		certainty.Value = "The best of " + number.Count(r.Round, "round")
		certainty.Detail = fmt.Sprintf("The model is that of round %d, and no later round did better by the loop's metric.", result.number)
	}
	return []page.Answer{found, gain, certainty}
}

func searchCertainty(last round) page.Answer {
	answer := page.Answer{Question: rank.HowSure}
	margin := last.value("proposed") - last.value("current")
	const caveat = " The search is greedy, so a better structure may lie several moves away."
	switch {
	case last.accepted():
		answer.Value, answer.Detail = "Stopped early", "The last round still kept its move: raise max_rounds to go on."
	case last.move() == noMove || margin <= 0:
		answer.Value, answer.Detail = "No further move", "The last round proposed nothing that was kept."+caveat
	default:
		// Only the proposal met the check: the other moves were at most ranked, and perhaps by another criterion.
		answer.Value = "The last move was refused"
		if margin < rank.CloseCall && last.criterion != ownCriterion {
			answer.Value = "A close call"
		}
		answer.Detail = fmt.Sprintf("The last move proposed, to %s, makes %s worse by %s. No other move was put to that check.", last.move(), last.criterion, number.Digits(margin, 2)) + caveat
	}
	return answer
}

func criterionBlock(rounds []round) page.Block {
	kept := figure.Series{Name: "model kept", Color: scene.Series(0), Shape: figure.LineWithDots, Notes: []string{"the start"}}
	refused := figure.Series{Name: "proposal refused", Color: scene.Series(1), Shape: figure.Rings}
	kept.Add(0, rounds[0].value("current"))
	for _, r := range rounds {
		kept.Add(float64(r.number), r.kept())
		if r.accepted() {
			kept.Notes = append(kept.Notes, r.move())
			continue
		}
		refused.Add(float64(r.number), r.value("proposed"))
		kept.Notes, refused.Notes = append(kept.Notes, "unchanged"), append(refused.Notes, r.move())
	}
	name := rounds[0].criterion
	chart := figure.XY{X: figure.Axis{Label: "Round", Whole: true, Scaling: figure.Linear}, Y: figure.Axis{Label: name, Scaling: figure.Linear}, Series: []figure.Series{kept}}
	if len(refused.X) > 0 {
		chart.Series = append(chart.Series, refused)
	}
	return page.Block{Name: name + "-by-round", Title: name + " by round", Caption: "Lower is better. Hover for each round's move.", Figure: chart}
}

func movesBlock(rounds []round) page.Block {
	table := &page.Table{Columns: []page.Column{
		{Name: "Round", Numeric: true}, {Name: "Move"}, {Name: "Kept"}, {Name: rounds[0].criterion + " proposed", Numeric: true}, {Name: "Change", Numeric: true},
		{Name: "Columns", Numeric: true}, {Name: "Units", Numeric: true}, {Name: "Connections", Numeric: true},
	}}
	var moves []string
	for _, r := range rounds {
		kept := "no"
		if r.accepted() {
			kept = "yes"
		}
		moves = append(moves, r.move())
		proposed := r.value("proposed")
		if r.candidates != nil && r.move() == noMove { // the same model, fitted again
			proposed = math.NaN()
		}
		table.Rows = append(table.Rows, []page.Cell{
			{Text: number.Short(float64(r.number))}, {Text: r.move()}, {Text: kept}, {Text: number.Long(proposed)},
			{Text: number.Signed(number.Short)(proposed - r.value("current"))},
			{Text: number.Short(r.value(inputsMetric))}, {Text: number.Short(r.value("units"))}, {Text: number.Short(r.value("connections"))},
		})
	}
	full := slices.Insert(roundsTable(rounds), 1, pipeline.Texts("move", moves))
	return tableBlock(roundsBlock, "Rounds", table, full, "A move may bring others with it: more units, new connections, and the loss of those no longer needed. "+
		"Columns, units and connections are those of the model that the round ended with.")
}

func roundsTable(rounds []round) pipeline.Table {
	var all pipeline.TableStack
	for _, r := range rounds {
		all.Add(r.point(), rowOf(r.values))
	}
	return all.Table()
}

func candidateBlocks(rounds []round) (blocks []page.Block) {
	var all pipeline.TableStack
	for _, r := range rounds {
		if r.candidates == nil || r.candidates[3].IsText() {
			continue
		}
		all.Add(r.point(), r.candidates)
		if len(blocks) < mostRounds {
			blocks = append(blocks, r.candidateBlock())
		}
	}
	if len(blocks) == 0 {
		return nil
	}
	whole := plainBlock(candidatesTable, "Candidates of every round", all.Table())
	whole.Folded = true
	return append(blocks, whole)
}

func (r round) candidateBlock() page.Block {
	chart := figure.Rows{Axis: figure.Axis{Label: "Score (higher is better)"}}
	scores, chosen := r.candidates[3].Numbers, r.candidates[4]
	caption := cmp.Or(leftOut(min(len(scores), mostCandidates), len(scores), "candidate"), "All candidates.")
	for row, score := range scores[:min(len(scores), mostCandidates)] {
		bar := figure.Row{Label: r.candidate(row), Color: scene.Muted, Value: score, Interval: stats.Unknown()}
		if cellText(chosen, row) == "1" {
			bar.Color = scene.Series(0)
			caption += " The chosen one is blue."
		}
		chart.Rows = append(chart.Rows, bar)
	}
	return page.Block{
		Name: fmt.Sprintf("candidates-%d", r.number), Title: fmt.Sprintf("Candidates of round %d: %s", r.number, r.move()), Figure: chart, Folded: r.number > 1,
		Caption: caption,
	}
}

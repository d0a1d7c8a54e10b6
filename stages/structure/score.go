package structure

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/internal/readable"
	"github.com/ngpipe/ngpipe/stages/internal/smlp"
	"github.com/ngpipe/ngpipe/stages/model"
	"github.com/ngpipe/ngpipe/stages/parts"
)

const (
	allowHook  = "allow"
	selectHook = "select"

	refit = "refit"

	// leastShortlist is the default shortlist where fits are costly.
	leastShortlist = 2
	// thoroughShortlist takes its place for a hook that selects.
	thoroughShortlist = 6
)

var scoreHooks = []pipeline.HookSpec{
	{
		Name: allowHook, Arg: reflect.TypeFor[allowArg](), Returns: "boolean",
		Doc: "Says whether a change may be made, alone or as part of another. It is also asked about each connection of a unit to be added.",
	},
	{
		Name: selectHook, Arg: reflect.TypeFor[selectArg](), Returns: "Candidate | null",
		Doc: "Picks one of the candidates, or null to leave the model as it is, which ends a search. Its value is the first. A refitted candidate may hold more changes than the one that it names, so forbid with allow.",
	},
}

type allowArg struct {
	Candidate change   `json:"candidate" doc:"The change in question."`
	Column    string   `json:"column" doc:"The column that the change connects or disconnects, or an empty text if it concerns none."`
	Columns   []string `json:"columns" doc:"The columns that the model used at the start of the round."`
}

type selectArg struct {
	Candidates []candidate `json:"candidates" doc:"The scored changes, best first."`
	Columns    []string    `json:"columns" doc:"The columns that the current model uses."`
}

type change struct {
	Move    smlp.Move `json:"move" doc:"connect, disconnect, add_unit or drop_unit."`
	Unit    int       `json:"unit" doc:"The hidden unit, from 1."`
	Feature int       `json:"feature" doc:"The feature, from 1, or 0 for a move that concerns none."`
	Input   string    `json:"input" doc:"The feature's name, as in dose or site=north. It is an empty text for a move that names none, such as add_unit."`
	Output  string    `json:"output" doc:"For the link from a unit to one of several classes or targets, its name, and else an empty text."`
}

// A namer names the changes to one model.
type namer struct{ inputs, outputs []string }

func namerOf(m *model.Model) namer {
	return namer{names(m.Encoding.Inputs.Features()), readable.Outputs(m)}
}

func (n namer) change(c smlp.Candidate) change {
	named := change{Move: c.Move, Unit: c.Unit + 1, Feature: c.Feature + 1}
	if c.Feature != smlp.None {
		named.Input = n.inputs[c.Feature]
	}
	if c.Output != smlp.None {
		named.Output = n.outputs[c.Output]
	}
	return named
}

type scored struct {
	change
	Score       float64 `json:"score" doc:"Higher is better. For refit, it is the fall in the information criterion."`
	Units       int     `json:"units" doc:"How many hidden units the model would have."`
	Connections int     `json:"connections" doc:"How many input connections it would have."`
}

// A candidate is a scored change as the hook select sees it.
type candidate struct {
	scored
	Structure string   `json:"structure" doc:"A short text that is the same for models with the same connections."`
	Columns   []string `json:"columns" doc:"The columns that the model would use, after this change and all that come with it."`
}

type candidateRow struct {
	scored
	NewColumns string `json:"new_columns"`
	Chosen     bool   `json:"chosen"`
}

func allMoves() []smlp.Move {
	return []smlp.Move{smlp.Connect, smlp.Disconnect, smlp.AddUnit, smlp.DropUnit}
}

type score struct {
	Criterion string       `toml:"criterion" enum:"refit,score_test,ikeda,ikeda_em,gradient,random" doc:"How to score: by fitting each candidate, by Rao's score test, by Ikeda's eq. 14 or eq. 15, by the size of the gradient, or by chance."`
	Moves     []smlp.Move  `toml:"moves" enum:"connect,disconnect,add_unit,drop_unit" doc:"The changes that refit may make. With disconnect or connect among them, it also prunes or rewires the model after a move. The other criteria only connect."`
	Penalty   smlp.Penalty `toml:"penalty" enum:"auto,aic,bic,ebic" doc:"What refit ranks by. auto suits a check by AIC or BIC: it prefers a change that lowers both, and else goes by AIC."`
	Starts    *int         `toml:"starts" min:"0" max:"10000" doc:"How many fits from random weights refit gives each connection, and twice as many a new unit. By default, as many as keep a round short."`
	Sample    int          `toml:"sample" min:"100" doc:"On a table with more distinct rows than this, refit looks for new units on a sample of this size, and so can miss a faint one."`
	Shortlist *int         `toml:"shortlist" min:"1" doc:"The most connections that refit tries adding, and the most that it tries removing. By default it is at least 2, or 6 with a select hook. Without this key or that hook, a round on a large table ends at the first move that gains."`
	MaxUnits  int          `toml:"max_units" min:"1" max:"256" doc:"No unit is added to a model that has this many. It bounds the time on a large table."`
}

func (s *score) Check(c *pipeline.Check) {
	isOther := func(move smlp.Move) bool { return move != smlp.Connect }
	if len(s.Moves) == 0 {
		c.Fail("moves", "moves must list at least one move")
	} else if s.Criterion != refit && !slices.Equal(s.Moves, allMoves()) && slices.ContainsFunc(s.Moves, isOther) {
		c.Fail("moves", `the criterion %q scores only the move "connect"; the other moves need "refit"`, s.Criterion)
	}
}

func (s *score) Run(ctx context.Context, node *pipeline.Node, out *pipeline.Output) error {
	t, p, err := loadTask(ctx, node, "model")
	if err != nil {
		return err
	}
	named := namerOf(t.model(p))
	near, err := s.neighbours(node, t, p, named)
	if err != nil {
		return err
	}
	ranked, err := s.rank(ctx, node, near, t.rows, p)
	if err != nil {
		return err
	}
	candidates := make([]scored, len(ranked))
	for i, c := range ranked {
		candidates[i] = scored{named.change(c), c.Score, p.Units, p.Connections() + 1}
		if c.Refitted != nil {
			candidates[i].Units, candidates[i].Connections = c.Refitted.Units, c.Refitted.Connections()
		}
	}
	chosen := min(0, len(candidates)-1)
	if hook := node.Hook(selectHook); hook != nil && chosen == 0 {
		offers := make([]candidate, len(candidates))
		for i, c := range candidates {
			changed := near.Apply(ranked[i])
			offers[i] = candidate{c, structureOf(changed), t.columns(changed)}
		}
		if chosen, err = hook.Pick(selectArg{offers, t.columns(p)}, "candidates", 0); err != nil {
			return err
		}
	}
	moved := p
	if chosen >= 0 {
		moved = near.Apply(ranked[chosen])
	}
	parts.Model.Put(out, t.model(moved))
	describeChoice(out, candidates, newColumns(t, p, ranked), chosen)
	if p.Units >= s.MaxUnits && s.Criterion == refit && slices.Contains(s.Moves, smlp.AddUnit) {
		out.Say("the model has reached max_units = %d; raise it to let the search add more", s.MaxUnits)
	}
	if before, known := t.distance(p); known {
		after, _ := t.distance(moved)
		out.Metric("correct", flag(after < before))
		if after >= before && moved.Connections() < p.Connections() && t.rows.Exact {
			out.Say(`correct is 0 where refit shrank the model, since at this number of rows some true weights are not worth their price; to compare it with the criteria that only connect, set moves = ["connect"]`)
		}
	}
	return nil
}

func (s *score) neighbours(node *pipeline.Node, t *task, p *smlp.Perceptron, named namer) (*smlp.Neighbourhood, error) {
	if err := smlp.CheckSearch(p.Shape); err != nil {
		return nil, withWidestColumn(err, t.encoding)
	}
	if s.Criterion == "ikeda" || s.Criterion == "ikeda_em" {
		if err := checkStates(p, fmt.Sprintf("the criterion %q", s.Criterion), `"score_test" or "refit"`); err != nil {
			return nil, err
		}
	}
	moves := s.Moves
	if s.Criterion != refit {
		moves = []smlp.Move{smlp.Connect}
	}
	columns, features := t.columns(p), t.encoding.Inputs.Features()
	return smlp.Neighbours(p, moves, s.MaxUnits, func(c smlp.Candidate) (bool, error) {
		arg := allowArg{Candidate: named.change(c), Columns: columns}
		if c.Feature != smlp.None {
			arg.Column = features[c.Feature].Column
		}
		return node.Hook(allowHook).Bool(arg, true)
	})
}

// rank is given the rows alone, and so cannot see a teacher's structure.
func (s *score) rank(ctx context.Context, node *pipeline.Node, near *smlp.Neighbourhood, rows *smlp.Data, p *smlp.Perceptron) ([]smlp.Candidate, error) {
	random := node.Rand(pipeline.Weights)
	if s.Criterion != refit {
		return near.Rank(rows, map[string]smlp.Criterion{
			"score_test": smlp.ScoreTest, "ikeda": smlp.Ikeda, "ikeda_em": smlp.IkedaEM, "gradient": smlp.Gradient, "random": chance(random),
		}[s.Criterion]), nil
	}
	affordable := smlp.AffordableStarts(p, rows)
	o := smlp.RefitOptions{Penalty: s.Penalty, Sample: s.Sample, Starts: affordable, Shortlist: max(leastShortlist, affordable), Seed: random.Uint64(), Cores: node.Cores()}
	// A hook, or a shortlist of the user's own, is there to choose among rivals.
	o.Thorough = node.Hook(selectHook) != nil || s.Shortlist != nil
	if o.Thorough {
		o.Shortlist = max(thoroughShortlist, affordable)
	}
	o.Begin = func(move smlp.Move) {
		share := map[smlp.Move]float64{smlp.AddUnit: 0.2, smlp.Disconnect: 0.5, smlp.DropUnit: 0.6}[move]
		node.Progress(share, func() string {
			return fmt.Sprintf("%d units, %d connections: trying %s", p.Units, p.Connections(), move)
		})
	}
	if s.Starts != nil {
		o.Starts = *s.Starts
	}
	if s.Shortlist != nil {
		o.Shortlist = *s.Shortlist
	}
	return near.Refit(ctx, rows, o)
}

func chance(random *rand.Rand) smlp.Criterion {
	return func(_ *smlp.Perceptron, _ *smlp.Data, connections []int) []float64 {
		scores := make([]float64, len(connections))
		for i := range scores {
			scores[i] = random.Float64()
		}
		return scores
	}
}

// newColumns names, for each candidate, the columns that it would bring in. It builds no model, as there may be thousands.
func newColumns(t *task, p *smlp.Perceptron, ranked []smlp.Candidate) []string {
	current, features := t.columns(p), t.encoding.Inputs.Features()
	names := make([]string, len(ranked))
	for i, c := range ranked {
		var columns []string
		if c.Refitted != nil {
			columns = t.columns(c.Refitted.Perceptron)
		} else if c.Feature != smlp.None {
			columns = []string{features[c.Feature].Column}
		}
		names[i] = strings.Join(slices.DeleteFunc(columns, func(name string) bool { return slices.Contains(current, name) }), ", ")
	}
	return names
}

func describeChoice(out *pipeline.Output, candidates []scored, newColumns []string, chosen int) {
	rows, move := make([]candidateRow, len(candidates)), "none"
	for i, c := range candidates {
		rows[i] = candidateRow{c, newColumns[i], i == chosen}
		if i == chosen {
			move = string(c.Move)
		}
	}
	out.Table("candidates", pipeline.TableOf(rows))
	out.Metric("candidates", float64(len(rows)))
	out.Note("move", move)
}

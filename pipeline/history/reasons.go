package history

import (
	"slices"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
	"github.com/ngpipe/ngpipe/pipeline"
)

// lookBack is how many different past results are searched for a node's last run.
const lookBack = 20

type nodeID struct {
	stage, axes string
	round       int
}

// Reasons says why each stale node of an inspection is stale, against the last run that had that node.
func Reasons(c *cache.Cache, inspected *pipeline.Run) (map[*pipeline.Step]string, error) {
	reasons, open := map[*pipeline.Step]string{}, map[nodeID]*pipeline.Step{}
	for _, step := range inspected.Steps {
		if step.Status == pipeline.Stale {
			reasons[step], open[nodeID{step.Stage(), step.Point().String(), step.Round}] = "new", step
		}
	}
	if len(open) == 0 {
		return reasons, nil
	}
	runs, err := List(c.Store, inspected.Plan.Recipe.Name)
	if err != nil {
		return nil, err
	}
	seen := map[cache.Key]bool{}
	for _, run := range slices.Backward(runs) {
		if seen[run.Manifest] || len(seen) == lookBack || len(open) == 0 {
			continue
		}
		seen[run.Manifest] = true
		manifest, err := run.Load(c.Store)
		if err != nil {
			continue // an earlier run may still tell
		}
		for _, node := range manifest.Nodes {
			id := nodeID{node.Stage, node.Axes.String(), node.Round}
			if step := open[id]; step != nil {
				if reasons[step], err = reason(c, step, node, manifest.Setups[node.Setup]); err != nil {
					return nil, err
				}
				delete(open, id)
			}
		}
	}
	for step := range reasons {
		if shorter := step.GoesOnFrom(); shorter != "" {
			reasons[step] += "; it continues from the run with " + shorter
		}
	}
	return reasons, nil
}

func reason(c *cache.Cache, step *pipeline.Step, last Node, setup Setup) (string, error) {
	entry, err := c.Peek(last.Key)
	failure, _, _ := strings.Cut(last.Failure, "\n")
	switch changes := setup.Changes(setupOf(step)); {
	case entry != nil:
		return step.Explain(entry), nil
	case last.Key != step.Key && changes != nil:
		return strings.Join(changes, "; "), err
	case failure == string(pipeline.Interrupted):
		return "its last run was interrupted", err
	case failure != "":
		return "its last run failed: " + failure, err
	}
	return "its last result is no longer in the cache", err
}

// Changes words how a later setup differs.
func (s Setup) Changes(later Setup) []string {
	if s.Kind != later.Kind {
		return []string{"kind " + s.Kind + " -> " + later.Kind}
	}
	var others []string
	if s.Script != later.Script {
		others = append(others, "script changed")
	}
	for name, hash := range later.Files {
		if earlier, had := s.Files[name]; had && earlier != hash {
			others = append(others, "file "+name+" changed")
		}
	}
	slices.Sort(others)
	return slices.Concat(pipeline.SettingChanges("", s.Settings, later.Settings), pipeline.SettingChanges("args.", s.Args, later.Args), others)
}

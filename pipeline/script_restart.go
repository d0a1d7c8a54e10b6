package pipeline

import "context"

// RestartScript loads the node's script anew, if it has one, for a kind that does its work twice. Its variables and its
// random numbers begin again. Hooks from before must not be called any more.
func (n *Node) RestartScript(ctx context.Context) error {
	if n.task.Setup.Script == nil {
		return nil
	}
	n.script.Close()
	return n.startScript(ctx, n.inputsAs(func(TaskInput) ([]Group, bool) { return scriptGroups, true }))
}

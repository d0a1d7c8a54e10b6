package pipeline

// Place tells a view where one of its keys stands, as in "r.toml:12:3", for a fault that shows only once its inputs
// have run. The key may be dotted, as for [Check.Fail]. Other kinds are told nothing of their recipe, and get "".
func (n *Node) Place(key string) string {
	if n.task.view == nil {
		return ""
	}
	return n.task.view.keys.Nearest(key).String()
}

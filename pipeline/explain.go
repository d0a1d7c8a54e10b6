package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
)

// Explain says how a stale step differs from the entry that the same node had earlier, as in "epochs 500 -> 800".
func (s *Step) Explain(earlier *cache.Entry) string {
	before, now := originLines(earlier.Origin), originLines(s.origin)
	if before["kind"] != now["kind"] {
		return change("kind", before["kind"], now["kind"])
	}
	if before["version"] != now["version"] { // its keys may have changed too, through no act of the user's
		return "the code of the kind " + now["kind"] + " changed"
	}
	var reasons []string
	for _, label := range changedKeys(before, now) {
		sort, name, _ := strings.Cut(label, " ")
		if plain, err := strconv.Unquote(name); err == nil {
			name = plain
		}
		switch old, fresh := before[label], now[label]; {
		case label == "settings":
			reasons = append(reasons, SettingChanges("", []byte(old), []byte(fresh))...)
		case label == "args":
			reasons = append(reasons, SettingChanges("args.", []byte(old), []byte(fresh))...)
		case label == "recipe":
			reasons = append(reasons, "the text of the recipe or a script changed")
		case label == "records":
			reasons = append(reasons, "the nodes that it shows changed")
		case label == "memory":
			reasons = append(reasons, "the loop's memory changed")
		case sort == "shown":
			if before["script"] == now["script"] && before["input "+name] == now["input "+name] && !strings.HasPrefix(fresh, old) {
				reasons = append(reasons, "what the script sees of the input "+name+" changed")
			}
		case sort == "fact":
			reasons = append(reasons, change(name, old, fresh))
		case sort != "script" && sort != "file" && sort != "files" && sort != "input":
			reasons = append(reasons, change(label, old, fresh))
		case old == "":
			reasons = append(reasons, strings.TrimSpace(sort+" "+name)+" added")
		case fresh == "":
			reasons = append(reasons, strings.TrimSpace(sort+" "+name)+" removed")
		default:
			reasons = append(reasons, strings.TrimSpace(sort+" "+name)+" changed")
		}
	}
	return cmp.Or(strings.Join(reasons, "; "), s.changes, "a stored part is missing or damaged")
}

func originLines(origin []byte) map[string]string {
	lines := map[string]string{}
	for line := range strings.Lines(string(origin)) {
		label, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		lines[label] += value
	}
	return lines
}

func changedKeys[V comparable](before, now map[string]V) []string {
	all := maps.Clone(before)
	maps.Copy(all, now)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return before[key] == now[key] })
}

// SettingChanges words each key in which two JSON objects differ. An empty one has no keys.
func SettingChanges(prefix string, before, now []byte) (changes []string) {
	old, fresh := map[string]Label{}, map[string]Label{}
	json.Unmarshal(before, &old)
	json.Unmarshal(now, &fresh)
	for _, key := range changedKeys(old, fresh) {
		changes = append(changes, change(prefix+key, old[key].String(), fresh[key].String()))
	}
	return changes
}

func change(name, old, fresh string) string {
	const long = 72
	if max(len(old), len(fresh)) > long || strings.Contains(old+fresh, "\n") {
		return name + " changed"
	}
	return fmt.Sprintf("%s %s -> %s", name, cmp.Or(old, "(none)"), cmp.Or(fresh, "(none)"))
}

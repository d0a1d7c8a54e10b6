//go:build linux

package slurm_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWhatAWorkerReadUndeclaredIsChecked(t *testing.T) {
	onBoth(t, func(p *project) {
		p.setRecipe("[stages.copy]\nkind = 'command'\npass_env = ['PROJECT']\nrun = ['sh', '-c', 'cp \"$PROJECT/note\" out']")
		for _, note := range []string{"one", "two"} {
			p.write("note", note)
			p.run().exits(0, `(?m)^1 ran`)
			p.run().exits(0, `(?m)^0 ran`)
			if got, err := os.ReadFile(filepath.Join(p.dir, "out", p.recipe, "copy", "note")); string(got) != note {
				p.Errorf("the result is %q, %v", got, err)
			}
		}
	})
}

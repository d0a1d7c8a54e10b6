package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated pages and the golden outputs")

const root = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	fileComment = regexp.MustCompile(`^(?:#|//) ([\w/-]+\.\w+)\n`)
	pageLink    = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
)

var pagesWithOutput = []string{"start.md", "recipes.md", "hooks.md", "cache.md", "training.md", "tuning.md", "evaluation.md", "structure-search.md", "codes.md"}

func eachPage(t *testing.T, test func(f folder, path, text string)) {
	pages, _ := filepath.Glob(root + "/docs/*.md")
	for _, path := range append(pages, root+"/README.md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			f := newFolder(t)
			text, err := os.ReadFile(path)
			f.check(err)
			test(f, path, string(text))
		})
	}
}

func TestExamplesInTheDocsRun(t *testing.T) {
	if runtime.GOOS == "windows" || testing.Short() {
		t.Skip("the examples need a POSIX shell, and some seconds")
	}
	clone, _ := filepath.Abs(root)
	eachPage(t, func(f folder, path, text string) {
		blocks := fencedBlock.FindAllStringSubmatch(text, -1)
		printed := ""
		for _, block := range blocks {
			language, body := block[1], block[2]
			if name := fileComment.FindStringSubmatch(body); name != nil && language == "csv" {
				f.write(name[1], body[len(name[0]):])
			} else if name != nil {
				f.write(name[1], body)
			}
			if _, err := exec.LookPath("python3"); err != nil && language == "python" {
				f.t.Skip("the page needs python3")
			}
			for line := range strings.Lines(strings.ReplaceAll(body, "\\\n", "")) {
				// A block that starts a Go module is run whole.
				if language == "sh" && (strings.HasPrefix(line, "ngpipe ") || strings.HasPrefix(body, "go mod init")) {
					printed, _ = f.run("env", "NGPIPE="+clone, "sh", "-c", line)
				}
			}
			// These pages show real output, whose figures are those of x86-64.
			if language == "text" && slices.Contains(pagesWithOutput, filepath.Base(path)) && runtime.GOARCH == "amd64" && !strings.Contains(printed, body) {
				f.t.Errorf("the page shows\n%sbut the command printed\n%s", body, printed)
			}
		}
		f.checkTypes()
	})
}

// checkTypes has the TypeScript compiler judge the folder's hooks against the declarations.
func (f folder) checkTypes() {
	hooks, _ := filepath.Glob(f.path("*.ts"))
	if hooks == nil {
		return
	}
	if _, err := exec.LookPath("tsc"); err != nil {
		f.t.Skip("the examples ran, but checking their types needs tsc")
	}
	declarations, _ := f.run("ngpipe", "schema", "--hooks")
	f.write("ngpipe.d.ts", declarations)
	f.run(append([]string{"tsc", "--noEmit", "--strict", "--baseUrl", ".", "--lib", "es2020"}, hooks...)...)
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	eachPage(t, func(f folder, path, text string) {
		for _, link := range pageLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			page, err := os.ReadFile(target)
			heading := regexp.MustCompile(`(?mi)^#+ \W*` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`)
			if err != nil || link[2] != "" && !heading.Match(page) {
				f.t.Errorf("%s leads nowhere", link[0])
			}
		}
	})
}

func TestGeneratedPagesAreCurrent(t *testing.T) {
	f := newFolder(t)
	for name, words := range map[string][]string{"reference.md": {"ngpipe", "kinds", "--markdown"}, "ngpipe.d.ts": {"ngpipe", "schema", "--hooks"}} {
		want, _ := f.run(words...)
		path := filepath.Join(root, "docs", name)
		if *update {
			f.check(os.WriteFile(path, []byte(want), 0o666))
		} else if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("docs/%s is out of date: go test ./cmd/ngpipe -run Generated -update", name)
		}
	}
}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/ngpipe/ngpipe/"
	forbidden := map[string][]string{
		"stages":          {"cmd", "recipes"},
		"stages/internal": {"pipeline", "cache", "scripting"},
		"stages/kernel":   {"pipeline", "cache", "scripting"},
		"stages/learn":    {"pipeline", "cache", "scripting"},
		"stages/mlp":      {"pipeline", "cache", "scripting"},
		"stages/model":    {"pipeline", "cache", "scripting"},
		"pipeline":        {"cmd", "stages", "recipes"},
		"cache":           {"cmd", "stages", "pipeline", "scripting"},
		"scripting":       {"cmd", "stages", "pipeline", "cache"},
	}
	listing, _ := folder{t, root}.run("go", "list", "-f", "{{.ImportPath}} {{.Deps}}", "./...")
	for line := range strings.Lines(listing) {
		importer, imports, _ := strings.Cut(line, " ")
		for layer, others := range forbidden {
			for _, other := range others {
				if strings.HasPrefix(importer, module+layer) && strings.Contains(imports, module+other) {
					t.Errorf("%s imports %s", importer, other)
				}
			}
		}
	}
}

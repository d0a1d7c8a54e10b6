package report_test

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/ngpipe/ngpipe/recipes"
)

// builtIn runs a built-in recipe beside a small table, and returns its report.
func builtIn(t *testing.T, name string, overrides ...string) written {
	p := newProject(t)
	table := "x,y\n"
	for i := range 60 {
		table += fmt.Sprintf("%d,%d\n", i, i*i)
	}
	p.Write("table.csv", table)
	text, err := fs.ReadFile(recipes.Files(name), name+".toml")
	must(t, err)
	must(t, os.CopyFS(p.Dir, recipes.Files(name)))
	t.Chdir(p.Dir)
	return written{t, p.Run(string(text), overrides...).Result("report")}
}

// address is that of the page, which lies alone in a folder.
func (w written) address() string {
	folder := w.t.TempDir()
	must(w.t, w.ExtractFile(folder, "report.html"))
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(filepath.Join(folder, "report.html"))}).String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tab is headless Chromium, with all that its pages have logged or asked for.
type tab struct {
	ctx    context.Context
	mu     sync.Mutex
	events []string
}

func openTab(t *testing.T) *tab {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH, so the reports were not opened in a browser")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	t.Cleanup(cancel)
	b := &tab{}
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(b.note))
	t.Cleanup(cancel)
	return b
}

func (b *tab) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") {
			b.events = append(b.events, "request "+e.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		b.events = append(b.events, "exception "+e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		b.events = append(b.events, "console "+string(e.Type))
	case *log.EventEntryAdded:
		b.events = append(b.events, "log "+e.Entry.Text)
	}
}

func (b *tab) takeEvents() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	events := strings.Join(b.events, "\n")
	b.events = nil
	return events
}

func evaluate[T any](t *testing.T, b *tab, expression string) T {
	t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	must(t, err)
	return value
}

// spot scrolls to the first visible element that matches, and gives the point at a share of its width and height.
func (b *tab) spot(t *testing.T, selector string, share float64) (x, y float64) {
	t.Helper()
	at := evaluate[[2]float64](t, b, fmt.Sprintf(`{
		const element = [...document.querySelectorAll(%q)].find(e => e.checkVisibility());
		element.closest(".chart").scrollIntoView();
		const box = element.getBoundingClientRect();
		[box.x + box.width * %g, box.y + box.height * %[2]g] }`, selector, share))
	return at[0], at[1]
}

func (b *tab) click(t *testing.T, selector string) {
	t.Helper()
	must(t, chromedp.Do(b.ctx, chromedp.MouseClickXY(b.spot(t, selector, 0.5))))
}

func TestReportsInChromium(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	b := openTab(t)
	for name, overrides := range map[string][]string{
		"ldpc":   {"fit.replicates=2", "exact.replicates=2", `fit.sweep.optimizer=["ogl", "sngl"]`, "fit.epochs=200"},
		"ikeda":  {"data.replicates=6"},
		"search": nil,
		"fit":    {"data.path=table.csv", "data.target=y", "networks.epochs=20"},
	} {
		t.Run(name, func(t *testing.T) {
			address := builtIn(t, name, overrides...).address()
			must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(1000, 900), chromedp.Navigate(address)))
			if answers := evaluate[int](t, b, `document.querySelectorAll("header .value").length`); answers != 3 {
				t.Errorf("%d answers head the page, want 3", answers)
			}
			if name != "ikeda" { // whose rates are rows, with no series to hide
				b.checkToggle(t)
				b.checkZoom(t)
			}
			must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 700)))
			if width := evaluate[int](t, b, `document.documentElement.scrollWidth`); width > 360 {
				t.Errorf("the page is %d pixels wide on a phone of 360", width)
			}
			if events := b.takeEvents(); events != "request "+address {
				t.Errorf("want only the request for the page, got\n%s", events)
			}
		})
	}
}

func (b *tab) checkToggle(t *testing.T) {
	const drawn = `[...document.querySelectorAll(".data [data-series] > *")].filter(e => e.getBoundingClientRect().width > 0).length`
	before := evaluate[int](t, b, drawn)
	b.click(t, ".key")
	hidden := evaluate[int](t, b, drawn)
	b.click(t, ".key")
	if again := evaluate[int](t, b, drawn); hidden >= before || again != before {
		t.Errorf("%d marks, then %d with a series hidden and %d with it shown again", before, hidden, again)
	}
}

func (b *tab) checkZoom(t *testing.T) {
	const ticks = `[...document.querySelectorAll(".grid text")].map(e => e.textContent).join()`
	whole := evaluate[string](t, b, ticks)
	fromX, fromY := b.spot(t, ".plot .grid", 0.3)
	toX, toY := b.spot(t, ".plot .grid", 0.5)
	must(t, chromedp.Do(b.ctx, chromedp.DragAndDropXY(fromX, fromY, toX, toY, 3)))
	zoomed := evaluate[string](t, b, ticks)
	b.click(t, ".plot button")
	if reset := evaluate[string](t, b, ticks); zoomed == whole || reset != whole {
		t.Errorf("the ticks were %s, zoomed %s, and reset %s", whole, zoomed, reset)
	}
}

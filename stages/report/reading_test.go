package report_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ngpipe/ngpipe/pipeline/pipelinetest"
)

// This file reads a page as people do: by pointer, by keyboard, on paper and in other fonts.

const jagged = `[stages.fit]
kind = "js"
sweep.args.name = ["a rather long name for a setting", "another long name for a setting", "third"]
replicates = 3
js = """export function run({ args }) {
  const epoch = Array.from({ length: 3000 }, (_, i) => i + 1);
  const metrics = Object.fromEntries(Array.from({ length: 24 }, (_, i) => ["a_metric_of_its_own_" + i, 12345.678 * i]));
  return { metrics: { ...metrics, sse: args.name.length }, tables: { curve: { epoch, sse: epoch.map(() => args.name.length + 90 * Math.random()) } } };
}"""
[stages.single]
kind = "js"
sweep.args.k = [1, 2]
js = """export function run({ args }) {
  const epoch = Array.from({ length: 3000 }, (_, i) => i + 1);
  return { tables: { curve: { epoch, sse: epoch.map((e) => 2 + Math.sin(e * e * args.k)) } } };
}"""
[stages.report]
kind = "report"
inputs = { fit = "fit", single = "single" }`

func TestAPageIsReadByAnyMeans(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	b, run := openTab(t), newProject(t).Run(jagged)
	must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(1000, 900), chromedp.Navigate(written{t, run.Result("report")}.address())))
	t.Run("pointer", func(t *testing.T) {
		for _, stage := range []string{"fit", "single"} {
			for share := 0.15; share < 0.95; share += 0.11 {
				x, y := b.spot(t, "#"+stage+"-sse-by-epoch .grid", share)
				must(t, chromedp.Do(b.ctx, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y)))
				b.checkTip(t, run, stage)
			}
		}
	})
	t.Run("range", func(t *testing.T) {
		x, y := b.spot(t, "#fit-sse-by-epoch .grid", 0.9)
		must(t, chromedp.Do(b.ctx, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y)))
		if text := evaluate[string](t, b, `tip.textContent`); !strings.Contains(text, " since ") {
			t.Errorf("the tip %q does not say which epochs its ranges span", text)
		}
	})
	t.Run("hint", func(t *testing.T) {
		const hinted = `["#fit-ranking", "#fit-sse-by-epoch", "header"].map(part => document.querySelector(part).innerHTML.includes("to zoom")).join()`
		if got := evaluate[string](t, b, hinted); got != "false,true,false" {
			t.Errorf("zoom is offered for the ranking, the curves and the whole page: %s", got)
		}
	})
	t.Run("keyboard", func(t *testing.T) { b.checkKeys(t, run) })
	t.Run("fonts", func(t *testing.T) {
		const spills = `for (const text of document.querySelectorAll("svg text")) text.style.fontFamily = "monospace";
		[...document.querySelectorAll(".wide .key")].filter(key => {
			const [room, text] = [key.firstElementChild, key.querySelector("text")].map(e => e.getBoundingClientRect());
			return text.right > room.right + 1;
		}).length`
		if count := evaluate[int](t, b, spills); count > 0 {
			t.Errorf("in a wider font, %d legend entries spill over", count)
		}
		const whole = `{ const figure = document.querySelector("#fit-ranking .wide svg"), box = (e) => e.getBoundingClientRect();
		const rowsBegin = Math.min(...[...figure.querySelectorAll("circle[data-tip]")].map(dot => box(dot).left));
		[...figure.querySelectorAll("text")].filter(e => e.textContent.includes("long name") && box(e).left >= box(figure).left && box(e).right < rowsBegin).length }`
		if count := evaluate[int](t, b, whole); count != 2 {
			t.Errorf("in a wider font, %d of 2 long row labels have room", count)
		}
	})
	t.Run("phone", func(t *testing.T) {
		must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(400, 900)))
		const covered = `{ const boxes = (selector) => [...document.querySelectorAll("#fit-ranking .narrow " + selector)].map(e => e.getBoundingClientRect());
		const dots = boxes("circle[data-tip]"), texts = boxes("text");
		dots.length ? dots.filter(d => texts.some(t => d.top < t.bottom && t.top < d.bottom)).length : -1 }`
		if count := evaluate[int](t, b, covered); count != 0 {
			t.Errorf("%d dots of the ranking reach into a line of labels", count)
		}
	})
	t.Run("print", func(t *testing.T) {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"})
		must(t, err)
		must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(700, 900)))
		const widest = `for (const fold of document.querySelectorAll("details")) fold.open = true;
		Math.max(...[...document.querySelectorAll("table")].map(table => table.getBoundingClientRect().right))`
		if right := evaluate[float64](t, b, widest); right > 701 {
			t.Errorf("on a sheet 700 pixels wide, a table ends at %v", right)
		}
	})
}

var tipLine = regexp.MustCompile(`^(.*)\|([\d.]+)\|(?:at ([\d,]+))?`)

// checkTip holds each value of the tip to the median of the runs' curves, at the epoch that the tip names for it.
func (b *tab) checkTip(t *testing.T, run *pipelinetest.Run, stage string) (epoch string) {
	t.Helper()
	lines := evaluate[[]string](t, b, `tip.hidden ? [] : [...tip.children].map(line => [...line.childNodes].map(part => part.textContent).filter(Boolean).join("|") + "|")`)
	if len(lines) < 3 {
		t.Fatalf("the tip is %q", lines)
	}
	epoch = strings.Trim(lines[0], "Epoch |")
	for _, line := range lines[1:] {
		parts := tipLine.FindStringSubmatch(line)
		named := epoch
		if parts[3] != "" {
			named = parts[3]
		}
		row, err := strconv.Atoi(strings.ReplaceAll(named, ",", ""))
		must(t, err)
		var values []float64
		for _, result := range run.Results(stage) {
			if strings.HasSuffix(parts[1], result.Point[0].Label.String()) {
				curve, _ := result.Table("curve")
				values = append(values, curve[1].Numbers[row-1])
			}
		}
		slices.Sort(values)
		if want := fmt.Sprintf("%.4g", values[len(values)/2]); parts[2] != want {
			t.Errorf("the tip %q is wrong: at epoch %d, %s has %s", lines, row, parts[1], want)
		}
	}
	return epoch
}

func (b *tab) checkKeys(t *testing.T, run *pipelinetest.Run) {
	press := func(keys string) { must(t, chromedp.Do(b.ctx, chromedp.KeyEvent(keys))) }
	focus := func(figure string) {
		evaluate[int](t, b, fmt.Sprintf(`document.querySelector("#%s .wide svg").focus(), new Promise(requestAnimationFrame), 0`, figure))
	}
	const ticks = `[...document.querySelectorAll("#fit-sse-by-epoch .wide .grid text[text-anchor=middle]")].map(e => e.textContent).join(" ")`
	focus("fit-sse-by-epoch")
	whole := evaluate[string](t, b, ticks)
	press(kb.ArrowRight + kb.ArrowRight)
	if epoch := b.checkTip(t, run, "fit"); epoch != "2" {
		t.Errorf("two steps led to epoch %s", epoch)
	}
	press("+++")
	zoomed := evaluate[string](t, b, ticks)
	press(kb.Escape)
	if zoomed == whole || strings.Contains(zoomed, ".") || evaluate[string](t, b, ticks) != whole {
		t.Errorf("the ticks were %s, and zoomed %s", whole, zoomed)
	}
	focus("fit-ranking")
	press(kb.End)
	if got := evaluate[string](t, b, `tip.hidden ? "" : tip.textContent`); got != "a rather long name for a setting: 32" {
		t.Errorf("the ranking's last mark reads %q", got)
	}
}

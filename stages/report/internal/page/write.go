package page

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/ngpipe/ngpipe/stages/report/internal/figure"
	"github.com/ngpipe/ngpipe/stages/report/internal/scene"
)

var (
	//go:embed report.html
	layout string
	//go:embed report.css
	style template.CSS
	//go:embed report.js
	script template.JS
)

// File is one of a report's files.
type File struct {
	Name   string
	Format string
	Data   []byte
}

// printers draw a figure in the formats that a recipe may ask for.
var printers = map[string]func(scene.Scene) ([]byte, error){"pdf": scene.Scene.PDF, "png": scene.Scene.PNG}

type pageView struct {
	Page
	Lead               []Answer
	Sections           []sectionView
	Light, Dark, Style template.CSS
	Script             template.JS
}

type sectionView struct {
	Section
	ID     string
	Blocks []*blockView
}

type blockView struct {
	Block
	ID                 string
	Wide, Narrow, Rows template.HTML
	Plot               *plot
	Files              []File
}

// Files gives report.html and then the files beside it, with each figure as SVG and in the formats named.
func (p Page) Files(formats []string) ([]File, error) {
	view := p.view()
	var drawing errgroup.Group
	drawing.SetLimit(runtime.GOMAXPROCS(0))
	var blocks []*blockView
	for _, section := range view.Sections {
		blocks = append(blocks, section.Blocks...)
	}
	for _, block := range blocks {
		drawing.Go(func() error { return block.draw(formats) })
	}
	if err := drawing.Wait(); err != nil {
		return nil, err
	}
	var html bytes.Buffer
	if err := template.Must(template.New("report").Parse(layout)).Execute(&html, view); err != nil {
		return nil, err
	}
	files := []File{{Name: "report.html", Data: html.Bytes()}}
	for _, block := range blocks {
		files = append(files, block.Files...)
	}
	return files, nil
}

func (p Page) view() pageView {
	view := pageView{Page: p, Light: template.CSS(scene.Variables(false)), Dark: template.CSS(scene.Variables(true)), Style: style, Script: script}
	taken := names{"tip": true, "hint": true, "theme": true}
	for i, s := range p.Sections {
		if i == 0 {
			view.Lead, s.Answers = s.Answers, nil
		}
		section := sectionView{Section: s, ID: taken.claim(s.Name)}
		for _, folded := range []bool{false, true} {
			for _, b := range s.Blocks {
				if b.Folded == folded {
					section.Blocks = append(section.Blocks, &blockView{Block: b, ID: taken.claim(section.ID + "-" + b.Name)})
				}
			}
		}
		view.Sections = append(view.Sections, section)
	}
	return view
}

// names holds the names given out so far, which serve as both anchors and file names.
type names map[string]bool

// claim makes a name that every file system takes, whether or not it tells case apart.
func (n names) claim(wanted string) string {
	const longest = 60
	words := strings.FieldsFunc(strings.ToLower(wanted), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	letters := []rune(strings.Join(words, "-"))
	base := string(letters[:min(len(letters), longest)])
	name := base
	for count := 2; n[name] || name == ""; count++ {
		name = base + "_" + strconv.Itoa(count)
	}
	n[name] = true
	return name
}

func (b *blockView) draw(formats []string) error {
	add := func(extension, format string, data []byte) {
		b.Files = append(b.Files, File{Name: b.ID + "." + extension, Format: format, Data: data})
	}
	if b.Figure != nil {
		wide, narrow := b.Figure.Draw(figure.Wide), b.Figure.Draw(figure.Narrow)
		wide.Title, narrow.Title = b.Title, b.Title
		b.Wide, b.Narrow = template.HTML(wide.Inline()), template.HTML(narrow.Inline())
		if xy, ok := b.Figure.(figure.XY); ok {
			b.Plot = newPlot(xy)
		}
		add("svg", "SVG", wide.SVG())
		for _, format := range slices.Sorted(maps.Keys(printers)) {
			if !slices.Contains(formats, format) {
				continue
			}
			data, err := printers[format](wide)
			if err != nil {
				return fmt.Errorf("drawing %s.%s: %w", b.ID, format, err)
			}
			add(format, strings.ToUpper(format), data)
		}
	}
	if b.CSV != nil {
		add("csv", "CSV", b.CSV)
	}
	if b.Table != nil {
		b.Rows = template.HTML(b.Table.html())
		if b.Table.Typeset {
			add("md", "Markdown", append(b.Table.markdown(), markdown.paragraph("", b.Caption)...))
			add("tex", "LaTeX", append(b.Table.latex(), latex.paragraph("% ", b.Caption)...))
		}
	}
	return nil
}

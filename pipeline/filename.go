package pipeline

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/ngpipe/ngpipe/cache"
)

// deviceName matches what Windows takes for a device, with any extension.
var deviceName = regexp.MustCompile(`^(?i:con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)`)

// FileName turns any text into one name of a path. It escapes what a file system could misread as in a URL,
// and ends a long text with its hash.
func FileName(text string) string { return fileName(text, false) }

// fileName can also escape every letter that a file system may take for another.
func fileName(text string, exact bool) string {
	const longest = 120
	var name strings.Builder
	for i, r := range text {
		if name.Len() > longest {
			return name.String() + "~" + cache.HashOf([]byte(text)).String()[:12]
		}
		switch {
		case exact && (unicode.IsUpper(r) || r > unicode.MaxASCII):
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&name, "%%%02X", b)
			}
		case strings.ContainsRune(`/\:*?"<>|%`, r) || unicode.IsControl(r),
			(i == 0 || i == len(text)-1) && (r == '.' || r == ' '),
			i == 0 && deviceName.MatchString(text):
			fmt.Fprintf(&name, "%%%02X", r)
		default:
			name.WriteRune(r)
		}
	}
	return name.String()
}

// FileNames is FileName for texts that share a folder. Those that differ only in case, or in how
// their accents are encoded, get names that stay apart on macOS and Windows.
func FileNames(texts []string) []string {
	folded, first, clashes := make([]string, len(texts)), make(map[string]string, len(texts)), map[string]bool{}
	for i, text := range texts {
		folded[i] = strings.ToLower(norm.NFC.String(text))
		if other, taken := first[folded[i]]; !taken {
			first[folded[i]] = text
		} else if other != text {
			clashes[folded[i]] = true
		}
	}
	names := make([]string, len(texts))
	for i, text := range texts {
		names[i] = fileName(text, clashes[folded[i]])
	}
	return names
}

// String gives the coordinate as AXIS=VALUE.
func (c Coordinate) String() string { return c.Axis + "=" + c.Label.String() }

// Folders names the folders for the files of a plan's steps.
type Folders struct {
	stages map[string]string
	labels map[*plannedStage][][]string
}

// Folders returns the names of the plan's folders.
func (p *Plan) Folders() Folders {
	f := Folders{map[string]string{}, map[*plannedStage][][]string{}}
	var names []string
	for _, s := range p.stages {
		names = append(names, s.name)
	}
	for i, name := range FileNames(names) {
		f.stages[names[i]] = name
	}
	return f
}

// OfStage is the folder of a step's stage.
func (f Folders) OfStage(step *Step) string { return f.stages[step.stage.name] }

// Of is a step's folder, below the recipe's and with forward slashes.
func (f Folders) Of(step *Step) string {
	s := step.stage
	if f.labels[s] == nil {
		for _, a := range s.axes {
			texts := make([]string, len(a.Labels))
			for i, label := range a.Labels {
				texts[i] = Coordinate{a.Name, label}.String()
			}
			f.labels[s] = append(f.labels[s], FileNames(texts))
		}
	}
	folder := f.OfStage(step)
	for i, names := range f.labels[s] {
		folder += "/" + names[s.coordinate(step.point, i)]
	}
	if step.InLoop() {
		folder += "/round=" + strconv.Itoa(step.Round)
	}
	if step.beam() > 0 {
		folder += "/beam=" + strconv.Itoa(step.beam())
	}
	return folder
}

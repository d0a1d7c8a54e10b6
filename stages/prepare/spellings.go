package prepare

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/ngpipe/ngpipe/stages/data"
)

// spellings lists the usual ways to write some categories, each with the place that [data.Field.Places] gives it.
// A graph needs them listed, since the operators that every runtime has cannot change a text.
func spellings(categories []string) (texts []string, places []int) {
	title := cases.Title(language.Und)
	var usual []string
	for _, category := range categories {
		if category == "" {
			usual = append(usual, "")
			continue
		}
		lower, gist := strings.ToLower(category), data.Gist(category)
		_, first := utf8.DecodeRuneInString(lower)
		usual = append(usual, category, category+" ", gist, gist+".0",
			lower, strings.ToUpper(category), title.String(category), strings.ToUpper(lower[:first])+lower[first:])
	}
	slices.Sort(usual)
	usual = slices.Compact(usual)
	for i, place := range (data.Field{Categories: categories}).Places(usual)[1:] {
		if place != data.Unseen {
			texts, places = append(texts, usual[i]), append(places, int(place))
		}
	}
	return texts, places
}

package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/width"
)

// Unseen is the index of a category that the training rows did not have.
const Unseen = -1

// Float is the precision of encoded features.
type Float interface{ float32 | float64 }

// Bind picks each field's column by name, and gives it the field's type.
func (fields Fields) Bind(columns []Column) ([]Column, error) {
	byName := make(map[string]int, len(columns))
	for i, c := range columns {
		byName[c.Name] = i
	}
	bound := make([]Column, len(fields))
	for i, f := range fields {
		at, found := byName[f.Name]
		if !found {
			return nil, fmt.Errorf("the model needs a column %q, which these rows lack", f.Name)
		}
		if first := columns[byName[fields[0].Name]]; columns[at].Len() != first.Len() {
			return nil, fmt.Errorf("column %q has %d rows, but %q has %d", f.Name, columns[at].Len(), first.Name, first.Len())
		}
		if !f.IsNumber() {
			bound[i] = columns[at].AsCategories()
			continue
		}
		var err error
		if bound[i], err = columns[at].asNumbers(); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

func (c Column) asNumbers() (Column, error) {
	if !c.Categorical {
		return c, nil
	}
	values := []float64{math.NaN()}
	for _, label := range c.Labels {
		x, isNumber := labelNumber(label)
		if !isNumber {
			return Column{}, fmt.Errorf("the model needs numbers in column %q, which holds %q", c.Name, label)
		}
		values = append(values, x)
	}
	numbers := make([]float64, len(c.Codes))
	for i, code := range c.Codes {
		numbers[i] = values[code+1]
	}
	return Numbers(c.Name, numbers), nil
}

// Indexes gives each row's place in Categories, or Unseen. For a target, that is its class.
func (f Field) Indexes(c Column) []int32 {
	places, indexes := f.Places(c.Labels), make([]int32, len(c.Codes))
	for i, code := range c.Codes {
		indexes[i] = places[code+1]
	}
	return indexes
}

// A PreparedField is a field with what it takes to read a column worked out once, for the many blocks of a file.
// It is safe for concurrent use.
type PreparedField struct {
	*Field
	features     func() []Feature
	exact, loose func() map[string]int32 // the categories' places by their labels, and by their gists
}

func (f *Field) prepared() PreparedField {
	return PreparedField{f, sync.OnceValue(f.Features), sync.OnceValue(f.placesByLabel), sync.OnceValue(f.placesByGist)}
}

// Prepared prepares each field. The fields must not change afterwards.
func (fields Fields) Prepared() []PreparedField {
	prepared := make([]PreparedField, len(fields))
	for i := range fields {
		prepared[i] = fields[i].prepared()
	}
	return prepared
}

// Places maps a column's code+1 to its place in Categories. A label that matches none exactly may match
// the only one that has the same Gist, since programs and people differ on 1 or 1.0, and on yes or Yes.
func (f Field) Places(labels []string) []int32 { return f.prepared().places(labels) }

func (f PreparedField) places(labels []string) []int32 {
	exact := f.exact()
	places := make([]int32, len(labels)+1)
	for i, label := range slices.Concat([]string{""}, labels) {
		place, found := exact[label]
		if !found && label != "" {
			place, found = f.loose()[Gist(label)]
		}
		if places[i] = place; !found {
			places[i] = Unseen
		}
	}
	return places
}

func (f *Field) placesByLabel() map[string]int32 {
	places := make(map[string]int32, len(f.Categories))
	for i, category := range f.Categories {
		places[category] = int32(i)
	}
	return places
}

func (f *Field) placesByGist() map[string]int32 {
	places := make(map[string]int32, len(f.Categories))
	for i, category := range f.Categories {
		gist := Gist(category)
		_, taken := places[gist]
		if places[gist] = int32(i); taken {
			places[gist] = Unseen
		}
	}
	return places
}

var plainPunctuation = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`, "–", "-", "—", "-", "−", "-")

// Gist is a label without its letter case, typography, final period and way of spelling a number.
func Gist(label string) string {
	if x, isNumber := labelNumber(strings.Replace(label, ",", ".", 1)); isNumber && math.Abs(x) < 1<<53 {
		return string(AppendNumber(nil, x))
	}
	plain := strings.Join(strings.Fields(plainPunctuation.Replace(width.Fold.String(label))), " ")
	return cmp.Or(strings.ToLower(strings.TrimSuffix(plain, ".")), plain)
}

// FarDeviations is the distance at which a value may well be in another unit than in training.
const FarDeviations = 5

// A Gap counts the values of a column that a model has to fill in, or knows little of.
type Gap struct {
	Missing, Unseen int
	Wild            int    // numbers that the field does not trust
	Far             int    // numbers over FarDeviations from the training mean
	Example         string // of the unseen categories or wild numbers
}

// Gap counts a matching column's missing values and unseen categories.
func (f Field) Gap(c Column) Gap { return f.prepared().Gap(c) }

// Gap is [Field.Gap].
func (f PreparedField) Gap(c Column) (gap Gap) {
	reach := FarDeviations * f.Spread
	if f.Type == RobustNumber {
		reach *= 4 // its spread may be a quarter of the deviation
	}
	if f.Spread == 0 || f.Spread == 1 && f.Center == 0 { // constant, or not scaled
		reach = math.Inf(1)
	}
	bounds := f.Bounds()
	for _, x := range c.Numbers {
		switch {
		case bounds.IsWild(x):
			gap.Wild++
			if gap.Example == "" {
				gap.Example = string(AppendNumber(nil, x))
			}
		case math.Abs(x-f.Center) <= reach:
		case math.IsNaN(x):
			gap.Missing++
		default:
			gap.Far++
		}
	}
	if !c.Categorical {
		return gap
	}
	places := f.places(c.Labels)
	for _, code := range c.Codes {
		if code == Missing {
			gap.Missing++
		} else if places[code+1] == Unseen {
			gap.Unseen, gap.Example = gap.Unseen+1, cmp.Or(gap.Example, c.Labels[code])
		}
	}
	return gap
}

// Add counts a later piece of the column too.
func (g *Gap) Add(later Gap) {
	*g = Gap{g.Missing + later.Missing, g.Unseen + later.Unseen, g.Wild + later.Wild, g.Far + later.Far, cmp.Or(g.Example, later.Example)}
}

// UnseenNote tells people of the column's unseen categories, or is "" if there were none.
func (g Gap) UnseenNote(column string) string {
	if g.Unseen == 0 {
		return ""
	}
	return fmt.Sprintf("%q: a category that training never saw, such as %q, stands in %s and is taken as the average one",
		column, g.Example, Count(g.Unseen, "row"))
}

// WildNote tells people of the column's wild numbers, or is "" if there were none.
func (g Gap) WildNote(column string) string {
	if g.Wild == 0 {
		return ""
	}
	return fmt.Sprintf("%q: a number far outside those of training, such as %s, stands in %s and is taken as missing",
		column, g.Example, Count(g.Wild, "row"))
}

// Count puts a number before a noun with a regular plural.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

package sheet

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngpipe/ngpipe/stages/data"
)

// Read reads CSV that a program wrote, and guesses nothing: it has commas, decimal points and a header
// on its first line. A column is numbers if all of its values are, and else text.
func Read(in io.Reader, name string) ([]data.Column, error) {
	records, err := csv.NewReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder()))).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if len(records) == 0 {
		return nil, fmt.Errorf("%s is empty", name)
	}
	columns, texts := make([]data.Column, len(records[0])), make([]string, len(records)-1)
	for i, name := range distinctNames(records[0]) {
		for row, record := range records[1:] {
			texts[row] = record[i]
		}
		if numbers, ok := plainNumbers(texts); ok {
			columns[i] = data.Numbers(name, numbers)
		} else {
			columns[i] = data.Categories(name, texts)
		}
	}
	return columns, nil
}

// identifier matches digits that a number would lose some of, such as 007.
var identifier = regexp.MustCompile(`^(0\d+|\d{17,})$`)

func plainNumbers(texts []string) (numbers []float64, ok bool) {
	for _, text := range texts {
		x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if slices.Contains(missingWords, text) {
			x = math.NaN()
		} else if err != nil || strings.ContainsAny(text, "xX_") || identifier.MatchString(text) {
			return nil, false
		}
		numbers = append(numbers, x)
	}
	return numbers, true
}

package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/stages/sheet"
)

// A column is how a recipe names a column: by its name, or by its number from 1.
type column struct {
	name   string
	number int
}

func (c column) MarshalJSON() ([]byte, error) {
	if c.number > 0 {
		return json.Marshal(c.number)
	}
	return json.Marshal(c.name)
}

func (c *column) UnmarshalJSON(text []byte) error {
	var number float64
	if json.Unmarshal(text, &number) == nil && number >= 1 && number < math.MaxInt32 && number == math.Trunc(number) {
		c.number = int(number)
	} else if json.Unmarshal(text, &c.name) != nil || c.name == "" {
		return fmt.Errorf("%s is neither a column's name in quotes nor its number, counted from 1", text)
	}
	return nil
}

func (c column) find(key string, r *sheet.Reader) (int, error) {
	if 1 <= c.number && c.number <= len(r.Names) {
		return c.number - 1, nil
	}
	return r.Locate(key, cmp.Or(c.name, strconv.Itoa(c.number)))
}

// columns are one column or a list of them.
type columns []column

func (list columns) MarshalJSON() ([]byte, error) { return json.Marshal(append([]column{}, list...)) }

func (list *columns) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]column)(list))
	}
	*list = make(columns, 1)
	return (*list)[0].UnmarshalJSON(text)
}

func (list columns) isAll() bool { return len(list) == 1 && list[0].name == "all" }

func (list columns) names() (names []string) {
	for _, c := range list {
		if c.name != "" {
			names = append(names, c.name)
		}
	}
	return names
}

// paths are one path or a list of them.
type paths []string

func (list paths) MarshalJSON() ([]byte, error) {
	if len(list) == 1 {
		return json.Marshal(list[0])
	}
	return json.Marshal(append([]string{}, list...))
}

func (list *paths) UnmarshalJSON(text []byte) error {
	*list = paths{""}
	if json.Unmarshal(text, &(*list)[0]) != nil && json.Unmarshal(text, (*[]string)(list)) != nil {
		return errors.New("write a file's path in quotes, or a list of them")
	}
	return nil
}

// lags count back from 1, the latest value that is known.
type lags []int

// A column has at most so many lags, none of them farther.
const (
	mostLags    = 1000
	farthestLag = 1_000_000
)

func (list lags) MarshalJSON() ([]byte, error) { return json.Marshal(append([]int{}, list...)) }

func (list *lags) UnmarshalJSON(text []byte) error {
	var count int
	*list = lags{}
	if json.Unmarshal(text, &count) == nil && 0 <= count && count <= mostLags {
		for lag := range count {
			*list = append(*list, lag+1)
		}
		return nil
	}
	err := json.Unmarshal(text, (*[]int)(list))
	if err != nil || len(*list) > mostLags || slices.ContainsFunc(*list, func(lag int) bool { return lag < 1 || lag > farthestLag }) {
		return fmt.Errorf("write up to %d whole numbers, such as [1, 2, 7], where 1 is the latest known value, or 3 for [1, 2, 3]", mostLags)
	}
	slices.Sort(*list)
	*list = slices.Compact(*list)
	return nil
}

// A holdout is a share of the table's rows, or a file of other rows.
type holdout struct {
	share float64
	path  string
}

func (h holdout) MarshalJSON() ([]byte, error) {
	if h.path != "" {
		return json.Marshal(h.path)
	}
	return json.Marshal(h.share)
}

func (h *holdout) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &h.share) == nil && 0 <= h.share && h.share < 1 {
		return nil
	}
	if json.Unmarshal(text, &h.path) == nil && h.path != "" {
		if _, err := strconv.ParseFloat(strings.TrimSuffix(h.path, "%"), 64); err != nil {
			return nil
		}
	}
	return errors.New("write a share of the rows below 1, such as 0.2, or 0 for none, or a file's path in quotes")
}

// advise words a fix as a key of the stage.
func advise(key, value string) string {
	switch key {
	case "header", "header_lines", "skip", "ragged":
		return fmt.Sprintf("set %s = %s", key, value)
	case "missing", "categorical", "ignore", "features":
		return fmt.Sprintf("set %s = [%.60q]", key, value)
	}
	return fmt.Sprintf("set %s = %q", key, value)
}

package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline"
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

// find lets a name and a number stand in for each other where there is no column of that sort.
func (c column) find(key string, r *sheet.Reader) (int, error) {
	name, number := c.name, c.number
	if number > len(r.Names) {
		name = strconv.Itoa(number)
	}
	if name != "" {
		if at, found := r.Find(name); found {
			return at, nil
		}
		number, _ = strconv.Atoi(name)
	}
	if 1 <= number && number <= len(r.Names) {
		return number - 1, nil
	}
	cause := fmt.Sprintf("%s: there is no column %q%s", key, name, pipeline.Suggest(name, r.Names))
	if number > 0 || !r.HasHeader {
		cause = fmt.Sprintf("%s: there is no column %q; the table (%s) has columns 1 to %d", key, name, r.Layout(), len(r.Names))
	}
	var fixes []sheet.Fix
	if !r.HasHeader && number == 0 {
		fixes = append(fixes, sheet.Fix{If: "its first row names the columns", Key: "header", Value: "true"})
	}
	return 0, r.Fault(0, sheet.NoColumn, cause, fixes...)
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
	case "header", "skip":
		return fmt.Sprintf("set %s = %s", key, value)
	case "missing", "categorical", "ignore", "features":
		return fmt.Sprintf("add it to %s = [%.60q]", key, value)
	}
	return fmt.Sprintf("set %s = %q", key, value)
}

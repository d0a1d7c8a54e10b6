package data

import "slices"

// A Source is what must be known of the file that a dataset came from, to read new rows in the same way.
type Source struct {
	Unnamed int      `json:"unnamed_columns,omitempty"` // how many columns it had, if it had no header
	Missing []string `json:"missing,omitempty"`         // what stood for a missing value, besides the usual words
	// These are the keys of those names. Literal is kept only for the columns that steps read, since a model has its categories.
	Literal         []string `json:"literal,omitempty"`
	Encoding        string   `json:"encoding,omitempty"`
	DetectionLimits string   `json:"detection_limits,omitempty"`

	Preparation Preparation `json:"preparation,omitzero"`
	// LogTargets are the targets whose logarithms a model is to fit. The rows hold the targets themselves.
	LogTargets []string `json:"log_targets,omitempty"`
	// Prepared says that a stage has changed the rows' values in a way that no model can repeat.
	Prepared bool `json:"prepared,omitempty"`
}

// TakesLog reports whether a model is to fit the logarithm of a target.
func (s Source) TakesLog(target string) bool { return slices.Contains(s.LogTargets, target) }

// A Preparation says how columns are made from those of a file. A dataset's rows hold what it made, and a model
// keeps it in order to take raw rows. The package prepare runs it.
type Preparation struct {
	// Reads lists the file's columns that the steps and the series need.
	Reads []RawColumn `json:"reads,omitempty"`
	// Steps come after those that they need.
	Steps  []Step  `json:"steps,omitempty"`
	Series *Series `json:"series,omitempty"`
}

// A RawColumn is a column of a file.
type RawColumn struct {
	Name string `json:"name"`
	Text bool   `json:"text,omitempty"`
	// Dates is "day_first" or "month_first", if it holds dates that could be read in both ways.
	Dates string `json:"dates,omitempty"`
	// Labels lists its texts if they all stand for numbers, as "4" and "true" do.
	Labels []string `json:"labels,omitempty"`
	// Precise says that its numbers vary only in digits that float32 lacks.
	Precise bool `json:"precise,omitempty"`
}

// A Step makes one column, by one of Formula, Days and Lag.
type Step struct {
	Name    string `json:"name"`
	Formula string `json:"formula,omitempty"`
	// Days names a column of dates, which become days since 1970 by their own clocks.
	Days string `json:"days,omitempty"`
	// Lag names a column whose value is taken from the row that lies Back steps earlier in the series.
	Lag  string `json:"lag,omitempty"`
	Back int    `json:"back,omitempty"`
}

// A Series says which rows follow each other.
type Series struct {
	Time  string `json:"time,omitempty"`  // without one, each row is a step
	Group string `json:"group,omitempty"` // whose values tell several series apart
	// A step is Step of the Unit, which is "number", "second", "day", "weekday" or "month".
	Unit string  `json:"unit"`
	Step float64 `json:"step"`
}

package sheet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
)

// A Format settles what a file leaves open. The zero value finds out everything.
type Format struct {
	Sheet           Name   `toml:"sheet" type:"text or number" doc:"A workbook's sheet, by its name or its number from 1. If not set, the only one that has the target, or else the only one with a table."`
	Separator       string `toml:"separator" doc:"One character, \"tab\", or \"space\" for runs of blanks. Found from the file if not set."`
	Decimal         string `toml:"decimal" doc:"The decimal mark, \".\" or \",\". Found from the file if not set."`
	Header          *bool  `toml:"header" doc:"Whether a line names the columns. Found from the file if not set."`
	HeaderLines     int    `toml:"header_lines" min:"0" doc:"How many lines the header takes, with the names on the first. A line of units is found without it."`
	Skip            int    `toml:"skip" min:"0" doc:"How many lines to ignore at the top. Titles are recognized without it."`
	End             string `toml:"end" doc:"The table ends above the first row that begins with this text."`
	Ragged          bool   `toml:"ragged" doc:"Allow rows of the wrong length. Extra cells are ignored, and absent cells are missing values."`
	Encoding        string `toml:"encoding" doc:"The encoding of text that is not UTF-8, such as \"windows-1252\". UTF-16 with a byte-order mark needs none."`
	Missing         Words  `toml:"missing" type:"text, number or list" doc:"Words or numbers that stand for a missing value, besides an empty cell, NA, N/A, NaN, null and ?."`
	DetectionLimits string `toml:"detection_limits" doc:"What a value such as <0.01 is read as: \"half\" of the limit, the \"limit\" itself, or \"zero\". One such as >100 is then the limit."`
	Literal         Words  `toml:"literal" type:"text or list" doc:"Words that usually mean a missing value but are categories in this table, such as \"NA\"."`
}

// A Name is what a recipe gives as a text or a number.
type Name string

// UnmarshalJSON takes a number as it is written.
func (n *Name) UnmarshalJSON(text []byte) error {
	if isNumber(text) {
		*n = Name(text)
	} else if json.Unmarshal(text, (*string)(n)) != nil {
		return fmt.Errorf("%s is neither a text in quotes nor a number", text)
	}
	return nil
}

// Words are what a recipe gives as a text, a number or a list of those.
type Words []string

// MarshalJSON gives a list of texts.
func (w Words) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, w...)) }

// UnmarshalJSON takes a number as it is written.
func (w *Words) UnmarshalJSON(text []byte) error {
	items := []json.RawMessage{text}
	if text[0] == '[' {
		items = nil
		json.Unmarshal(text, &items) // it is valid JSON
	}
	*w = make(Words, len(items))
	for i, item := range items {
		if err := (*Name)(&(*w)[i]).UnmarshalJSON(item); err != nil {
			return err
		}
	}
	return nil
}

var separatorNames = map[string]byte{"tab": '\t', "space": ' ', "comma": ',', "semicolon": ';'}

func (f Format) separator() (separator byte, ok bool) {
	if len(f.Separator) == 1 {
		return f.Separator[0], !strings.Contains("\"\r\n0123456789.+-eE", f.Separator)
	}
	separator, ok = separatorNames[f.Separator]
	return separator, ok
}

// Check returns the first key that has a wrong value, and what is wrong with it.
func (f Format) Check() (key string, err error) {
	if _, ok := f.separator(); !ok && f.Separator != "" {
		return "separator", fmt.Errorf(`separator cannot be %q: give one character such as ";", or "tab" or "space"`, f.Separator)
	}
	if !slices.Contains([]string{"", ".", ","}, f.Decimal) {
		return "decimal", fmt.Errorf(`decimal must be "." or ",", not %q`, f.Decimal)
	}
	if _, known := limitShares[f.DetectionLimits]; !known && f.DetectionLimits != "" {
		return "detection_limits", fmt.Errorf(`detection_limits must be "half", "limit" or "zero", not %q`, f.DetectionLimits)
	}
	if _, err := htmlindex.Get(f.Encoding); err != nil && f.Encoding != "" {
		return "encoding", fmt.Errorf(`encoding cannot be %q: give a name such as "utf-8", "windows-1252" or "shift_jis"`, f.Encoding)
	}
	return "", nil
}

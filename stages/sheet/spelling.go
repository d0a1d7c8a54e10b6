package sheet

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// missingWords stand for a missing value in any column, and missingNumbers only among numbers,
// since elsewhere they are often categories.
var (
	missingWords   = []string{"", "?", "NA", "N/A", "n/a", "#N/A", "#NA", "#NV", "#N/B", "#N/D", "<NA>", "NaN", "nan", "NULL", "null", `\N`}
	missingNumbers = []string{"-", "--", "–", "—", ".", "..", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "missing"}
)

// limitShares say how much of a detection limit stands for a value below it.
var limitShares = map[string]float64{"zero": 0, "half": 0.5, "limit": 1}

// cutLimit takes the sign off a value such as <5 or ≥ 100.
func cutLimit(cell []byte) (number []byte, isBelow bool) {
	if rest := bytes.TrimLeft(cell, "<≤"); len(rest) < len(cell) {
		return bytes.TrimLeft(rest, "= "), true
	}
	if rest := bytes.TrimLeft(cell, ">≥"); len(rest) < len(cell) {
		return bytes.TrimLeft(rest, "= "), false
	}
	return cell, false
}

func isLimit(cell []byte) bool {
	number, _ := cutLimit(cell)
	return len(number) < len(cell) && isNumber(number)
}

// A spelling is how a file writes numbers and missing values.
type spelling struct {
	mark byte // the decimal mark that plain numbers have, or noMark if even that is in doubt
	// settled says that the mark is certain, so that the other one groups thousands.
	settled   bool
	missing   map[string]bool
	units     []rune    // for each column, the percent or currency sign in its first rows, or 0
	limits    string    // a key of limitShares, or "" if they are no numbers
	sentinels []float64 // numbers that stand for a missing value
}

func newSpelling(f Format) spelling {
	s := spelling{mark: '.', settled: f.Decimal != "", missing: map[string]bool{}, limits: f.DetectionLimits}
	if s.settled {
		s.mark = f.Decimal[0]
	}
	for _, word := range missingWords {
		s.missing[word] = word == "" || !slices.Contains(f.Literal, word)
	}
	for _, word := range f.Missing {
		s.missing[clean(word)] = true
		if x, ok := parseWritten(bytes.Replace([]byte(word), []byte(","), []byte("."), 1), '.'); ok {
			s.sentinels = append(s.sentinels, x)
		}
	}
	return s
}

// clean gives a label or a name one form, whatever spaces surround it and however its accents are stored.
func clean(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		text = strings.Map(func(r rune) rune {
			switch {
			case r == 0 || r == '\r' && strings.Contains(text, "\r\n") || r == '\ufeff' || r == '\u200b':
				return -1
			case r == '\r':
				return '\n'
			case unicode.Is(unicode.Zs, r):
				return ' '
			}
			return r
		}, norm.NFC.String(text))
	}
	return unguard(strings.TrimSpace(text))
}

// isMissingNumber reports whether a cell that is no number stands for a missing one.
func (s *spelling) isMissingNumber(cell []byte) bool {
	if s.missing[string(cell)] {
		return true
	}
	word := clean(string(cell))
	return s.missing[word] || slices.Contains(missingNumbers, strings.ToLower(word))
}

// number reads a cell of a column of numbers. A missing value is NaN.
func (s *spelling) number(cell []byte) (x float64, ok bool) {
	if s.missing[string(cell)] {
		return math.NaN(), true
	}
	switch x, end, plain := parsePlain(cell, 0, s.mark); {
	case plain && end == len(cell):
		return x, true
	case s.limits != "" && isLimit(cell):
		limit, isBelow := cutLimit(cell)
		if x, ok = s.number(limit); isBelow {
			x *= limitShares[s.limits]
		}
		return x, ok
	case s.settled:
		if x, ok = parseWritten(cell, s.mark); ok {
			return x, true
		}
	default:
		if r := readBothWays(cell); r.withPoint && !r.doubtful() {
			return r.byPoint, true
		} else if r.withComma && !r.withPoint {
			return r.byComma, true
		}
	}
	if unit := unitOf(cell); unit != 0 && string(bytes.Trim(cell, string(unit)+" \u00a0")) == "-" {
		return 0, true // as accountants write it
	}
	return math.NaN(), s.isMissingNumber(cell)
}

// unitOf returns a cell's percent or currency sign, or 0.
func unitOf(cell []byte) rune {
	for _, r := range string(cell) {
		if r == '%' || r == '$' || r > unicode.MaxASCII && unicode.Is(unicode.Sc, r) {
			return r
		}
	}
	return 0
}

// inUnit reports whether a number is in its column's unit. Accounts often give the currency only once.
func (s *spelling) inUnit(column int, cell []byte, x float64) bool {
	unit, usual := unitOf(cell), s.units[column]
	return unit == usual || x == 0 || math.IsNaN(x) || unit != '%' && usual != '%' && (unit == 0 || usual == 0)
}

// markVotes counts the cells that only one decimal mark explains.
type markVotes struct {
	point, comma int
	// grouped says that 3.750 stands beside 980, as if its point grouped thousands.
	grouped bool
}

// learn settles the decimal mark by the first rows, and returns what each column seems to hold: Number, or else Text.
func (s *spelling) learn(rows []record, width int, separator byte) []Type {
	guesses := make([]Type, width)
	s.units = make([]rune, width)
	var all markVotes
	for column := range guesses {
		numbers, words, votes := s.examine(rows, column)
		if guesses[column] = Text; numbers > 0 && words == 0 {
			guesses[column] = Number
		}
		if numbers > words {
			all = markVotes{all.point + votes.point, all.comma + votes.comma, all.grouped || votes.grouped}
		}
	}
	switch {
	case s.settled:
	case all.comma > 0 && all.point > 0: // each cell must then speak for itself
		s.mark = noMark
	case all.comma > 0:
		s.mark, s.settled = ',', true
	case all.point > 0:
		s.settled = true
	case separator == ';' || all.grouped && separator != ',':
		s.mark = noMark
	}
	return guesses
}

func (s *spelling) examine(rows []record, column int) (numbers, words int, votes markVotes) {
	whole, roundThousands := false, false
	for _, row := range rows {
		c := row.cell(column)
		if s.limits != "" && isLimit(c) {
			c, _ = cutLimit(c)
		}
		var r reading
		// Most cells are plain, and only a point before three digits can be in doubt.
		point := slices.Index(c, '.')
		_, end, plain := parsePlain(c, 0, '.')
		if r.withPoint = plain && end == len(c) && (point < 0 || len(c)-point != len(".000")); !r.withPoint {
			if r = readBothWays(c); s.units[column] == 0 && (r.withPoint || r.withComma) {
				s.units[column] = unitOf(c)
			}
		}
		switch marked := point >= 0 || slices.Contains(c, ','); {
		case !r.withPoint && !r.withComma:
			if !s.isMissingNumber(c) {
				words++
			}
			continue
		case !marked:
			whole = true
		case r.doubtful():
			roundThousands = roundThousands || bytes.HasSuffix(c, []byte("0"))
		case r.withPoint:
			votes.point++
		default:
			votes.comma++
		}
		numbers++
	}
	votes.grouped = whole && roundThousands
	return numbers, words, votes
}

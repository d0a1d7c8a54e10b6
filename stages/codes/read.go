package codes

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// ParseRows reads a matrix from rows of the digits 0 and 1, which may hold spaces.
func ParseRows(rows []string) (Matrix, error) {
	m := make(Matrix, len(rows))
	for i, row := range rows {
		digits := strings.ReplaceAll(row, " ", "")
		if digits == "" || strings.Trim(digits, "01") != "" {
			return nil, fmt.Errorf(`row %d must be bits, as in [1, 0, 1] or "101"`, i+1)
		}
		for _, digit := range []byte(digits) {
			m[i] = append(m[i], digit-'0')
		}
		if len(m[i]) != len(m[0]) {
			return nil, fmt.Errorf("row %d has %d bits, but row 1 has %d", i+1, len(m[i]), len(m[0]))
		}
	}
	return m, nil
}

// An alist is a file that is being read a number at a time.
type alist struct {
	lines *bufio.Scanner
	line  int
	words []string // that are left in the line
}

// next reads a number within bounds. Where those exclude 0, it passes over the zeros with which lists may be padded.
func (a *alist) next(what string, least, most int) (int, error) {
	for len(a.words) == 0 || least > 0 && a.words[0] == "0" {
		if len(a.words) > 0 {
			a.words = a.words[1:]
			continue
		}
		if !a.lines.Scan() {
			return 0, errors.Join(fmt.Errorf("it ends after line %d, where %s should follow", a.line, what), a.lines.Err())
		}
		a.line++
		text, _, _ := strings.Cut(strings.TrimPrefix(a.lines.Text(), "\ufeff"), "#")
		a.words = strings.Fields(text)
	}
	word := a.words[0]
	a.words = a.words[1:]
	number, err := strconv.Atoi(word)
	if err != nil || number < least || number > most {
		return 0, fmt.Errorf("line %d has %.20q where %s should be, a number from %d to %d", a.line, word, what, least, most)
	}
	return number, nil
}

// list reads several numbers.
func (a *alist) list(count int, what string, least, most int) (numbers []int, err error) {
	numbers = make([]int, count)
	for i := range numbers {
		if numbers[i], err = a.next(what, least, most); err != nil {
			return nil, err
		}
	}
	return numbers, nil
}

// rows reads a matrix that is given as the places of each row's ones.
func (a *alist) rows(weights []int, what string, columns int) (Matrix, error) {
	m := newMatrix(len(weights), columns)
	for i, weight := range weights {
		places, err := a.list(weight, what, 1, columns)
		if err != nil {
			return nil, err
		}
		for _, place := range places {
			m[i][place-1] = 1
		}
	}
	return m, nil
}

// ReadAlist reads a parity-check matrix in MacKay's format: the numbers of bits and checks, the greatest weights,
// each bit's weight, each check's, the checks of each bit, and the bits of each check.
func ReadAlist(file io.Reader) (Matrix, error) {
	a := &alist{lines: bufio.NewScanner(file)}
	a.lines.Buffer(nil, 1<<27)
	sizes, err := a.list(2, "the number of bits or of checks", 1, MaxLength)
	if err != nil {
		return nil, err
	}
	n, checks := sizes[0], sizes[1]
	weights, err := a.list(2+n+checks, "a weight", 0, max(n, checks))
	if err != nil {
		return nil, err
	}
	byBit, err := a.rows(weights[2:2+n], "a check of a bit", checks)
	if err != nil {
		return nil, err
	}
	byCheck, err := a.rows(weights[2+n:], "a bit of a check", n)
	if err != nil {
		return nil, err
	}
	for check, row := range byCheck {
		for bit, entry := range row {
			if entry != byBit[bit][check] {
				return nil, fmt.Errorf("its two halves disagree on whether check %d holds bit %d", check+1, bit+1)
			}
		}
	}
	return byCheck, nil
}

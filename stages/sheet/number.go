package sheet

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// noMark is a decimal mark that matches nothing in UTF-8 text.
const noMark = 0xFF

// maxDigits decimal digits always fit in a uint64.
const maxDigits = 19

var powersOfTen, powersOfFive = func() (tens [23]float64, fives [28]uint64) {
	tens[0], fives[0] = 1, 1
	for i := 1; i < len(tens); i++ {
		tens[i] = 10 * tens[i-1]
	}
	for i := 1; i < len(fives); i++ {
		fives[i] = 5 * fives[i-1]
	}
	return tens, fives
}()

// parsePlain reads the finite number that begins at text[at], as programs write one, and returns where
// it ends. It rounds exactly as strconv.ParseFloat does, but finds the end and the value in one pass.
func parsePlain(text []byte, at int, mark byte) (x float64, end int, ok bool) {
	if at >= len(text) {
		return 0, at, false
	}
	var sign uint64
	// Without a branch, since signs are as good as random.
	if text[at] == '-' {
		sign = 1
	}
	start := at + int(sign)
	if text[at] == '+' {
		start++
	}
	var mantissa uint64
	for end = start; end < len(text) && text[end]-'0' <= 9; end++ {
		mantissa = 10*mantissa + uint64(text[end]-'0')
	}
	digits, exponent := end-start, 0
	if end < len(text) && text[end] == mark {
		fraction := end + 1
		mantissa, end = moreDigits(text, fraction, mantissa)
		exponent = fraction - end
		digits -= exponent
	}
	if digits == 0 {
		return 0, at, false
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		var power int
		power, end = parseExponent(text, end)
		exponent += power
	}
	for i := start; digits > maxDigits && (text[i] == '0' || text[i] == mark); i++ {
		if text[i] == '0' {
			digits--
		}
	}
	switch {
	case digits <= maxDigits && mantissa < 1<<53 && uint(-exponent) < uint(len(powersOfTen)):
		x = float64(int64(mantissa)) / powersOfTen[-exponent]
	case digits <= maxDigits && uint(-exponent) < uint(len(powersOfFive)):
		x = quotient(mantissa, -exponent)
	default:
		var err error
		if x, err = strconv.ParseFloat(string(withPoint(text[start:end], mark)), 64); err != nil {
			return 0, at, false
		}
	}
	return math.Float64frombits(math.Float64bits(x) | sign<<63), end, true
}

func withPoint(number []byte, mark byte) []byte {
	if mark == '.' {
		return number
	}
	return bytes.Replace(number, []byte{mark}, []byte{'.'}, 1)
}

var digitScales = [9]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// moreDigits appends the digits at text[at] to mantissa, eight at a time.
func moreDigits(text []byte, at int, mantissa uint64) (uint64, int) {
	for at+8 <= len(text) {
		word := binary.LittleEndian.Uint64(text[at:]) ^ 0x3030303030303030
		count := bits.TrailingZeros64((word|(word+0x7676767676767676))&0x8080808080808080) / 8
		word <<= 64 - 8*uint(count)
		word = (word*10 + word>>8) & 0x00FF00FF00FF00FF
		word = (word*100 + word>>16) & 0x0000FFFF0000FFFF
		word = (word*10000 + word>>32) & 0xFFFFFFFF
		mantissa, at = mantissa*digitScales[count]+word, at+count
		if count < 8 {
			return mantissa, at
		}
	}
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		mantissa = 10*mantissa + uint64(text[at]-'0')
	}
	return mantissa, at
}

// parseExponent reads the exponent whose e is at text[at]. Without digits there is none.
func parseExponent(text []byte, at int) (power, end int) {
	start := at + 1
	if start < len(text) && (text[start] == '-' || text[start] == '+') {
		start++
	}
	for end = start; end < len(text) && text[end]-'0' <= 9; end++ {
		power = min(10*power+int(text[end]-'0'), 1<<26)
	}
	switch {
	case end == start:
		return 0, at
	case text[start-1] == '-':
		return -power, end
	}
	return power, end
}

// quotient is mantissa/10ⁿ, correctly rounded: it divides by 5ⁿ to 62 bits or more, and lets the lowest
// bit stand for any remainder.
func quotient(mantissa uint64, n int) float64 {
	up, down := bits.LeadingZeros64(mantissa), bits.LeadingZeros64(powersOfFive[n])
	top := mantissa << up
	q, remainder := bits.Div64(top>>2, top<<62, powersOfFive[n]<<down)
	scale := math.Float64frombits(uint64(1023+down-up-62-n) << 52)
	return float64(int64(q|min(remainder, 1))) * scale
}

// parseWritten reads a whole cell as people and spreadsheets write numbers: also with thousands in groups,
// a typographic minus, an accountant's brackets for one, full-width digits, a currency sign or a percent sign.
func parseWritten(cell []byte, mark byte) (float64, bool) {
	if x, end, ok := parsePlain(cell, 0, mark); ok && end == len(cell) {
		return x, true
	}
	var room [40]byte
	plain, ok := simplify(room[:0], cell)
	if !ok {
		return 0, false
	}
	if inside, opened := bytes.CutPrefix(plain, []byte("(")); opened && bytes.HasSuffix(inside, []byte(")")) {
		plain = bytes.TrimSpace(plain[:len(plain)-1])
		plain[0] = '-'
	}
	plain, percent := bytes.CutSuffix(plain, []byte("%"))
	if plain, ok = ungroup(bytes.TrimSpace(plain), mark); !ok {
		return 0, false
	}
	if percent {
		plain = append(plain, "e-2"...)
	}
	x, end, ok := parsePlain(plain, 0, mark)
	return x, ok && end == len(plain)
}

// simplify appends a cell in ASCII and without its currency sign, unless it has what no number has.
func simplify(plain, cell []byte) ([]byte, bool) {
	digits, currency, closed := false, false, false
	for len(cell) > 0 {
		r, size := utf8.DecodeRune(cell)
		if cell = cell[size:]; '！' <= r && r <= '～' {
			r += '!' - '！'
		}
		switch {
		case '0' <= r && r <= '9' && !closed:
			plain, digits = append(plain, byte(r)), true
		case r == '.' || r == ',' || r == '+' || r == '%' || r == '(' || r == ')' || r|0x20 == 'e':
			plain = append(plain, byte(r))
		case r == '-' || r == '−' || r == '–':
			plain = append(plain, '-')
		case r == '\'' || r == '’' || unicode.Is(unicode.Zs, r):
			if digits {
				plain = append(plain, ' ')
			}
		case !currency && unicode.Is(unicode.Sc, r):
			currency, closed = true, digits
		default:
			return nil, false
		}
	}
	return bytes.TrimSpace(plain), digits
}

// ungroup removes the separators of thousands in place, if the groups have the sizes that they should.
func ungroup(number []byte, mark byte) ([]byte, bool) {
	separator := byte('.' + ',' - mark)
	if bytes.IndexByte(number, ' ') >= 0 {
		separator = ' '
	}
	start := len(number) - len(bytes.TrimLeft(number, "+-"))
	kept, size, groups := start, 0, 0
	at := start
	for ; at < len(number) && (number[at] == separator || number[at]-'0' <= 9); at++ {
		if number[at] != separator {
			number[kept], kept, size = number[at], kept+1, size+1
			continue
		}
		lakh := size == 2 && separator == ','
		if groups == 0 && (size == 0 || size > 3 || number[start] == '0') || groups > 0 && size != 3 && !lakh {
			return nil, false
		}
		size, groups = 0, groups+1
	}
	return append(number[:kept], number[at:]...), groups == 0 || size == 3
}

// A reading is what a cell is under each decimal mark.
type reading struct {
	byPoint, byComma     float64
	withPoint, withComma bool
}

func readBothWays(cell []byte) (r reading) {
	r.byPoint, r.withPoint = parseWritten(cell, '.')
	r.byComma, r.withComma = parseWritten(cell, ',')
	return r
}

// doubtful reports whether the mark decides the value, as for 1.234 and 1,234.
func (r reading) doubtful() bool { return r.withPoint && r.withComma && r.byPoint != r.byComma }

// isNumber reports whether a cell is a number under either decimal mark.
func isNumber(cell []byte) bool {
	_, ok := parseWritten(cell, '.')
	if !ok {
		_, ok = parseWritten(cell, ',')
	}
	return ok
}

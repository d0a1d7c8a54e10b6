package columnar

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ngpipe/ngpipe/stages/data"
)

// decodeNumbers reads the page's next rows.
func (c *Column) decodeNumbers(into []float64) {
	present, levels := len(into), []byte(nil)
	if c.page.NumNulls() > 0 {
		levels = c.page.DefinitionLevels()[int(c.page.NumValues())-c.left:][:len(into)]
		present -= bytes.Count(levels, []byte{0})
	}
	stored, indexes := c.page.Data(), []int32(nil)
	if dictionary := c.page.Dictionary(); dictionary != nil {
		stored, indexes = dictionary.Page().Data(), stored.Int32()[c.decoded:][:present]
	}
	switch stored.Kind() {
	case encoding.Int32:
		convert(into[:present], stored.Int32(), c.decoded, indexes)
	case encoding.Int64:
		convert(into[:present], stored.Int64(), c.decoded, indexes)
	case encoding.Float:
		convert(into[:present], stored.Float(), c.decoded, indexes)
	default:
		convert(into[:present], stored.Double(), c.decoded, indexes)
	}
	c.decoded, c.left = c.decoded+present, c.left-len(into)
	// Nulls are not stored, so the values move back to their rows.
	for row := len(into) - 1; present <= row; row-- {
		if levels[row] == 0 {
			into[row] = math.NaN()
			continue
		}
		present--
		into[row] = into[present]
	}
}

// convert takes the values at some indexes or, without those, from a place on.
func convert[T int32 | int64 | float32 | float64](into []float64, values []T, from int, indexes []int32) {
	if indexes == nil && len(into) > 0 {
		for i, x := range values[from:][:len(into)] {
			into[i] = float64(x)
		}
	}
	for i, index := range indexes {
		into[i] = float64(values[index])
	}
}

// A formatter appends a value that is not null as pandas would write it to CSV.
type formatter func([]byte, parquet.Value) []byte

// formatterOf follows LogicalTypes.md of the format's specification.
func formatterOf(t parquet.Type) (f formatter, numeric, plain bool) {
	var logical format.LogicalTypeValue
	if annotation := t.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch logical := logical.(type) {
	case *format.NullType:
		return appendBytes, false, false
	case *format.DecimalType:
		return func(text []byte, v parquet.Value) []byte { return appendDecimal(text, v, logical.Scale) }, true, false
	case *format.Float16Type:
		return appendHalf, true, false
	case *format.DateType:
		return func(text []byte, v parquet.Value) []byte { return appendTime(text, time.Unix(86400*whole(v), 0)) }, false, false
	case *format.TimestampType:
		return func(text []byte, v parquet.Value) []byte { return appendTime(text, moment(v, logical.Unit)) }, false, false
	case *format.TimeType:
		return func(text []byte, v parquet.Value) []byte {
			return moment(v, logical.Unit).UTC().AppendFormat(text, "15:04:05.999999999")
		}, false, false
	case *format.IntType:
		if !logical.IsSigned {
			return appendUnsigned, true, false
		}
	}
	switch t.Kind() {
	case parquet.Boolean:
		return appendTruth, false, false
	case parquet.Int32, parquet.Int64:
		return func(text []byte, v parquet.Value) []byte { return strconv.AppendInt(text, whole(v), 10) }, true, true
	case parquet.Float:
		return func(text []byte, v parquet.Value) []byte { return data.AppendNumber(text, float64(v.Float())) }, true, true
	case parquet.Double:
		return func(text []byte, v parquet.Value) []byte { return data.AppendNumber(text, v.Double()) }, true, true
	case parquet.Int96:
		return appendJulian, false, false
	}
	return appendBytes, false, false
}

func whole(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendUnsigned(text []byte, v parquet.Value) []byte {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(text, uint64(v.Uint32()), 10)
	}
	return strconv.AppendUint(text, v.Uint64(), 10)
}

func appendTruth(text []byte, v parquet.Value) []byte {
	if v.Boolean() {
		return append(text, "True"...)
	}
	return append(text, "False"...)
}

// appendBytes writes what is no text, such as a UUID, in hexadecimal.
func appendBytes(text []byte, v parquet.Value) []byte {
	if !utf8.Valid(v.ByteArray()) {
		return hex.AppendEncode(append(text, "0x"...), v.ByteArray())
	}
	return append(text, v.ByteArray()...)
}

// appendDecimal takes a whole number, or the bytes of one in two's complement with the highest first.
func appendDecimal(text []byte, v parquet.Value, scale int32) []byte {
	var unscaled big.Int
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		unscaled.SetInt64(whole(v))
	} else if raw := v.ByteArray(); len(raw) > 0 {
		unscaled.SetBytes(raw)
		if raw[0] >= 0x80 {
			unscaled.Sub(&unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
	}
	start := len(text)
	if text = unscaled.Append(text, 10); scale == 0 {
		return text
	}
	x, _ := strconv.ParseFloat(string(fmt.Appendf(text, "e%d", -scale)[start:]), 64) // too large a one is infinite
	return data.AppendNumber(text[:start], x)
}

// appendHalf takes a binary16 of IEEE 754.
func appendHalf(text []byte, v parquet.Value) []byte {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	x := math.Ldexp(1024+fraction, exponent-25)
	switch exponent {
	case 0:
		x = math.Ldexp(fraction, -24)
	case 31:
		x = math.Inf(1)
		if fraction != 0 {
			x = math.NaN()
		}
	}
	if bits>>15 == 1 {
		x = -x
	}
	return data.AppendNumber(text, x)
}

func moment(v parquet.Value, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(whole(v))
	case *format.MicroSeconds:
		return time.UnixMicro(whole(v))
	}
	return time.Unix(0, whole(v))
}

// appendJulian takes the timestamps of Impala and Spark: nanoseconds within a day, and then that day's Julian number.
func appendJulian(text []byte, v parquet.Value) []byte {
	const unixEpoch = 2_440_588
	words := v.Int96()
	return appendTime(text, time.Unix(86400*(int64(words[2])-unixEpoch), int64(words[1])<<32|int64(words[0])))
}

func appendTime(text []byte, t time.Time) []byte {
	if t.Unix()%86400 == 0 && t.Nanosecond() == 0 {
		return t.UTC().AppendFormat(text, time.DateOnly)
	}
	return t.UTC().AppendFormat(text, "2006-01-02 15:04:05.999999999")
}

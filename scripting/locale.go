package scripting

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dop251/goja"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

// The default locale is en-US on every machine.

var dateLayouts = [][2]string{{"toLocaleString", "1/2/2006, 3:04:05 PM"}, {"toLocaleDateString", "1/2/2006"}, {"toLocaleTimeString", "3:04:05 PM"}}

func (r *Runtime) mendNumbers() {
	r.define(r.vm.ToValue(0).ToObject(r.vm).Prototype(), "toLocaleString", func(call goja.FunctionCall) goja.Value {
		return r.vm.ToValue(r.numberFormat(call.Argument(0), Value{call.Argument(1)}).write(call.This.ToFloat()))
	})
}

func (r *Runtime) mendDates(class *goja.Object) {
	dates := class.Get("prototype").ToObject(r.vm)
	for _, layout := range dateLayouts {
		r.define(dates, layout[0], func(call goja.FunctionCall) goja.Value {
			milliseconds := call.This.ToFloat()
			if math.IsNaN(milliseconds) {
				return r.vm.ToValue("Invalid Date")
			}
			return r.vm.ToValue(time.UnixMilli(int64(milliseconds)).UTC().Format(layout[1]))
		})
	}
}

// A numberFormat is the options of Intl.NumberFormat that are known here.
type numberFormat struct {
	locale             language.Tag
	percent, ungrouped bool
	significant        bool // the digits count from the first one, and not from the point
	least, most        int
}

var numberOptions = []string{"style", "useGrouping", "minimumFractionDigits", "maximumFractionDigits", "minimumSignificantDigits", "maximumSignificantDigits"}

func (r *Runtime) numberFormat(locale goja.Value, options Value) numberFormat {
	f := numberFormat{locale: language.AmericanEnglish, most: 3}
	if !(Value{locale}).Absent() && locale.String() != "" {
		first, _, _ := strings.Cut(locale.String(), ",") // of a list
		var err error
		if f.locale, err = language.Parse(first); err != nil {
			panic(r.rangeError("%q is no locale", first))
		}
	}
	keys, given := options.Keys()
	if !given {
		return f
	}
	for _, key := range keys {
		if !slices.Contains(numberOptions, key) {
			panic(r.rangeError("toLocaleString has no option %s here, only %s", key, strings.Join(numberOptions, ", ")))
		}
	}
	switch style, _ := options.Get("style").Text(); style {
	case "percent":
		f.percent, f.most = true, 0
	case "", "decimal":
	default:
		panic(r.rangeError("toLocaleString has no style %q here, only decimal and percent", style))
	}
	grouped, isSet := options.Get("useGrouping").Bool()
	f.ungrouped = isSet && !grouped
	f.significant = !options.Get("minimumSignificantDigits").Absent() || !options.Get("maximumSignificantDigits").Absent()
	sort := "FractionDigits"
	if f.significant {
		sort, f.least, f.most = "SignificantDigits", 1, 21
	}
	fewest := f.least
	if least, ok := options.Get("minimum" + sort).Number(); ok {
		f.least = int(least)
		f.most = max(f.most, f.least)
	}
	if most, ok := options.Get("maximum" + sort).Number(); ok {
		f.most = int(most)
	}
	if f.least < fewest || f.most < f.least || f.most > 21 {
		panic(r.rangeError("minimum%[1]s or maximum%[1]s is out of range", sort))
	}
	return f
}

// write rounds the shortest decimal that stands for x, a half away from zero, as Intl does.
func (f numberFormat) write(x float64) string {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return strings.NewReplacer("+Inf", "∞", "Inf", "∞").Replace(strconv.FormatFloat(x, 'f', -1, 64))
	}
	shortest := strconv.FormatFloat(x, 'e', -1, 64)
	shift, style := 0, number.Decimal
	if f.percent {
		shift, style = 2, number.Percent
	}
	least, most := f.least, f.most
	if f.significant {
		exponent, _ := strconv.Atoi(shortest[strings.Index(shortest, "e")+1:])
		least, most = least-1-exponent-shift, most-1-exponent-shift
	}
	exact, _ := new(big.Rat).SetString(shortest)
	scale, _ := new(big.Rat).SetString("1e" + strconv.Itoa(most+shift))
	rounded, _ := strconv.ParseFloat(exact.Mul(exact, scale).FloatString(0)+"e"+strconv.Itoa(-most-shift), 64)
	_, decimals, _ := strings.Cut(strconv.FormatFloat(rounded, 'f', -1, 64), ".")
	places := max(least, len(decimals)-shift, 0)
	options := []number.Option{number.Scale(places)}
	if f.ungrouped {
		options = append(options, number.NoSeparator())
	}
	return message.NewPrinter(f.locale).Sprint(style(rounded, options...))
}

package dataset

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ngpipe/ngpipe/stages/data"
)

const codeRecipe = "[stages.data]\nkind = 'code'\n"

func bitsOf(columns []data.Column, row int) (bits string) {
	for _, c := range columns {
		bits += map[float64]string{-1: "0", 1: "1"}[c.Numbers[row]]
	}
	return bits
}

func TestCodesByHand(t *testing.T) {
	p := project(t)
	p.Write("three.alist", "3 2\n2 2\n2 1 1\n2 2\n1 2\n1 0\n2 0\n1 2\n1 3\n")
	for keys, want := range map[string]map[string]string{
		// A message of one bit picks a column of the paper's eq. 46, and others add columns.
		"generator = 'ldpc'":         {"00000": "0000000000", "10000": "0101110000", "00001": "1110000001", "10001": "1011110001"},
		"generator = 'hamming(7,4)'": {"1000": "1000101", "0001": "0001011"},
		"parity_check = ['1101100', '1011010', '0111001', '0110110']": {"1000": "1000110", "0001": "0001111"},
		"parity_check = 'three.alist'":                                {"0": "000", "1": "111"},
		"generator = 'xor'":                                           {"00": "0", "01": "1", "10": "1", "11": "0"},
		"generator = [[1, 0], '1 1']\ndirection = 'decode'":           {"11": "10", "01": "01", "10": "11"},
	} {
		rows, words := get(t, p.Run(codeRecipe+keys).Result("data")).Train, map[string]string{}
		for row := range rows.Len() {
			words[bitsOf(rows.Inputs, row)] = bitsOf(rows.Targets, row)
		}
		for input, target := range want {
			if words[input] != target || len(words) != 1<<len(input) {
				t.Errorf("%s: %s gives %s, not %s, among %d rows", keys, input, words[input], target, len(words))
			}
		}
	}
}

func TestWrongCodes(t *testing.T) {
	p := project(t)
	for keys, want := range map[string]string{
		"generator = 'hamming'":                                `"hamming(7,4)"`,
		"generator = 'bch(15,8)'":                              "11, 7, 5, 1",
		"generator = [[1, 2]]":                                 "row 1 must be bits",
		"generator = ['10', '1']":                              "row 2 has 1 bits",
		"generator = 'xor'\ndirection = 'decode'":              "transpose",
		"generator = ['11', '11', '00']\ndirection = 'decode'": "the rank 1",
		"generator = 'hamming(31,26)'":                         "messages = 100000",
		"messages = 100_000_000":                               "at most 4473924",
		"parity_check = ['10', '01', '11']":                    "a rank below the number of columns",
		"parity_check = ['11']\ngenerator = 'ldpc'":            "leave one out",
		"parity_check = 'absent.alist'":                        "absent.alist",
		"ebn0_db = 3":                                          `direction = "decode"`,
		"ebn0_db = 3\nbit_error_rate = 0.1":                    "two channels",
	} {
		if got := p.Faults(codeRecipe + keys); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", keys, got)
		}
	}
}

func TestMackeyGlassObeysItsEquation(t *testing.T) {
	d := get(t, project(t).Run("[stages.data]\nkind = 'mackey_glass'").Result("data"))
	rows := data.Join(d.Train, d.Test)
	x := rows.Inputs[0].Numbers
	if d.Train.Len() != 500 || !slices.Equal(x[18:], rows.Inputs[3].Numbers[:982]) || !slices.Equal(x[24:], rows.Targets[0].Numbers[:976]) {
		t.Fatal("the columns", data.Names(rows.Columns()), "are not one series, shifted")
	}
	for now := 17; now+1 < len(x); now++ {
		if want := 0.9*x[now] + 0.2*x[now-17]/(1+math.Pow(x[now-17], 10)); math.Abs(x[now+1]-want) > 1e-14 {
			t.Fatalf("step %d is %v, not %v", now+1, x[now+1], want)
		}
	}
	if slices.Max(x)-slices.Min(x) < 0.8 {
		t.Error("the series has come to rest")
	}
}

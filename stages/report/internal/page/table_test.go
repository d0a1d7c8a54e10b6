package page

import (
	"strings"
	"testing"
)

var awkward = Table{
	Columns: []Column{{Name: "a_b"}, {Name: "50%", Numeric: true}},
	Rows: [][]Cell{
		{{Text: "[x] <b>|\n*y*", Strong: true}, {Text: "−2 µs", Note: "1 to 3"}},
		{{Text: `\input{z} & $#`}, {Text: "12×"}},
	},
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	want := `| a\_b | 50% |
| --- | ---: |
| **\[x\] &lt;b&gt;\| \*y\*** | −2 µs (1 to 3) |
| \\input{z} &amp; \$# | 12× |
`
	if got := markdown.paragraph("", "a|b\nrange"); got != "\na\\|b range\n" {
		t.Errorf("the caption is %q", got)
	}
	if got := string(awkward.markdown()); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestOnlyALongTextIsGivenRoom(t *testing.T) {
	table := Table{Columns: []Column{{}, {}}, Rows: [][]Cell{{{Text: "sngl"}, {Text: "damping = 0.05, learning_rate = 0.2"}}}}
	if got := table.html(); !strings.Contains(got, `<td>sngl</td><td class="long">damping`) {
		t.Error(got)
	}
}

func TestLaTeXKeepsTextAsText(t *testing.T) {
	want := `% Needs \usepackage{booktabs}.
\begin{tabular}{lr}
\toprule
a\_b & 50\% \\
\midrule
\textbf{{[}x] \textless{}b\textgreater{}\textbar{} {*}y{*}} & $-$2 $\mu$s (1 to 3) \\
\textbackslash{}input\{z\} \& \$\# & 12$\times$ \\
\bottomrule
\end{tabular}
`
	if got := string(awkward.latex()); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestFileNamesAreSafeAndDistinct(t *testing.T) {
	taken := names{}
	for _, c := range [][2]string{{"Fit-Curve", "fit-curve"}, {"fit curve", "fit-curve_2"}, {"../a/b:c", "a-b-c"}, {"?", "_2"}, {"größe", "größe"}} {
		if got := taken.claim(c[0]); got != c[1] {
			t.Errorf("%q became %q, want %q", c[0], got, c[1])
		}
	}
}

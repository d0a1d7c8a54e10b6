package page

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A bracket or a star would be read as an argument of the line break before it.
var latexEscapes = func() map[rune]string {
	escapes := map[rune]string{
		'\\': `\textbackslash{}`, '{': `\{`, '}': `\}`, '$': `\$`, '&': `\&`, '#': `\#`, '%': `\%`, '_': `\_`,
		'^': `\textasciicircum{}`, '~': `\textasciitilde{}`, '<': `\textless{}`, '>': `\textgreater{}`, '|': `\textbar{}`,
		'[': "{[}", '*': "{*}", '−': "$-$", '–': "--", '²': "$^2$", '³': "$^3$", '₀': "$_0$", '₁': "$_1$", '₂': "$_2$",
		'\u200b': `\allowbreak{}`,
	}
	const symbols = `× times µ mu ∞ infty ≤ leq ≥ geq ≠ neq ≈ approx ± pm → to √ surd α alpha β beta γ gamma δ delta ε varepsilon
		ζ zeta η eta θ theta ι iota κ kappa λ lambda μ mu ν nu ξ xi π pi ρ rho σ sigma τ tau υ upsilon φ varphi χ chi ψ psi ω omega
		Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Φ Phi Ψ Psi Ω Omega`
	for pair := range slices.Chunk(strings.Fields(symbols), 2) {
		letter, _ := utf8.DecodeRuneInString(pair[0])
		escapes[letter] = `$\` + pair[1] + "$"
	}
	return escapes
}()

// latexLetters are those beyond ASCII that pdflatex sets without any package.
const latexLetters = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĆćČčŁłŃńŒœŘřŚśŠšŹźŻżŽž°§·“”‘’…—"

func escapeLaTeX(text string) string {
	var b strings.Builder
	for _, letter := range text {
		switch escape, found := latexEscapes[letter]; {
		case found:
			b.WriteString(escape)
		case letter < utf8.RuneSelf || strings.ContainsRune(latexLetters, letter):
			b.WriteRune(letter)
		default: // XeTeX and LuaTeX set it, and pdflatex its code
			fmt.Fprintf(&b, `\ifdefined\Umathchar %c\else U+%04[1]X\allowbreak\fi{}`, letter)
		}
	}
	return b.String()
}

var latex = markup{escape: escapeLaTeX, strong: `\textbf{%s}`, between: " & ", finish: " \\\\\n"}

// The widths of a table are reckoned in digits of the text's size, of which an article's line has lineDigits.
const (
	lineDigits  = 69
	gapDigits   = 2.4 // between columns
	letterWidth = 1.2 // a bold letter's, with some to spare
	longestWord = 12  // letters, beyond which a word may be broken
)

// latexSizes are the commands for type, with the width of their digits.
var latexSizes = []struct {
	command string
	scale   float64
}{{`\small`, 0.93}, {`\footnotesize`, 0.85}, {`\scriptsize`, 0.8}, {`\tiny`, 0.68}}

// latex gives a plain table where that fits a line, and else one whose cells wrap in columns that share the line.
func (t *Table) latex() []byte {
	const needs = "% Needs \\usepackage{booktabs}.\n"
	names, alignment := t.heading("l", "r")
	whole, least := t.widths(names)
	if sum(whole)+gapDigits*float64(len(whole)) <= lineDigits {
		return []byte(needs + tabular(alignment, latex.rows(names), latex.rows(t.Rows...)))
	}
	size, gaps := latexSizes[0], gapDigits/2*float64(len(least))
	for _, size = range latexSizes {
		if size.scale*sum(least)+gaps <= lineDigits {
			break
		}
	}
	// What the longest words leave of the line goes to the columns that would use it.
	spare := max(0, (lineDigits-gaps)/size.scale-sum(least)) / max(sum(whole)-sum(least), 1)
	shares, columns := make([]float64, len(least)), ""
	for i := range shares {
		shares[i] = least[i] + spare*(whole[i]-least[i])
	}
	for _, share := range shares {
		columns += fmt.Sprintf(`p{%.3f\linewidth}`, share/sum(shares)*(0.995-gaps/lineDigits))
	}
	table := tabular("@{}"+columns+"@{}", t.wrappedRows(names), t.wrappedRows(t.Rows...))
	return []byte(needs + "{" + size.command + `\setlength{\tabcolsep}{0.008\linewidth}` + "%\n" + strings.TrimSuffix(table, "\n") + "}\n")
}

func tabular(columns, head, body string) string {
	return "\\begin{tabular}{" + columns + "}\n\\toprule\n" + head + "\\midrule\n" + body + "\\bottomrule\n\\end{tabular}\n"
}

// widths gives each column's widest cell, and its longest word.
func (t *Table) widths(names []Cell) (whole, least []float64) {
	whole, least = make([]float64, len(names)), make([]float64, len(names))
	for _, row := range append([][]Cell{names}, t.Rows...) {
		for i, c := range row {
			text := c.Text
			if c.Note != "" {
				text += " (" + c.Note + ")"
			}
			whole[i] = max(whole[i], letterWidth*float64(utf8.RuneCountInString(text)))
			for word := range strings.FieldsSeq(text) {
				least[i] = max(least[i], letterWidth*float64(min(utf8.RuneCountInString(word), longestWord)))
			}
		}
	}
	return whole, least
}

func (t *Table) wrappedRows(rows ...[]Cell) string {
	var b strings.Builder
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, c := range row {
			cells[i] = `\raggedright `
			if t.Columns[i].Numeric {
				cells[i] = `\raggedleft `
			}
			cells[i] += latex.cell(Cell{Text: breakable(c.Text), Note: breakable(c.Note), Strong: c.Strong})
		}
		b.WriteString(strings.Join(cells, " & ") + " \\tabularnewline\n")
	}
	return b.String()
}

// breakable lets a line end anywhere within a long word.
func breakable(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		if utf8.RuneCountInString(word) > longestWord {
			words[i] = strings.Join(strings.Split(word, ""), "\u200b")
		}
	}
	return strings.Join(words, " ")
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

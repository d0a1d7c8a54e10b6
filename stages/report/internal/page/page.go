// Package page writes a report: one HTML file that needs nothing else, and each figure and table as a file beside it.
package page

import "github.com/ngpipe/ngpipe/stages/report/internal/figure"

// Page is a whole report. Every string in it is plain text.
type Page struct {
	Title string
	// Notes are the author's paragraphs.
	Notes []string
	// Sections are in order of importance: the first one's answers head the page.
	Sections []Section
}

// Section is about one stage, as a rule.
type Section struct {
	// Name starts the names of the section's files.
	Name    string
	Title   string
	Summary string
	// Remarks are what the stage had to say.
	Remarks []string
	// Alert is shown at the top of the page, with a link to the section.
	Alert   string
	Answers []Answer
	Blocks  []Block
}

// Answer is one of a section's findings: a question, a short answer in large type and a sentence that backs it.
type Answer struct{ Question, Value, Detail string }

// Block is a titled figure, table or listing.
type Block struct {
	// Name ends the names of the block's files.
	Name           string
	Title, Caption string
	Figure         figure.Figure
	Table          *Table
	Listing        string
	// CSV holds the numbers behind the figure or table, in full.
	CSV []byte
	// Folded hides the block until the reader asks for it, and puts it after the others.
	Folded bool
}

// Add appends blocks to the section.
func (s *Section) Add(blocks ...Block) { s.Blocks = append(s.Blocks, blocks...) }

// Package sheet reads tables of text as people and spreadsheets save them, and writes CSV that is safe
// to open in a spreadsheet.
package sheet

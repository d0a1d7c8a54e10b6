// Package tracer learns which files a program and its children use.
//
// On Linux a thread of this process takes on a seccomp filter that stops each call that names a file, and starts the
// program, which inherits the filter. A helper process, which is this binary again, follows the thread and all that
// descends from it by ptrace. Neither needs root.
//
// Seccomp's user notification would take half the time for a call, but a signal can interrupt the wait for its answer,
// so that stat and open fail with EINTR in programs that have never had to expect it. Nothing interrupts a ptrace stop.
package tracer

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// ErrUnavailable says that this system cannot trace, or that the user has turned it off.
var ErrUnavailable = errors.New("programs cannot be traced here")

// A Report is what a program and its children did outside the folder in which they started.
type Report struct {
	Accesses []reads.Access
	// Obstacle, if not empty, says why the program was killed: it was about to do what a traced one cannot.
	Obstacle string
	// Strays says that some of its processes are still there.
	Strays bool
}

// mostInterpreters is how long a chain of #! lines Linux follows.
const mostInterpreters = 5

// Interpreters returns the words of a script's #! line, and those of its interpreter if that is a script too.
func Interpreters(path string) (lines [][]string) {
	for range mostInterpreters {
		words := interpreterLine(path)
		if len(words) == 0 || !filepath.IsAbs(words[0]) {
			break
		}
		lines, path = append(lines, words), words[0]
	}
	return lines
}

func interpreterLine(path string) []string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	var start [256]byte // as much as Linux reads
	n, _ := file.Read(start[:])
	text, isScript := strings.CutPrefix(string(start[:n]), "#!")
	if !isScript {
		return nil
	}
	line, _, _ := strings.Cut(text, "\n")
	return strings.Fields(line)
}

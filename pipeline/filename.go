package pipeline

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/ngpipe/ngpipe/cache"
)

// FileName turns any text into one name of a path. It escapes what a file system could misread as in a URL,
// and ends a long text with its hash.
func FileName(text string) string {
	const longest = 120
	var name strings.Builder
	for i, r := range text {
		if name.Len() > longest {
			return name.String() + "~" + cache.HashOf([]byte(text)).String()[:12]
		}
		if strings.ContainsRune(`/\:*?"<>|%`, r) || unicode.IsControl(r) || (i == 0 || i == len(text)-1) && (r == '.' || r == ' ') {
			fmt.Fprintf(&name, "%%%02X", r)
		} else {
			name.WriteRune(r)
		}
	}
	return name.String()
}

// FileName names the folder of a coordinate, as AXIS=VALUE.
func (c Coordinate) FileName() string { return FileName(c.Axis + "=" + c.Label.String()) }

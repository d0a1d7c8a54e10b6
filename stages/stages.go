// Package stages lists the built-in kinds.
package stages

import (
	"slices"

	"github.com/ngpipe/ngpipe/pipeline"
	"github.com/ngpipe/ngpipe/stages/assess"
	"github.com/ngpipe/ngpipe/stages/boost"
	"github.com/ngpipe/ngpipe/stages/custom"
	"github.com/ngpipe/ngpipe/stages/dataset"
	"github.com/ngpipe/ngpipe/stages/ensemble"
	"github.com/ngpipe/ngpipe/stages/explain"
	"github.com/ngpipe/ngpipe/stages/regress"
	"github.com/ngpipe/ngpipe/stages/report"
	"github.com/ngpipe/ngpipe/stages/structure"
	"github.com/ngpipe/ngpipe/stages/train"
)

// Kinds returns every built-in kind.
func Kinds() []pipeline.Kind {
	return slices.Concat(
		assess.Kinds(),
		boost.Kinds(),
		custom.Kinds(),
		dataset.Kinds(),
		ensemble.Kinds(),
		explain.Kinds(),
		regress.Kinds(),
		report.Kinds(),
		structure.Kinds(),
		train.Kinds(),
	)
}

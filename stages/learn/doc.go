// Package learn trains multilayer perceptrons. It has four parts:
//
//   - A [Method] describes a way to take steps, and makes an [Optimizer] for a [Problem].
//   - A [Loss] is what the steps lower.
//   - A [Validator] measures weights on rows that take no part in the steps.
//   - A [Trainer] runs an Optimizer an epoch at a time. It measures, tells when to stop, and keeps the best weights.
//
// The package methods holds the built-in methods, and auto what is decided for the user: the method, the
// schedule of rates and priors, and when to change method. Both use only what this package exports.
//
// # The same bits everywhere
//
// A result must not depend on the number of cores or on the processor, or a cache could not be shared.
// Rows are therefore cut into shards by their shape alone, and shards are added up in order. And products are
// written as in sum += float64(a*b). That cast looks idle, but Go may otherwise fuse the product and the sum
// into one instruction, which rounds once and not twice, and which only some processors have.
package learn

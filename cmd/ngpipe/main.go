// Ngpipe runs experiments with small neural networks from TOML recipes.
package main

import "github.com/ngpipe/ngpipe/cmd/cli"

func main() { cli.Main() }

// Package pipeline turns a recipe into a plan of nodes, and runs those that the cache lacks. It also holds the
// interface that every kind of stage is written against. It names no kind itself.
//
// # Writing a kind
//
// A [Kind] describes a sort of stage, and its New returns a [Stage]: a struct whose fields are the recipe's keys.
// The struct's Run is given a [Node], which has the inputs, random numbers and hooks, and records what it makes in an
// [Output]. To a later node, that output is a [Result]. These five types are all that a kind needs.
//
// # One node, from the recipe to its result
//
// Take a stage fit of the kind train, with sweep.optimizer = ["ogl", "sngl"] and replicates = 3, and follow its node
// "fit optimizer=sngl replicate=2".
//
// [LoadRecipe] reads the text, and [Recipe.Plan] checks it and gives a [Plan] (plan.go). The plan has one plannedStage
// for fit. Its axes, optimizer and replicate, make a grid of six points (layout.go), and a link for each input says
// which points of that input each of the six reads (link.go). The sweep gives fit two variants, one for each
// optimizer (variant.go). A variant is the keys after they have been bound to the kind's struct and checked, with the
// bundled script. The part of it that other nodes and machines may see is its [Setup]. Nothing has run yet, and no
// file has been hashed.
//
// [Plan.Run] starts a coordinator, which makes a [Step] for each node that was asked for and for all that those need
// (unroll.go). A step is the node's progress in this one run: it has a status, and at the end a place in the cache.
// Once its inputs have ended, it gets its key, which is the hash of some lines of text: the kind and its version, the
// settings, the random stream, the files, and the hashes of those parts of the inputs that the kind reads (key.go).
// The lines are stored too, and comparing them tells `status` why a node is stale (explain.go).
//
// If the cache has the key, the step ends as cached. Otherwise the coordinator claims the key against other processes
// and hands a [Task] to an [Executor] (coordinator.go). A task is all that it takes to run the node, as plain data, so
// that it can travel to a child process or to a Slurm job.
//
// Wherever it arrives, a [Worker] fills a fresh struct from the task's setup and calls its Run with a Node and an
// Output (worker.go). Each part of the output goes into the store under its hash. What travels back is an [Outcome]:
// the list of those parts, or the reason for a failure. The coordinator writes it to the cache's index, and wakes the
// steps that waited for it. Their keys hold the hashes of the parts and not our node's key, so a rerun that gives the
// same bytes reruns nothing after it.
//
// Loops and tuning add steps while the run goes on, a round or some trials at a time. Each is a step like any other.
package pipeline

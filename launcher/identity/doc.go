// Package identity says what an engine is made of, and what makes two cases the same.
//
// Everything counts by its content: [Identify] hashes an engine's program, scripts and
// libraries, and [Engine.IdentifyCase] hashes a case's flags, variables and input files. The
// bytes that are hashed must never change, since stored results are found by these ids.
package identity

// Package launcher starts and stops engines.
//
// [Inspect] identifies an engine and learns its flags from its help.
// [Engine.Command] turns a case's settings into a command line and an id.
// [Start] launches that command; the [Server] says what really ran and, after a
// failure, why.
//
// The work behind these lies in the sub-packages: identity hashes engines and cases,
// dialect spells flags, process supervises children, and serverlog reads their output.
package launcher

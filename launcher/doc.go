// Package launcher knows engines and owns every child process.
//
// [Inspect] identifies an engine and learns its flags from its help.
// [Engine.Command] turns a case's settings into a command line and an id.
// [Start] launches that command; the [Server] says what really ran and, after a
// failure, why. [Spawn] and [Run] start any other program.
//
// Every child runs under a supervisor, which is this program executed again.
// Importing the package is enough for that to work, in tests too.
package launcher

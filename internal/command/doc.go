// Package command holds what is added to several of ncclrun's subcommands: the gate on their results, and the tracing
// of their calls.
//
// Each subcommand is a package below this one. It has the Options that its flags fill in, and a Run that every process
// of the job calls. One that shapes the job before it starts also has a Configure. No subcommand imports another, and
// none knows of flags: those are package cli's.
package command

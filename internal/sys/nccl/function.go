package nccl

// #include "shim.h"
import "C"

import "github.com/ncclrun/ncclrun/internal/sys/calltrace"

// Function is a function of NCCL's that this package may call.
type Function struct {
	calltrace.Symbol
	feature string  // what a user lacks without it
	since   Version // the release that brought it
	index   int     // its place in functions and in Library.addresses
}

// functions lists all that Open looks up. It does not change once the package is initialized.
var functions []*Function

// declare adds a function to the list. Only the initializers of package-level variables may call it.
func declare(name, feature string, since Version) *Function {
	f := &Function{
		Symbol:  calltrace.Symbol{Library: "NCCL", Name: name},
		feature: feature,
		since:   since,
		index:   len(functions),
	}
	functions = append(functions, f)
	return f
}

// core declares a function that every supported release has.
func core(name string) *Function { return declare(name, name, Oldest) }

// Has reports whether the library exports f.
func (l *Library) Has(f *Function) bool { return l.addresses[f.index] != 0 }

// Require gives a VersionError for the feature that f stands for, if the library lacks f.
func (l *Library) Require(f *Function) error {
	if l.Has(f) {
		return nil
	}
	return l.converted(&VersionError{Feature: f.feature, Needs: f.since, Loaded: l.Version})
}

// target prepares a call of f in a CUDA context, which is 0 if the call needs none.
func (l *Library) target(f *Function, context uintptr) (C.Target, error) {
	return C.Target{function: l.addresses[f.index], context: C.uintptr_t(context)}, l.Require(f)
}

// call makes one traced call of f, through a wrapper that gives NCCL's status.
func (l *Library) call(f *Function, context uintptr, wrapper func(C.Target) C.int) error {
	t, err := l.target(f, context)
	if err != nil {
		return err
	}

	traced := f.Begin()
	status := wrapper(t)
	traced.End()
	return l.check(f, status)
}

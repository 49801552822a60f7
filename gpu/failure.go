package gpu

import (
	"errors"
	"slices"
)

// failure is an error in a form that can be sent to other processes, where errors.Is and errors.As still work on it.
type failure struct {
	Text  string
	Kinds []int  // The indices in failureKinds of the errors that it matches.
	Call  *Error // The driver call that failed, if one did.
}

// failureKinds lists the errors that a failure can match.
func failureKinds() []error { return []error{ErrNoDriver, ErrOldDriver, ErrTooFewGPUs} }

// newFailure makes err ready to send. It returns nil for nil.
func newFailure(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Text: err.Error()}
	f.Call, _ = errors.AsType[*Error](err)
	for i, kind := range failureKinds() {
		if errors.Is(err, kind) {
			f.Kinds = append(f.Kinds, i)
		}
	}
	return f
}

// causes returns the errors that the original error matched.
func (f *failure) causes() []error {
	var causes []error
	for i, kind := range failureKinds() {
		if slices.Contains(f.Kinds, i) {
			causes = append(causes, kind)
		}
	}
	if f.Call != nil {
		causes = append(causes, f.Call)
	}
	return causes
}

// firstFailure returns the failure of the lowest rank that has one, or nil. The error names all the ranks that failed
// in the same way.
func firstFailure(requests []request) error {
	at := slices.IndexFunc(requests, func(r request) bool { return r.Failure != nil })
	if at < 0 {
		return nil
	}
	first := requests[at].Failure

	var ranks []int
	for rank, r := range requests {
		if r.Failure != nil && r.Failure.Text == first.Text {
			ranks = append(ranks, rank)
		}
	}

	text := first.Text
	if len(requests) > 1 {
		text = describeRanks(requests, ranks) + ": " + text
	}
	return &ChooseError{Err: withCauses(text, first.causes()...), ranks: ranks}
}

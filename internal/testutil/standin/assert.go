package standin

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Must returns value, and panics if err is not nil. It is for the steps that set a test up.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// WantOK fails the test if err is not nil. Like the other checks, it may be called from any goroutine.
func WantOK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("unexpected error: %v", err)
	}
}

// WantError fails the test unless err is an error that matches target, if that is not nil, and holds all the texts.
func WantError(t testing.TB, err, target error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want one that matches %v and says %q", target, texts)
		return
	}
	if target != nil && !errors.Is(err, target) {
		t.Errorf("the error %q does not match %q", err, target)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error %q does not say %q", err, text)
		}
	}
}

// WantEqual fails the test if got differs from want.
func WantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// ErrorOf returns the error of a call whose value the test does not need.
func ErrorOf[T any](_ T, err error) error { return err }

// Briefly returns a context that soon ends, for a wait that nothing else can end.
func Briefly(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// Start calls f on a goroutine, and returns a function that waits for its error.
func Start(f func() error) (wait func() error) {
	outcome := make(chan error, 1)
	go func() { outcome <- f() }()
	return func() error { return <-outcome }
}

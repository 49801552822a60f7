package nccllog

import (
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/nccllog/hint"
	"github.com/ncclrun/ncclrun/internal/model/exit"
)

// explainedError gives an error a fuller text, and keeps its identity and exit code.
type explainedError struct {
	cause error
	text  string
}

func (e explainedError) Error() string { return e.text }
func (e explainedError) Unwrap() error { return e.cause }

// Explain adds to an error of NCCL or CUDA the warnings that led to it, the hosts behind its addresses, and a hint.
// It returns any other error as it is. The log and the peers may be nil.
func (l *Log) Explain(err error, peers *Peers) error {
	code := exit.CodeOf(err)
	if code != exit.NCCL && code != exit.CUDA && code != exit.DeviceAPI {
		return err
	}

	warnings := l.TakeWarnings()
	if code == exit.CUDA && len(warnings) == 0 {
		return err // The driver's errors name their own fix.
	}
	return explainedError{cause: err, text: explain(err.Error(), warnings, peers)}
}

// Recent describes the warnings that no error has carried yet. It is "" if there are none.
func (l *Log) Recent(peers *Peers) string { return explain("", l.TakeWarnings(), peers) }

// explain joins an error's text, the warnings that it does not already hold, and a hint. Any of them may be missing.
func explain(text string, warnings []string, peers *Peers) string {
	warnings = slices.DeleteFunc(warnings, func(warning string) bool { return strings.Contains(text, warning) })

	parts := []string{text}
	if len(warnings) > 0 {
		parts = append(parts, "NCCL warned: "+strings.Join(warnings, "; "))
	}
	parts = append(parts, hint.For(strings.Join(parts, "; ")))

	var sentences []string
	for _, part := range parts {
		if sentence := strings.TrimSuffix(part, "."); sentence != "" {
			sentences = append(sentences, sentence)
		}
	}
	return peers.Name(strings.Join(sentences, ". "))
}

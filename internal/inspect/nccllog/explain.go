package nccllog

import (
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

type explained struct {
	error
	text string
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.error }

// Explain adds to an error of NCCL or CUDA the warnings that led to it, the hosts behind its addresses, and a hint.
// It returns any other error as it is. The log may be nil.
func (l *Log) Explain(err error, peers *Peers) error {
	code := exit.CodeOf(err)
	if code != exit.NCCL && code != exit.CUDA && code != exit.DeviceAPI {
		return err
	}
	warnings := l.TakeWarnings()
	if code == exit.CUDA && len(warnings) == 0 { // the driver's errors name their own fix
		return err
	}
	return explained{err, explain(err.Error(), warnings, peers)}
}

// Recent words the warnings that no error has carried yet. It is "" if there are none.
func (l *Log) Recent(peers *Peers) string { return explain("", l.TakeWarnings(), peers) }

func explain(text string, warnings []string, peers *Peers) string {
	warnings = slices.DeleteFunc(warnings, func(warning string) bool { return strings.Contains(text, warning) })
	sentences := []string{text}
	if len(warnings) > 0 {
		sentences = append(sentences, "NCCL warned: "+strings.Join(warnings, "; "))
	}
	sentences = append(sentences, hintFor(strings.Join(sentences, "; ")))
	for i := range sentences {
		sentences[i] = strings.TrimSuffix(sentences[i], ".")
	}
	return peers.Name(strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), ". "))
}

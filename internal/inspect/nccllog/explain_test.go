package nccllog

import (
	"errors"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

func TestExplainKeepsTheErrorAndSaysNothingTwice(t *testing.T) {
	cause := exit.Errorf(exit.NCCL, "ncclCommInitRank: invalid usage: last")
	log := &Log{warnings: []string{"Duplicate GPU detected.", "last"}}

	err := log.Explain(cause, nil)

	const want = "ncclCommInitRank: invalid usage: last. NCCL warned: Duplicate GPU detected. " +
		"Two ranks have the same GPU"
	if !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %q, want it to start with %q", err, want)
	}
	if !errors.Is(err, cause) {
		t.Error("the explained error does not wrap its cause")
	}
	if code := exit.CodeOf(err); code != exit.NCCL {
		t.Errorf("got the exit code %v, want %v", code, exit.NCCL)
	}
}

func TestExplainLeavesOtherErrorsAlone(t *testing.T) {
	log := &Log{warnings: []string{"old news"}}
	if got := log.Explain(errors.New("disk full"), nil); got.Error() != "disk full" {
		t.Errorf("got %q, want the error as it was", got)
	}
}

package main

import "testing"

func TestOnlyTheFirstErrorIsCompared(t *testing.T) {
	const theirs = `{"errors":[""],"end_time":"1"}`
	if ours := `{"errors":["","too slow"],"end_time":"2"}`; maskJSON(ours) != maskJSON(theirs) {
		t.Errorf("%s differs from %s", maskJSON(ours), maskJSON(theirs))
	}
	if ours := `{"errors":["a warning","too slow"],"end_time":"2"}`; maskJSON(ours) == maskJSON(theirs) {
		t.Errorf("%s hides NCCL's last error", maskJSON(ours))
	}
}

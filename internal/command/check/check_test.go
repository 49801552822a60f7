package check

import (
	"errors"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestTheAlgorithmIsSetBeforeTheJobStarts(t *testing.T) {
	for backend, want := range map[string]map[string]string{plan.NCCL: {"NCCL_ALGO": "Ring"}, plan.Host: {}} {
		config := job.Config{Environment: map[string]string{}}
		if err := Configure(&config, plan.Plan{Devices: plan.Devices{Backend: backend}}, Options{}); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, config.Environment); diff != "" {
			t.Errorf("the environment for --backend %s (-want +got):\n%s", backend, diff)
		}
	}
}

func TestAnErrorExplainsATrialBetterThanATimeout(t *testing.T) {
	timeout := exit.Errorf(exit.Timeout, "no progress for 30s")
	rank := result.Rank{Rank: 1, Host: "a"}
	causes := causeOfEachTrial([]*trialFailure{
		newTrialFailure(0, result.Rank{}, timeout),
		newTrialFailure(0, rank, errors.New("the link is down")),
		newTrialFailure(0, result.Rank{}, errors.New("a later rank's error")),
		nil,
		newTrialFailure(2, result.Rank{}, timeout),
	})

	want := map[int]trialFailure{
		0: {Trial: 0, Message: rank.String() + ": the link is down"},
		2: {Trial: 2, Message: "no progress for 30s", TimedOut: true},
	}
	if diff := cmp.Diff(want, causes); diff != "" {
		t.Errorf("the causes (-want +got):\n%s", diff)
	}
}

func TestTheExcludeFileIsWrittenOnlyIfItSaysSomethingOfTheHosts(t *testing.T) {
	blamed := []result.Finding{result.Blame([]result.Rank{{Host: "a"}}, "error", "it failed")}
	for name, test := range map[string]struct {
		code     exit.Code
		doctor   *result.Doctor
		findings []result.Finding
		want     error
	}{
		"a pass":                     {code: exit.OK, doctor: &result.Doctor{}},
		"a bad verdict with no name": {code: exit.BadVerdict, doctor: &result.Doctor{}},
		"a host's error":             {code: exit.CUDA, doctor: &result.Doctor{}, findings: blamed},
		"a hang before the doctor":   {code: exit.Timeout, findings: blamed},
		"an error before the doctor": {code: exit.Internal, findings: blamed, want: job.ErrNothingToWrite},
		"an error with no name":      {code: exit.NCCL, doctor: &result.Doctor{}, want: job.ErrNothingToWrite},
	} {
		report := &result.Report{ExitCode: int(test.code), Doctor: test.doctor, Findings: test.findings}
		if err := WriteExcludeFile(io.Discard, report); !errors.Is(err, test.want) {
			t.Errorf("after %s: got %v, want %v", name, err, test.want)
		}
	}
}

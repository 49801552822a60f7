package measure

import (
	"context"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/inspect/hostcheck"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Examine runs the doctor on every host, and records what it found. It comes before Open.
func Examine(j *job.Job, devices plan.Devices) (*hostcheck.Exam, error) {
	j.Enter(job.Opening, nil)
	exam, err := hostcheck.Run(context.Background(), j.World, hostcheck.Options{Host: devices.Backend == plan.Host, NCCLLib: devices.Library, MPI: bootstrap.Library()})
	if err == nil && j.IsLeader() {
		j.Update(func(r *result.Report) {
			r.Doctor, r.Software, r.Findings = &exam.Doctor, exam.Software, append(r.Findings, exam.Findings...)
		})
	}
	return exam, err
}

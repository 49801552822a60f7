package bench

import (
	"context"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/doctor"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/plan"
	"github.com/ncclrun/ncclrun/internal/result"
)

// Examine runs the doctor on every host, and records what it found. It comes before Open.
func Examine(j *job.Job, devices plan.Devices) (*doctor.Exam, error) {
	j.Enter(job.Opening, nil)
	exam, err := doctor.Run(context.Background(), j.World, doctor.Options{Host: devices.Backend == plan.Host, NCCLLib: devices.Library, MPI: bootstrap.Library()})
	if err == nil && j.Leads() {
		j.Update(func(r *result.Report) {
			r.Doctor, r.Software, r.Findings = &exam.Doctor, exam.Software, append(r.Findings, exam.Findings...)
		})
	}
	return exam, err
}

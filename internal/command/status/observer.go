package status

import (
	"context"
	"io"
	"slices"

	"github.com/ncclrun/ncclrun/internal/inspect/ras"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// observer puts together what RAS, the recorder and NCCL's diagnostics say of a job.
type observer struct {
	options    Options
	recordings recordings

	// save replaces the report's look and findings. print runs a function that writes to out.
	save  func(result.RAS, []result.Finding)
	print func(write func())
	out   io.Writer

	looks       int
	diagnostics *result.Diagnostics // nil until they have been asked for
}

// run shows each look at the job, and reports whether the job ended.
func (o *observer) run(ctx context.Context) (ended bool, err error) {
	client := &o.options.Client
	client.OnLook = func(look *ras.Look) {
		o.looks++
		o.recordings.update(look)
	}

	return client.Observe(ctx, o.options.Interval, o.options.Watch, func(look *ras.Look, findings []result.Finding) {
		findings = o.recordings.settle(look, findings)
		o.record(look, findings)
		o.print(func() { ras.Print(o.out, look, findings) })

		// The diagnostics come after the first verdict, which they would otherwise delay and could disturb.
		hasVerdict := o.looks > 1
		if o.diagnostics == nil && hasVerdict && !o.options.NoDiagnostics {
			o.diagnostics = client.Diagnose(ctx, look)
			o.record(look, findings)
			o.print(func() { ras.PrintDiagnostics(o.out, o.diagnostics) })
		}
	})
}

// record saves a look with the diagnostics, which stay in the report for the rest of a watch.
func (o *observer) record(look *ras.Look, findings []result.Finding) {
	saved := look.RAS
	if o.diagnostics != nil {
		saved.Diagnostics = o.diagnostics
		findings = append(slices.Clip(findings), ras.DiagnosticsFindings(o.diagnostics)...)
	}
	o.save(saved, findings)
}

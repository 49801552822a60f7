package nccl

import (
	"cmp"
	"context"

	"github.com/ncclrun/ncclrun/internal/backend/kernels"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Ready loads the series' device kernel, if it has one.
func (c *Comm) Ready(ctx context.Context, series plan.Series) error {
	if why := c.ranks[0].noWindows; why != nil && series.Collective.OneSided() {
		return exit.Errorf(exit.Unsupported, "%s needs symmetric windows, but %w", series.Collective, why)
	} else if why != nil && c.options.Kernel > 0 {
		return exit.Errorf(exit.DeviceAPI, "device kernels need symmetric windows, but %w", why)
	}
	if c.options.Kernel == 0 || c.ranks[0].kernels[series.Collective] != nil {
		return nil
	}
	kind, err := kernels.Find(series, c.options.Kernel, c.backend.library.Version)
	if err != nil {
		return err
	}
	c.untried = c.untried || kind.Untried()
	return together(ctx, c.ranks, func(ctx context.Context, r *rank) (err error) {
		r.kernels[series.Collective], err = kind.Load(ctx, r.comm, c.options.KernelCTAs)
		return err
	})
}

// deviceKernel gives what launches the prepared case's kernel.
func (l *lane) deviceKernel() (func(context.Context, int) error, error) {
	width := l.c.Type.Size()
	loaded := make([]*kernels.Loaded, len(l.ranks))
	for i, r := range l.ranks {
		send, recv := l.c.Buffers(r.number, 0)
		from, sendErr := r.windows[send.Buffer].Handle()
		to, recvErr := r.windows[recv.Buffer].Handle()
		loaded[i] = r.kernels[l.c.Collective]
		operands := kernels.Operands{Send: from, SendOffset: uintptr(int(send.Offset) * width), Recv: to, RecvOffset: uintptr(int(recv.Offset) * width)}
		if err := cmp.Or(sendErr, recvErr, loaded[i].Prepare(l.c, r.stream, operands)); err != nil {
			return nil, err
		}
	}
	return func(_ context.Context, shift int) error {
		for _, kernel := range loaded {
			if err := kernel.Launch(shift * width); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

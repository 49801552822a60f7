package nccl

import (
	"context"

	"github.com/ncclrun/ncclrun/internal/backend/kernels"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// Ready refuses a series that needs symmetric windows where there are none, and loads its device kernel if it has one.
func (c *Comm) Ready(ctx context.Context, series plan.Series) error {
	if why := c.ranks[0].noWindows; why != nil {
		if series.Collective.OneSided() {
			return exit.Errorf(exit.Unsupported, "%s needs symmetric windows, but %w", series.Collective, why)
		}
		if c.options.Kernel > 0 {
			return exit.Errorf(exit.DeviceAPI, "device kernels need symmetric windows, but %w", why)
		}
	}
	if c.options.Kernel == 0 || c.ranks[0].kernels[series.Collective] != nil {
		return nil
	}

	kind, err := kernels.Find(series, c.options.Kernel, c.backend.library.Version)
	if err != nil {
		return err
	}
	c.untried = c.untried || kind.Untried()
	return concurrentlyUntilError(ctx, c.ranks, func(ctx context.Context, r *rank) (err error) {
		r.kernels[series.Collective], err = kind.Load(ctx, r.comm, c.options.KernelCTAs)
		return err
	})
}

// deviceKernel gives the function that launches the prepared case's kernel.
func (l *lane) deviceKernel() (enqueueFunc, error) {
	loaded := make([]*kernels.Loaded, len(l.ranks))
	for i, r := range l.ranks {
		operands, err := r.kernelOperands(l.c)
		if err != nil {
			return nil, err
		}
		loaded[i] = r.kernels[l.c.Collective]
		if err := loaded[i].Prepare(l.c, r.stream, operands); err != nil {
			return nil, err
		}
	}

	elementBytes := l.c.Type.Size()
	return func(_ context.Context, shift int) error {
		for _, kernel := range loaded {
			if err := kernel.Launch(shift * elementBytes); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// kernelOperands says where in the rank's windows a case reads and writes.
func (r *rank) kernelOperands(c plan.Case) (kernels.Operands, error) {
	send, recv := c.Buffers(r.number, 0)
	sendWindow, err := r.windows[send.Buffer].Handle()
	if err != nil {
		return kernels.Operands{}, err
	}
	recvWindow, err := r.windows[recv.Buffer].Handle()
	if err != nil {
		return kernels.Operands{}, err
	}

	elementBytes := int64(c.Type.Size())
	return kernels.Operands{
		Send:       sendWindow,
		SendOffset: uintptr(send.Offset * elementBytes),
		Recv:       recvWindow,
		RecvOffset: uintptr(recv.Offset * elementBytes),
	}, nil
}

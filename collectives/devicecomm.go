package collectives

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// DeviceSupport is what kernels can do on a communicator.
type DeviceSupport struct {
	// DeviceAPI says that NewDeviceComm can work at all.
	DeviceAPI bool
	// Multimem is multicast and reduction in the NVLink switch.
	Multimem bool
	// GIN is networking that a kernel starts, to any rank. RailGIN reaches the same LSA rank of other teams.
	GIN, RailGIN bool
}

// DeviceSupport needs NCCL 2.29.
func (c *Comm) DeviceSupport() (s DeviceSupport, err error) {
	err = c.local(func() error {
		p, err := c.raw.Properties()
		s = DeviceSupport(p)
		return err
	})
	return s, err
}

// LSATeam places this rank among those whose windows loads and stores can reach (NCCL 2.28).
func (c *Comm) LSATeam() (rank, size int, err error) {
	err = c.local(func() (err error) {
		rank, size, err = c.raw.LSATeam()
		return err
	})
	return rank, size, err
}

// DeviceComm is a communicator as kernels see it: an ncclDevComm.
type DeviceComm struct {
	*resource
	encoded []byte
}

var errDeviceCommClosed = fmt.Errorf("device communicator %w", ErrClosed)

// NewDeviceComm makes a device communicator for the kernels of module (NCCL 2.28). Every rank calls it, with the same
// requirements. The module's source must say which headers it was compiled against, with this line:
//
//	extern "C" __device__ const int nccl_headers[2] = {NCCL_VERSION_CODE, sizeof(ncclDevComm)};
//
// If those do not fit the loaded NCCL, the error is a *HeadersError. If the hardware cannot meet the requirements,
// it is ErrNotAvailable. After either, the communicator is still good.
func (c *Comm) NewDeviceComm(ctx context.Context, module *gpu.Module, needs Requirements) (*DeviceComm, error) {
	if err := cmp.Or(c.raw.Require(nccl.DevCommCreate), needs.check(c.raw.Version)); err != nil {
		return nil, err
	}
	headers, bytes, err := c.headersOf(module)
	if err != nil {
		return nil, err
	}
	if err := needs.fit(headers, c.raw.Version); err != nil {
		return nil, err
	}
	if c.raw.Version >= nccl.FirstVersioned { // an older one says only that the call failed
		support, err := c.DeviceSupport()
		if err = cmp.Or(err, needs.metBy(support)); err != nil {
			return nil, err
		}
	}
	d := new(DeviceComm)
	err = c.manage(ctx, func() error {
		raw := nccl.NewDevComm()
		if err := c.settle(ctx, c.raw.CreateDevComm(needs.raw(), headers, raw)); err != nil {
			return err // raw is not freed, as NCCL may yet write to it
		}
		d.encoded = raw.Bytes(bytes)
		raw.Free()
		d.resource = c.own(func() error { return c.raw.DestroyDevComm(d.encoded) })
		return nil
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// headersOf reads the release of a module's NCCL headers, and the size that they give an ncclDevComm.
func (c *Comm) headersOf(module *gpu.Module) (Version, int, error) {
	const line = `extern "C" __device__ const int nccl_headers[2] = {NCCL_VERSION_CODE, sizeof(ncclDevComm)};`
	if module == nil {
		return 0, 0, invalid("a nil module")
	}
	global, err := module.Global("nccl_headers")
	if err != nil {
		return 0, 0, invalid("%w; a module for NCCL's device API needs the line %s", err, line)
	}
	if !c.isOn(global.Device()) {
		return 0, 0, c.elsewhere("module", global.Device())
	}
	stream, err := global.Device().NewStream()
	if err != nil {
		return 0, 0, err
	}
	defer stream.Close()
	var values [2]int32
	if global.Bytes() == 8 {
		err = gpu.Typed[int32](global).Read(stream, values[:])
	}
	if err == nil && (values[1] <= 0 || values[1] > nccl.DevCommRoom) {
		err = invalid("the module's nccl_headers should be %s", line)
	}
	return Version(values[0]), int(values[1]), err
}

// Argument is what to give Launch for a kernel's parameter of type ncclDevComm. It may be kept and used for many
// launches, until Close.
func (d *DeviceComm) Argument() (argument []byte, err error) {
	err = d.comm.local(func() error {
		if !d.open() {
			return errDeviceCommClosed
		}
		argument = append(argument, d.encoded...)
		return nil
	})
	return argument, err
}

// Close frees what the requirements asked for, which no rank's kernel may still be using. It may be called more than once.
func (d *DeviceComm) Close() error { return d.close() }

package collectives

import (
	"context"
	"fmt"
	"slices"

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

// DeviceSupport asks NCCL what kernels can do on the communicator (NCCL 2.29).
func (c *Comm) DeviceSupport() (DeviceSupport, error) { return c.deviceSupport(context.Background()) }

func (c *Comm) deviceSupport(ctx context.Context) (DeviceSupport, error) {
	var properties nccl.Properties
	err := c.callLocalContext(ctx, func() (err error) {
		properties, err = c.raw.Properties()
		return err
	})
	return DeviceSupport(properties), err
}

// LSATeam places this rank among those whose windows loads and stores can reach (NCCL 2.28).
func (c *Comm) LSATeam() (rank, size int, err error) {
	err = c.callLocal(func() (err error) {
		rank, size, err = c.raw.LSATeam()
		return err
	})
	return rank, size, err
}

// DeviceComm is a communicator as kernels see it: an ncclDevComm.
type DeviceComm struct {
	resource *resource
	encoded  []byte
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
	if err := c.require(nccl.DevCommCreate); err != nil {
		return nil, err
	}
	if err := needs.check(c.version()); err != nil {
		return nil, err
	}
	headers, devCommBytes, err := c.headersOf(module)
	if err != nil {
		return nil, err
	}
	if err := needs.checkHeaders(headers, c.version()); err != nil {
		return nil, err
	}
	if err := c.checkHardware(ctx, needs); err != nil {
		return nil, err
	}

	d := new(DeviceComm)
	err = c.callWithPeers(ctx, func() error {
		raw := nccl.NewDevComm()
		outcome := c.raw.CreateDevComm(needs.raw(), nccl.Version(headers), raw)
		if err := c.settle(ctx, outcome); err != nil {
			return err // raw is not freed, as NCCL may yet write to it.
		}
		d.encoded = raw.Bytes(devCommBytes)
		raw.Free()
		d.resource = c.addResource(func() error { return c.raw.DestroyDevComm(d.encoded) })
		return nil
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// checkHardware names what the hardware lacks for the requirements. A release before 2.29 cannot be asked, and says
// only that making the device communicator failed.
func (c *Comm) checkHardware(ctx context.Context, needs Requirements) error {
	if c.raw.Version < nccl.FirstVersioned {
		return nil
	}

	support, err := c.deviceSupport(ctx)
	if err != nil {
		return err
	}
	return needs.checkSupport(support)
}

// headersOf reads the release of a module's NCCL headers, and the size that they give an ncclDevComm.
func (c *Comm) headersOf(module *gpu.Module) (headers Version, devCommBytes int, err error) {
	const line = `extern "C" __device__ const int nccl_headers[2] = {NCCL_VERSION_CODE, sizeof(ncclDevComm)};`
	if module == nil {
		return 0, 0, invalid("a nil module")
	}
	global, err := module.Global("nccl_headers")
	if err != nil {
		return 0, 0, invalid("%w; a module for NCCL's device API needs the line %s", err, line)
	}
	if !c.isOn(global.Device()) {
		return 0, 0, c.wrongDeviceError("module", global.Device())
	}

	stream, err := global.Device().NewStream()
	if err != nil {
		return 0, 0, err
	}
	defer stream.Close()
	var values [2]int32
	if global.Bytes() == len(values)*gpu.Int32.Size() {
		if err := gpu.Typed[int32](global).Read(stream, values[:]); err != nil {
			return 0, 0, err
		}
	}

	headers, devCommBytes = Version(values[0]), int(values[1])
	if devCommBytes <= 0 || devCommBytes > nccl.MaxDevCommBytes {
		return 0, 0, invalid("the module's nccl_headers should be %s", line)
	}
	return headers, devCommBytes, nil
}

// Argument is what to give Launch for a kernel's parameter of type ncclDevComm. It may be kept and used for many
// launches, until Close.
func (d *DeviceComm) Argument() ([]byte, error) {
	if d == nil {
		return nil, invalid("a nil device communicator")
	}

	var argument []byte
	err := d.resource.comm.callLocal(func() error {
		if !d.resource.isOpen() {
			return errDeviceCommClosed
		}
		argument = slices.Clone(d.encoded)
		return nil
	})
	return argument, err
}

// Close frees what the requirements asked for, which no rank's kernel may still be using. It may be called more than
// once, and on nil.
func (d *DeviceComm) Close() error {
	if d == nil {
		return nil
	}
	return d.resource.close()
}

package gpu

import (
	"errors"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Module is compiled code on a device.
type Module struct {
	res *resource
	raw cuda.Module
}

// Load loads a fatbin, a cubin or PTX text, as nvcc makes them.
func (d *Device) Load(image []byte) (*Module, error) {
	if len(image) == 0 {
		return nil, errors.New("the module's image is empty")
	}

	var raw cuda.Module
	res, err := d.create("module", func() (free freeFunc, err error) {
		raw, err = cuda.LoadModule(image)
		return raw.Unload, err
	})
	if err != nil {
		return nil, err
	}
	return &Module{res: res, raw: raw}, nil
}

// Close unloads the module, after which its kernels and variables give [ErrClosed].
func (m *Module) Close() error { return m.res.destroy() }

// Global returns a view, of type Uint8, of a __device__ variable that is declared extern "C". It lives as long as
// the module, and closing either closes both.
func (m *Module) Global(name string) (View, error) {
	v := View{memory: m.res, dataType: Uint8}
	err := m.res.use(func() (err error) {
		v.address, v.length, err = m.raw.Global(name)
		if cuda.Is(err, cuda.NotFound) {
			return fmt.Errorf(`the module has no variable %q, or it is not extern "C": %w`, name, publicError(err))
		}
		return err
	})
	if err != nil {
		return View{}, err
	}
	return v, nil
}

package gpu

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/sys/cuda"
)

// Global is a view, of type Uint8, of a __device__ variable that is declared extern "C". It lives as long as the
// module, and closing either closes both.
func (m *Module) Global(name string) (View, error) {
	v := View{memory: m.res, dataType: Uint8}
	err := m.res.use(func() (err error) {
		if v.address, v.length, err = m.raw.Global(name); cuda.Is(err, cuda.NotFound) {
			return fmt.Errorf(`the module has no variable %q, or it is not extern "C": %w`, name, public(err))
		}
		return err
	})
	if err != nil {
		return View{}, err
	}
	return v, nil
}

package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/ncclrun/ncclrun/internal/transport/mpi"
)

// release is set by the Makefile, through the linker.
var release string

// version is the release or, after a plain go install, the module's version.
func version() string {
	if release != "" {
		return release
	}
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || strings.HasPrefix(info.Main.Version, "(") {
		return "devel"
	}
	return info.Main.Version
}

func versionText(operands []string) (string, error) {
	library := "built without MPI: no MPI launcher can join its processes (rebuild with -tags mpi)"
	if mpi.InBuild {
		library = cmp.Or(mpi.Library(), "opens Open MPI or MPICH when a launcher calls for it")
	}
	return fmt.Sprintf("ncclrun %s, %s, %s\n", version(), runtime.Version(), library), noOperands(operands)
}

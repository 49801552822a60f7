package job

import (
	"regexp"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
)

// tuning matches the variables of CUDA and MPI that bear on speed.
// It leaves out the keys and addresses that launchers also set.
var tuning = regexp.MustCompile(`^(` +
	`CUDA_(VISIBLE_DEVICES|DEVICE_\w+|MODULE_LOADING|LAUNCH_BLOCKING|MPS_ACTIVE_THREAD_PERCENTAGE)|` +
	`OMPI_MCA_(btl|pml|mtl|coll)\w*|` +
	`(UCX|FI|MPIR_CVAR)_\w+` +
	`)$`)

// tuningVariables gives the variables that the report records: NCCL's settings, and those that tuning matches.
func tuningVariables(settings *ncclenv.Settings, environ []string) map[string]string {
	variables := map[string]string{}
	for _, setting := range settings.List() {
		variables[setting.Name] = setting.Value
	}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if tuning.MatchString(name) {
			variables[name] = ncclenv.Shown(name, value)
		}
	}
	return variables
}

package hostcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func (j *gpuJudge) checkThrottling(g health.GPU) (result.Outcome, string) {
	inspect := remedy{"throttled", result.Inspect, "Check the host's cooling and power supplies."}

	if g.Throttles == nil {
		return result.Unchecked, notReported
	}
	if len(g.Throttles) == 0 {
		return result.Passed, "none"
	}

	text := strings.Join(g.Throttles, ", ")
	if g.TemperatureC != nil {
		text += fmt.Sprintf(" at %d C", *g.TemperatureC)
	}
	switch {
	case slices.Contains(g.Throttles, health.PowerBrake):
		j.flag(g, result.Error, inspect, "is slowed by %s", text)
	case result.IsThrottled(g.Throttles):
		j.flag(g, result.Warning, inspect, "is slowed by %s", text)
	}
	return result.Passed, text
}

// checkClocks looks for a clock that is held to under half of its default. An idle GPU's own low clock says nothing.
func (j *gpuJudge) checkClocks(g health.GPU) (result.Outcome, string) {
	const held = "is held at %d MHz, of its usual %d"
	release := remedy{"gpu_clock", result.Inspect, "Undo the setting with nvidia-smi -rgc and -rac, or reset the GPU."}

	usual := cmp.Or(g.DefaultClockMHz, g.MaxClockMHz)
	if usual == 0 || g.SMClockMHz == nil {
		return result.Unchecked, notReported
	}

	now := int(*g.SMClockMHz)
	isLow := 2*now < usual && !g.Idle && len(g.Throttles) == 0 // A throttle has its own topic.
	// A running job may have asked for its clock, as by sbatch --gpu-freq, and the scheduler undoes that at its end.
	severity := errorIf(len(g.Processes) == 0)
	switch {
	case g.SetClockMHz > 0 && 2*g.SetClockMHz < usual:
		j.flag(g, severity, release, held, g.SetClockMHz, usual)
	case isLow && g.Busy:
		j.flag(g, severity, release, held, now, usual)
	case isLow && g.HeldBySetting:
		j.flag(g, result.Warning, release, held, now, usual)
	}

	if g.Idle {
		return result.Passed, fmt.Sprintf("idle; %d MHz for work", cmp.Or(g.SetClockMHz, usual))
	}
	return result.Passed, fmt.Sprintf("%d MHz", now)
}

// checkPowerLimit lets a site lower the limit of all its GPUs alike, down to half.
func (j *gpuJudge) checkPowerLimit(g health.GPU) (result.Outcome, string) {
	raise := remedy{"power_limit", result.Inspect,
		"Raise it with nvidia-smi -pl, or look for a limit in the host's BMC."}

	if g.PowerLimitW == nil {
		return result.Unchecked, notReported
	}

	limit, usual := *g.PowerLimitW, j.fleet.powerLimits.usual(g.Name)
	switch {
	case 2*limit < int64(g.DefaultPowerW):
		j.flag(g, result.Warning, raise, "is limited to %d W, of its default %d", limit, g.DefaultPowerW)
	case 10*limit < 9*usual && !g.C2C: // A superchip moves power between its CPU and its GPUs.
		j.flag(g, result.Warning, raise, "is limited to %d W, and most of its model to %d", limit, usual)
	}
	return result.Passed, fmt.Sprintf("%d W", limit)
}

func (j *gpuJudge) checkVBIOS(g health.GPU) (result.Outcome, string) {
	update := remedy{"vbios", result.Inspect, "Install the vendor's same firmware bundle on every host."}

	if g.VBIOS == "" {
		return result.Unchecked, notReported
	}
	if usual := j.fleet.vbioses.usual(g.Name); g.VBIOS != usual {
		j.flag(g, result.Warning, update, "has VBIOS %s, and others of its model have %s", g.VBIOS, usual)
	}
	return result.Passed, g.VBIOS
}

func (j *gpuJudge) checkOtherProcesses(g health.GPU) (result.Outcome, string) {
	wait := remedy{"gpu_busy", result.Retry, "Wait for them or choose other GPUs: they take memory and skew timings."}

	if g.Processes == nil {
		return result.Unchecked, notReported
	}
	if len(g.Processes) == 0 {
		return result.Passed, "none"
	}

	text := "pid " + human.Ranges(g.Processes)
	if j.isGiven(g) {
		j.flag(g, result.Warning, wait, "is in use by %s", text)
	}
	return result.Passed, text
}

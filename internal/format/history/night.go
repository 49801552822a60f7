package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// conditions are what two checks must share for their figures to be comparable.
type conditions struct {
	backend   string
	bytes     int64
	sharedGPU bool
}

// unlike says how a night's conditions differ from those wanted. It is empty if they do not.
func (c conditions) unlike(wanted conditions) string {
	switch {
	case c.backend != wanted.backend:
		return fmt.Sprintf("its back end is %s, not %s", c.backend, wanted.backend)
	case c.bytes != wanted.bytes:
		return fmt.Sprintf("it measured at %s, not %s", human.Bytes(c.bytes), human.Bytes(wanted.bytes))
	case c.sharedGPU != wanted.sharedGPU:
		return "its ranks did not share GPUs in the same way"
	}
	return ""
}

// describeNight gives all of a run's Night that does not depend on its file or on other runs.
func describeNight(report *result.Report) Night {
	night := Night{
		Command:      report.Command,
		Kind:         KindOf(report),
		Started:      report.Started,
		Finished:     report.Finished,
		Status:       report.Status,
		Culprits:     report.Culprits(),
		PartsAtFault: report.PartsAtFault(),
		Ranks:        len(report.Ranks),
		Software:     report.Software,
		SetUp:        describeSetUp(report),
		Unsound:      whyUnsound(report),
		conditions:   conditions{backend: report.Backend, sharedGPU: report.SharedGPU},
	}
	for _, finding := range report.Findings {
		if finding.Severity == result.Error {
			night.Errors++
		} else {
			night.Warnings++
		}
	}
	if flaw, isFlawed := comparison.Unsound(report); isFlawed {
		night.Flaw = flaw.Reason
	}
	if report.Check != nil {
		night.Coverage = report.Check.Coverage
		night.Hosts = describeHosts(report, night.Culprits)
		night.conditions.bytes = report.Check.Bytes
		night.addDrivers(report.Doctor)
	}
	return night
}

// whyUnsound accepts a check that came to a verdict, even a bad one, since its other parts were measured as ever.
func whyUnsound(report *result.Report) string {
	switch {
	case report.Command != "check":
		return "it is not a check"
	case report.Status == result.Interrupted:
		return "it was cut short"
	case report.Status == result.Failed && exit.Code(report.ExitCode) != exit.BadVerdict:
		return fmt.Sprintf("it failed with exit code %d before its verdict", report.ExitCode)
	case report.Check == nil:
		return "it measured nothing"
	case report.Started.IsZero():
		return "it does not say when it ran"
	}
	return ""
}

func describeHosts(report *result.Report, culprits []string) []HostNight {
	byName := map[string]HostNight{}
	for _, host := range slices.Concat(report.Hosts(), culprits) {
		_, atFault := slices.BinarySearch(culprits, host)
		byName[host] = HostNight{Host: host, AtFault: atFault}
	}

	columns, rows := report.Check.ByHost(len(report.Check.Stages))
	for _, row := range rows {
		host := byName[row.Host]
		host.Host = row.Host
		host.Stage = columns[slices.Index(row.Stages, row.Worst)].Title()
		host.Grade = row.Worst.Grade
		host.Share = float32(row.Worst.Share())
		byName[row.Host] = host
	}
	for _, stage := range report.Check.GPUStages {
		for _, score := range stage.Scores {
			if host := byName[score.Host]; score.Grade.IsFault() && (host.Grade == "" || !host.Grade.IsFault()) {
				host.Host = score.Host
				host.Stage = stage.Title()
				host.Grade = score.Grade
				host.Share = float32(result.Score{Bandwidth: score.Figure, Reference: score.Reference}.Share())
				byName[score.Host] = host
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b HostNight) int { return cmp.Compare(a.Host, b.Host) })
}

// driver is the doctor's topic whose text starts with the driver's version, and that version's name in a set-up.
const driver = "driver"

// addDrivers gives each host its driver, and the night the one that most have.
func (n *Night) addDrivers(doctor *result.Doctor) {
	if doctor == nil {
		return
	}
	versionOn := map[string]string{}
	var versions []string
	for _, host := range doctor.Hosts {
		for _, check := range host.Checks {
			if check.Topic == driver && check.Outcome == result.Passed {
				version, _, _ := strings.Cut(check.Text, ",")
				versionOn[host.Name] = version
				versions = append(versions, version)
			}
		}
	}
	for i, host := range n.Hosts {
		n.Hosts[i].Driver = versionOn[host.Host]
	}
	if most := grouping.Largest(grouping.By(versions, func(version string) string { return version })); most != nil {
		n.SetUp[driver] = most[0]
	}
}

const variablePrefix = "NCCL_"

// idleVariables start the names of NCCL's variables that differ from job to job, and move no figure.
var idleVariables = []string{"NCCL_DEBUG", "NCCL_COMM_ID", "NCCL_HOSTID", "NCCL_RAS_", "NCCL_TOPO_DUMP"}

func describeSetUp(report *result.Report) map[string]string {
	setUp := map[string]string{
		"NCCL":        report.Software.NCCL,
		"CUDA driver": report.Software.CUDADriver,
		"ncclrun":     report.Version,
	}
	for name, value := range report.Environment {
		isIdle := slices.ContainsFunc(idleVariables, func(idle string) bool { return strings.HasPrefix(name, idle) })
		if strings.HasPrefix(name, variablePrefix) && !isIdle {
			setUp[name] = value
		}
	}
	maps.DeleteFunc(setUp, func(_, value string) bool { return value == "" })
	return setUp
}

// changesBetween is sorted by name. A version that only one of the nights records is no change.
func changesBetween(before, after map[string]string) []Change {
	if maps.Equal(before, after) {
		return nil
	}
	both := maps.Clone(before)
	maps.Copy(both, after)

	var changes []Change
	for _, what := range slices.Sorted(maps.Keys(both)) {
		was, is := before[what], after[what]
		if was != is && (was != "" && is != "" || strings.HasPrefix(what, variablePrefix)) {
			changes = append(changes, Change{What: what, Before: cmp.Or(was, "unset"), After: cmp.Or(is, "unset")})
		}
	}
	return changes
}

package hostcheck

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// gpuCheck words one topic for one GPU, and makes its findings.
type gpuCheck func(e *exam, g health.GPU) (result.Outcome, string)

var gpuChecks = []struct {
	topic string
	check gpuCheck
}{
	{topicECC, ecc}, {topicRows, remappedRows}, {topicThrottle, throttling}, {topicPCIe, pcie}, {topicNVLink, nvlink},
	{topicFabric, fabric}, {topicProcesses, otherProcesses}, {topicPeers, peerAccess},
}

func (e *exam) checkGPUs() {
	e.readGPUs()
	for _, c := range gpuChecks {
		if len(e.gpus) == 0 {
			e.close(c.topic, result.Unchecked, "no GPU could be read")
			continue
		}
		outcome, text := e.eachGPU(c.check)
		e.close(c.topic, outcome, "%s", text)
	}
}

func (e *exam) readGPUs() {
	session, err := e.openNVML()
	if err != nil {
		fix := "Reboot if the driver was upgraded; otherwise see what nvidia-smi and dmesg say."
		if errors.Is(err, health.ErrNoLibrary) {
			fix = "Install the NVIDIA driver, or give the container its GPUs and the utility capability."
		}
		e.lacks(topicDriver, "driver", fix, fmt.Sprintf("%v (kernel module: %s)", err, cmp.Or(e.driverVersion(), "not loaded")))
		e.close(topicGPUs, result.Unchecked, "NVML is not available")
		return
	}
	defer session.Close()
	e.close(topicDriver, result.Passed, "%s, %s", session.Driver(), cmp.Or(e.loaded("libnvidia-ml.so"), "path unknown"))
	e.gpus, err = session.GPUs()
	e.Facts["the number of GPUs"] = strconv.Itoa(len(e.gpus))
	if len(e.gpus) == 0 {
		e.lacks(topicGPUs, "gpu_missing", "Look for NVRM lines in dmesg, and check that the job or container was given GPUs.",
			cmp.Or(err, errors.New("the driver shows no GPU")).Error())
		return
	}
	var models []string
	for _, g := range e.gpus {
		if g.Unreachable != "" {
			e.fail("gpu_lost", "Look for Xid lines in dmesg, and reboot the host; if it happens again, have the GPU replaced.",
				"GPU %d does not answer: %s", g.Index, g.Unreachable)
			continue
		}
		if models = append(models, g.Name); g.MIG {
			e.warn("mig", "Turn MIG off with nvidia-smi -mig 0.", "GPU %d is split by MIG, and NCCL cannot use peer access or NVLink there", g.Index)
		}
	}
	slices.Sort(models)
	e.Facts["the GPU model"] = strings.Join(slices.Compact(models), " and ")
	e.close(topicGPUs, result.Passed, "%d x %s", len(e.gpus), cmp.Or(e.Facts["the GPU model"], "unknown"))
}

// eachGPU gives the worst outcome, and folds GPUs of which the same was seen.
func (e *exam) eachGPU(check gpuCheck) (result.Outcome, string) {
	worst, indexes := result.NotNeeded, map[string][]int{}
	var texts []string
	for _, g := range e.gpus {
		outcome, text := result.Unchecked, "does not answer"
		if g.Unreachable == "" {
			outcome, text = check(e, g)
		}
		if worst = worse(worst, outcome); indexes[text] == nil {
			texts = append(texts, text)
		}
		indexes[text] = append(indexes[text], g.Index)
	}
	if len(texts) > 1 {
		for i, text := range texts {
			texts[i] = "GPU " + human.Ranges(indexes[text]) + ": " + text
		}
	}
	return worst, strings.Join(texts, "; ")
}

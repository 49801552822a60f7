package hostcheck

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// lacks closes a topic whose subject is missing or broken, which only the host back end can do without.
func (e *exam) lacks(topic, kind, fix, cause string) {
	if !e.Host {
		e.fail(kind, fix, "%s", cause)
	}
	e.close(topic, result.Unchecked, "%s", cause)
}

// causeAndFix splits an error of the gpu or nccl package, which ends with what to do after the last separator.
func causeAndFix(err error, separator, otherwise string) (cause, fix string) {
	text := err.Error()
	at := strings.LastIndex(text, separator)
	if at < 0 || strings.Count(text[at:], " ") < 3 || strings.HasPrefix(text[at+len(separator):], "CUDA_") {
		return text, otherwise
	}
	fix = text[at+len(separator):]
	return text[:at], strings.ToUpper(fix[:1]) + fix[1:] + "."
}

func (e *exam) checkCUDA() {
	const otherwise = "See what nvidia-smi and dmesg say; a reboot often helps after a driver upgrade."
	version, err := e.cudaVersion()
	if version > 0 {
		e.software.CUDADriver = fmt.Sprintf("%d.%d", version/1000, version%1000/10)
	}
	visible, listErr := e.visibleGPUs()
	if err = cmp.Or(err, listErr); err != nil {
		cause, fix := causeAndFix(err, ": ", otherwise)
		e.lacks(topicCUDA, "cuda", fix, cause)
		return
	}
	if len(visible) == 0 {
		e.lacks(topicCUDA, "cuda", "Check CUDA_VISIBLE_DEVICES, and that the job or container was given GPUs.", "CUDA sees no GPU")
		return
	}
	e.ownGPU = visible[e.localRank%len(visible)].PCIAddress
	e.close(topicCUDA, result.Passed, "%s, %s; sees %s", e.software.CUDADriver, cmp.Or(e.loaded("libcuda.so"), "path unknown"), human.Count(len(visible), "GPU"))
}

func (e *exam) checkNCCL() {
	library, err := e.openNCCL(e.NCCLLib)
	if err != nil {
		cause, fix := causeAndFix(err, ". ", "Point NCCL_HOME or --nccl-lib at NCCL 2.18 or later.")
		e.lacks(topicNCCL, "nccl", fix, cause)
		return
	}
	e.software.NCCL, e.software.NCCLCode, e.software.NCCLPath = library.Version.String(), int(library.Version), library.Path
	e.close(topicNCCL, result.Passed, "%s, %s", e.software.NCCL, library.Path)
}

func (e *exam) checkSettings() {
	e.settings = ncclenv.Resolve(e.machine.Sources, e.software.NCCLCode)
	for _, problem := range e.settings.Problems() {
		e.find(problem)
	}
	for _, setting := range e.settings.List() {
		e.Settings = append(e.Settings, result.Variable(setting))
	}
	e.close(topicSettings, result.Passed, "%s set", human.Count(len(e.Settings), "variable"))
}

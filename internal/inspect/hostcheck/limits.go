package hostcheck

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	shmPerRank = 64 << 20 // all that Docker gives by default
	enoughLock = 16 << 30 // less than this can be outgrown by the buffers that RDMA pins
	capIPCLock = 1 << unix.CAP_IPC_LOCK
)

func (e *exam) checkSharedMemory() {
	const fix = "Give the container 1 GiB or more (--shm-size=1g), or remove old files from /dev/shm."
	var stat unix.Statfs_t
	if err := e.statFS("/dev/shm", &stat); err != nil {
		e.warn("shm", "Mount a tmpfs there.", "/dev/shm cannot be used: %v", err)
		e.close(topicShm, result.Unchecked, "%v", err)
		return
	}
	free, size := int64(stat.Bavail)*stat.Bsize, int64(stat.Blocks)*stat.Bsize
	if size == 0 {
		e.close(topicShm, result.Unchecked, "it states no size")
		return
	}
	if ranks := max(e.localSize, len(e.gpus), 2); stat.Flags&unix.ST_RDONLY != 0 {
		e.warn("shm", "Mount it for writing.", "/dev/shm is read-only")
	} else if free < int64(ranks)*shmPerRank {
		e.warn("shm", fix, "/dev/shm has %s free, and %d ranks may need %s", human.Bytes(free), ranks, human.Bytes(int64(ranks)*shmPerRank))
	}
	e.close(topicShm, result.Passed, "%s free of %s", human.Bytes(free), human.Bytes(size))
}

func (e *exam) checkMemlock() {
	soft, _, _ := strings.Cut(e.after("Max locked memory", "proc/self/limits"), " ")
	limit, err := strconv.ParseInt(soft, 10, 64)
	capabilities, _ := strconv.ParseUint(e.after("CapEff:", "proc/self/status"), 16, 64)
	switch {
	case soft == "unlimited":
		e.close(topicMemlock, result.Passed, "unlimited")
	case err != nil:
		e.close(topicMemlock, result.Unchecked, "/proc/self/limits does not say")
	case len(e.ports) == 0:
		e.close(topicMemlock, result.NotNeeded, "%s, which would limit only RDMA", human.Bytes(limit))
	case capabilities&capIPCLock != 0:
		e.close(topicMemlock, result.Passed, "%s, lifted by CAP_IPC_LOCK", human.Bytes(limit))
	default:
		if limit < enoughLock {
			e.warn("memlock", "Set memlock to unlimited in limits.conf, LimitMEMLOCK=infinity for slurmd, or --ulimit memlock=-1 for a container.",
				"only %s of memory may be locked, and RDMA locks every buffer", human.Bytes(limit))
		}
		e.close(topicMemlock, result.Passed, "%s", human.Bytes(limit))
	}
}

func (e *exam) checkBinding() {
	const fix = "Launch with --bind-to none (srun: --cpu-bind=none and several --cpus-per-task); NCCL then keeps near each GPU itself."
	text := e.after("Cpus_allowed_list:", "proc/self/status")
	allowed := cpuList(text)
	if len(allowed) == 0 {
		e.close(topicBinding, result.Unchecked, "/proc/self/status does not say")
		return
	}
	core := cpuList(e.read("sys/devices/system/cpu", "cpu"+strconv.Itoa(allowed[0]), "topology/thread_siblings_list"))
	near := cpuList(e.read(pciDevices, e.ownGPU, "local_cpulist"))
	oneCore := !slices.ContainsFunc(allowed[1:], func(cpu int) bool { return !slices.Contains(core, cpu) })
	switch {
	case e.Host:
	case oneCore && len(allowed) < len(cpuList(e.read("sys/devices/system/cpu/online"))):
		e.warn("cpu_binding", fix, "a rank is bound to one core, which NCCL's proxy thread must share with it")
	case len(near) > 0 && !slices.ContainsFunc(allowed, func(cpu int) bool { return slices.Contains(near, cpu) }):
		e.warn("cpu_binding", fix, "a rank is bound to CPUs that are far from its GPU")
	}
	e.close(topicBinding, result.Passed, "CPU %s", text)
}

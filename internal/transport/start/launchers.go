package start

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/transport/hostlist"
	"github.com/ncclrun/ncclrun/internal/transport/launcher"
)

// This file reads the variables of the launchers that need no MPI.

const (
	torchrun   = "torchrun"
	indexedJob = "an indexed Kubernetes Job"
)

func underTorchrun() bool { return os.Getenv("TORCHELASTIC_RUN_ID") != "" }

// torchrunRank and srunRank list the variables that together say which worker of which job a process is.
func torchrunRank() []string { return []string{"TORCHELASTIC_RUN_ID", "RANK"} }
func srunRank() []string     { return []string{"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID"} }

// placeUnderTorchrun leaves MASTER_PORT to torchrun's agent, which may be listening on it.
func placeUnderTorchrun() (place, error) {
	rank, rankErr := number("RANK")
	size, sizeErr := number("WORLD_SIZE")
	return place{
		launcher:    torchrun,
		index:       rank,
		count:       size,
		coordinator: os.Getenv("MASTER_ADDR"),
		identity:    identityFrom("TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT"),
	}, errors.Join(rankErr, sizeErr)
}

// hasPMI reports whether srun gave this task the means to start MPI.
func hasPMI() bool { return os.Getenv("PMIX_RANK") != "" || os.Getenv("PMI_RANK") != "" }

// placeUnderSrun takes the step's first node for that of task 0, as it is in every distribution but an arbitrary one.
func placeUnderSrun(o Options, launch launcher.Launch) (place, error) {
	p := place{
		launcher: launcher.Srun,
		index:    launch.Rank,
		count:    launch.Size,
		identity: identityFrom("SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID"),
	}
	list := os.Getenv("SLURM_STEP_NODELIST")
	if list == "" {
		return p, nil
	}
	nodes, err := hostlist.Expand(list)
	if err != nil {
		return place{}, fmt.Errorf("SLURM_STEP_NODELIST: %w", err)
	}
	p.coordinator = nodes[0]
	if o.PerHost > 0 && len(nodes) == launch.Size {
		p.hosts = nodes
	}
	return p, nil
}

// podLauncher names the variables that one of Kubernetes' controllers gives a pod. Some give no count or address.
type podLauncher struct{ name, index, count, coordinator string }

func (l podLauncher) present() bool { return l.name != "" }

// podVariables finds this pod's controller, if there is one. Kubeflow's pods may also have a Job's variable.
// A PyTorchJob's RANK and WORLD_SIZE are of no use, since one counts pods and the other processes.
func podVariables() podLauncher {
	for _, l := range []podLauncher{
		{name: "Kubeflow", index: "PET_NODE_RANK", count: "PET_NNODES", coordinator: "PET_MASTER_ADDR"},
		{
			name:        "a LeaderWorkerSet",
			index:       "LWS_WORKER_INDEX",
			count:       "LWS_GROUP_SIZE",
			coordinator: "LWS_LEADER_ADDRESS",
		},
		{name: indexedJob, index: "JOB_COMPLETION_INDEX"},
	} {
		if os.Getenv(l.index) != "" {
			return l
		}
	}
	return podLauncher{}
}

// placeOfPod takes --node-rank and --nodes, and a pod's variables for those that were not given.
func placeOfPod(o Options, m machine) (place, error) {
	pod := podVariables()
	p := place{
		launcher:    cmp.Or(pod.name, "--node-rank with --nodes"),
		index:       o.NodeRank,
		count:       o.Nodes,
		oncePerHost: true,
		coordinator: os.Getenv(pod.coordinator),
	}
	// A controller's name for the first pod holds the job's name. One that the user gives may differ between hosts.
	if o.Coordinator == "" {
		p.identity = "pods " + p.coordinator
	}

	var indexErr, countErr error
	if p.index < 0 {
		p.index, indexErr = numberOrAdvice(pod.index, "give --node-rank, this host's index from 0")
	}
	if p.count == 0 {
		p.count, countErr = numberOrAdvice(pod.count, "give --nodes, the number of hosts")
	}
	if os.Getenv("JOB_COMPLETION_INDEX") == strconv.Itoa(p.index) && p.index < p.count && p.count <= maxProcesses {
		first, _, _ := splitCoordinator(o.Coordinator) // planTCP reports the error.
		p.hosts = podsOfIndexedJob(cmp.Or(first, p.coordinator), p, m.hostname)
	}
	return p, errors.Join(indexErr, countErr)
}

// podsOfIndexedJob lists the pods' names, which Kubernetes makes of the Job's name and their index. It gives none
// unless the first pod's name and this pod's own both fit that.
func podsOfIndexedJob(first string, p place, hostname string) []string {
	job, fits := strings.CutSuffix(shortName(first), "-0")
	if !fits || shortName(hostname) != fmt.Sprintf("%s-%d", job, p.index) {
		return nil
	}
	domain := strings.TrimPrefix(first, shortName(first))
	names := make([]string, p.count)
	for index := range names {
		names[index] = fmt.Sprintf("%s-%d%s", job, index, domain)
	}
	return names
}

// launcherOfSeveral names the launcher that started other processes beside this one, if there is one.
func launcherOfSeveral() string {
	launch, pod := launcher.Detect(), podVariables()
	switch {
	case underTorchrun() && os.Getenv("WORLD_SIZE") != "1":
		return torchrun
	case launch.Size > 1:
		return launch.Launcher
	case launch.Size == 0 && os.Getenv(pod.count) != "1":
		return pod.name
	}
	return ""
}

func identityFrom(variables ...string) string {
	values := slices.Clone(variables)
	for i, name := range variables {
		values[i] += "=" + os.Getenv(name)
	}
	return strings.Join(values, "\n")
}

func number(variable string) (int, error) {
	n, err := strconv.Atoi(os.Getenv(variable))
	if err != nil {
		return 0, fmt.Errorf("the launcher's %s is %q, which is not a whole number", variable, os.Getenv(variable))
	}
	return n, nil
}

// numberOrAdvice is number for a variable that a flag can replace. variable is empty if the launcher has none.
func numberOrAdvice(variable, advice string) (int, error) {
	if variable == "" {
		return 0, errors.New(advice)
	}
	n, err := number(variable)
	if err != nil {
		return 0, fmt.Errorf("%w: %s", err, advice)
	}
	return n, nil
}

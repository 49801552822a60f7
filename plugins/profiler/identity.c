#include "identity.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum launcher { TORCHRUN, OPEN_MPI, PMI, SRUN, NO_LAUNCHER };

// The inner launcher comes first. A batch script has SLURM_PROCID too, but only srun sets the step's count of tasks.
static const struct {
	const char *rank, *size;
} launchers[] = {
	[TORCHRUN] = {"RANK", "WORLD_SIZE"},
	[OPEN_MPI] = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	[PMI] = {"PMI_RANK", "PMI_SIZE"},
	[SRUN] = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

const char *variable(const char *name) {
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

bool read_number(const char *name, long least, long most, int32_t *number) {
	const char *text = variable(name);
	if (!text) return false;
	char *end;
	long value = strtol(text, &end, 10);
	if (*end || value < least || value > most) return false;
	*number = (int32_t)value;
	return true;
}

static enum launcher find_rank(struct header *header) {
	for (enum launcher launcher = 0; launcher < NO_LAUNCHER; launcher++) {
		if (!read_number(launchers[launcher].size, 1, INT32_MAX, &header->world_size)) continue;
		if (read_number(launchers[launcher].rank, 0, header->world_size - 1, &header->rank)) return launcher;
	}
	header->rank = -1;
	header->world_size = 0;
	return NO_LAUNCHER;
}

// Under mpirun, SLURM's variables for the node and the step may be copies from the launcher's own host.
static bool under_mpirun(void) { return variable("OMPI_COMM_WORLD_RANK") || variable("MPI_LOCALNRANKS"); }

// Appends a label and a variable's value to the job's id, if the variable is set.
static void add_to_job(struct header *header, const char *label, const char *name) {
	const char *value = variable(name);
	if (!value) return;
	size_t used = strlen(header->job);
	snprintf(header->job + used, sizeof header->job - used, "%s%s %.100s", used ? " " : "", label, value);
}

// The id takes only what is the same on every host. Each of torchrun's agents counts only the restarts that its own
// workers caused, so that count is of use only when there is one agent. Each agent may also be a step of its own.
static void name_job(struct header *header, enum launcher launcher) {
	add_to_job(header, "job", "NCCLRUN_JOB_ID");
	add_to_job(header, "slurm", "SLURM_JOB_ID");
	add_to_job(header, "restart", "SLURM_RESTART_COUNT");

	if (launcher == TORCHRUN) {
		add_to_job(header, "torchrun", "TORCHELASTIC_RUN_ID");
		add_to_job(header, "port", "MASTER_PORT");
		int32_t agents;
		bool several_agents = read_number("GROUP_WORLD_SIZE", 2, INT32_MAX, &agents);
		if (!several_agents) add_to_job(header, "restart", "TORCHELASTIC_RESTART_COUNT");
	} else if (launcher == OPEN_MPI) {
		add_to_job(header, "mpi", "PMIX_NAMESPACE");
	} else if (launcher != NO_LAUNCHER && !under_mpirun()) {
		add_to_job(header, "step", "SLURM_STEP_ID");
	}
}

// NCCL has loaded the driver, and made the communicator's device the current one.
static void find_gpu(struct header *header) {
	void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
	if (!driver) return;
	int (*get_device)(int *) = (int (*)(int *))dlsym(driver, "cuCtxGetDevice");
	int (*get_uuid)(uint8_t *, int) = (int (*)(uint8_t *, int))dlsym(driver, "cuDeviceGetUuid_v2");
	int device;
	if (get_device && get_uuid && get_device(&device) == 0) get_uuid(header->gpu, device);
	dlclose(driver);
}

void identify(struct header *header) {
	header->pid = getpid();
	gethostname(header->host, sizeof header->host - 1);

	const char *node = variable("NODE_NAME");
	if (variable("SLURMD_NODENAME")) node = under_mpirun() ? NULL : variable("SLURMD_NODENAME");
	if (node) snprintf(header->node, sizeof header->node, "%s", node);

	name_job(header, find_rank(header));
	find_gpu(header);
}

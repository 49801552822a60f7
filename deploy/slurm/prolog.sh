#!/bin/bash
# Checks a job's GPUs on this node before the job starts. If the node is at fault, it is drained with the reason, and
# SLURM requeues the job. In slurm.conf:
#
#   Prolog=/etc/slurm/ncclrun/prolog.sh
#   PrologFlags=Alloc
#   SchedulerParameters=nohold_on_prolog_fail
#   BatchStartTimeout=120
#
# gres.conf must have AutoDetect=nvml.
# A file named ncclrun.env beside this one may set variables: see docs/scheduler.md.
#
# SLURM drains a node whose prolog exits with anything but 0. So this does not use set -e, and exits with 0 whatever
# goes wrong, unless ncclrun has blamed the node.

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin # SLURM sets none.
if [[ -r ${0%/*}/ncclrun.env ]]; then
	set -a
	# shellcheck source=/dev/null
	source "${0%/*}/ncclrun.env"
	set +a
fi

# A prolog runs outside the job's cgroup, so only this variable keeps the check off other jobs' GPUs.
export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-$SLURM_JOB_GPUS}
export CUDA_DEVICE_ORDER=PCI_BUS_ID # With AutoDetect=nvml, SLURM numbers GPUs in that order.
# A job with no GPU, or only a share of one, has none of its own to check.
if [[ -z $CUDA_VISIBLE_DEVICES || $CUDA_VISIBLE_DEVICES == *MIG-* || -n $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE ]]; then
	exit 0
fi
unset SLURM_JOB_NODELIST SLURM_NODELIST # Each of the job's other nodes checks itself.

scratch=$(mktemp -d) || exit 0
trap 'rm -rf "$scratch"' EXIT

# ncclrun blames a GPU that hangs well before timeout ends it.
read -ra options <<<"$NCCLRUN_CHECK_OPTIONS"
timeout --kill-after=5 90 "${NCCLRUN_BIN:-ncclrun}" check --level quick --timeout 40 \
	--reasons-file "$scratch/reasons" "${options[@]}" >"$scratch/log" 2>&1 && exit 0
logger --tag ncclrun-prolog --file "$scratch/log"

[[ -s $scratch/reasons ]] || exit 0
read -r _ reason <"$scratch/reasons"
scontrol update NodeName="$SLURMD_NODENAME" State=DRAIN Reason="$reason"
exit 1

#!/bin/bash
# Runs ncclrun once on each node. It starts a rank for each GPU, and joins over TCP with neither MPI nor PMI.
#
#   sbatch --nodes=4 --gpus-per-node=8 srun-tcp.sbatch [NCCLRUN ARGUMENT]...
#   sbatch --gpus=32 srun-tcp.sbatch [NCCLRUN ARGUMENT]...
#
# NCCLRUN_BIN names the program if it is not on PATH.
#
#SBATCH --job-name=ncclrun
#SBATCH --output=ncclrun-%j.out
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time=00:15:00
set -euo pipefail

(($#)) || set -- all_reduce -b 8 -e 8G -f 2

# An exclusive job has all its nodes' GPUs, and its step gets those asked for. A request can have a type, as in h100:8.
# srun would share out --gpus unevenly, so that is turned into a number for each node, rounded up.
nodes=$SLURM_JOB_NUM_NODES
gpus=${SLURM_GPUS:-$((nodes * ${SLURM_GPUS_ON_NODE:?this job has no GPUs: give sbatch --gpus-per-node or --gpus}))}
export SLURM_GPUS_PER_NODE=${SLURM_GPUS_PER_NODE:-$(((${gpus##*:} + nodes - 1) / nodes))}
unset SLURM_GPUS
per_node=${SLURM_NTASKS_PER_NODE:-${SLURM_GPUS_PER_NODE##*:}}

# Only a process that has this secret can join the job.
NCCLRUN_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export NCCLRUN_TOKEN

# Every task sees all its node's GPUs, which NCCL needs for NVLink, and NCCL moves its threads near its own.
# srun must not end the step when a task or a node fails, since the other tasks are to report that.
# Nor would it then end a stuck rank, so each node's ranks have ncclrun for their parent, which does.
exec srun --mpi=none --export=ALL --kill-on-bad-exit=0 --no-kill --wait=0 --cpu-bind=none \
	--ntasks="$nodes" --ntasks-per-node=1 "${NCCLRUN_BIN:-ncclrun}" "$@" --per-host "$per_node"

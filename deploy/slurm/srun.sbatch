#!/bin/bash
# Runs ncclrun with one task for each GPU, started by srun.
#
#   sbatch --nodes=4 --gpus-per-node=8 srun.sbatch [NCCLRUN ARGUMENT]...
#   sbatch --nodes=4 --gpus=32 srun.sbatch [NCCLRUN ARGUMENT]...
#
# NCCLRUN_BIN names the program if it is not on PATH. For an MPICH build, set SLURM_MPI_TYPE=pmi2.
#
#SBATCH --job-name=ncclrun
#SBATCH --output=ncclrun-%j.out
#SBATCH --nodes=2
#SBATCH --exclusive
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

# Every task sees all its node's GPUs, which NCCL needs for NVLink, and NCCL moves its threads near its own.
exec srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit --cpu-bind=none \
	--ntasks="${SLURM_NTASKS:-$((nodes * per_node))}" --ntasks-per-node="$per_node" \
	"${NCCLRUN_BIN:-ncclrun}" "$@"

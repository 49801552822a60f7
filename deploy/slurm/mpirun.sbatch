#!/bin/bash
# Runs ncclrun with one rank for each GPU, started by mpirun. Use it where srun --mpi=list shows no pmix.
#
#   sbatch --nodes=4 --gpus-per-node=8 mpirun.sbatch [NCCLRUN ARGUMENT]...
#
# NCCLRUN_MPIRUN names the wrapper, scripts/mpirun.sh in a checkout, if ncclrun-mpirun is not on PATH.
#
#SBATCH --job-name=ncclrun
#SBATCH --output=ncclrun-%j.out
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --time=00:15:00
set -euo pipefail

(($#)) || set -- all_reduce -b 8 -e 8G -f 2

# mpirun starts its daemons by srun, which must give each the GPUs of its node, and not a share of --gpus.
export SLURM_GPUS_PER_NODE=${SLURM_GPUS_ON_NODE:?this job has no GPUs: give sbatch --gpus-per-node or --gpus}
unset SLURM_GPUS

exec "${NCCLRUN_MPIRUN:-ncclrun-mpirun}" "$@"

#!/bin/sh
# An MPI program, with one daemon on each node:  sbatch mpi.sbatch PROGRAM [ARGUMENT...]
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --mem=64G
#SBATCH --gres=gpu:2
#SBATCH --time=1:00:00

# One rank on a node is enough, since Tandem spreads its kernels over all the cores and GPUs there.
# Some versions of srun do not inherit --cpus-per-task. `srun --mpi=list` shows what can stand for pmix.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" tandem run "$@"

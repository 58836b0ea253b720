#!/bin/sh
# One SYCL or OpenCL program on one node:  sbatch program.sbatch PROGRAM [ARGUMENT...]
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --gres=gpu:1
#SBATCH --time=1:00:00

# With exec, a warning that is sent to the batch script (--signal=B:USR1@300) reaches the program.
exec tandem run "$@"

#pragma once

namespace tandem::daemon {

/// Set for the workers of a daemon in a Slurm step, beside the drivers' own variables: the step's GPUs, with commas
/// between them. It lets the probe do the choosing for drivers that heed no variable, or where Slurm has set none.
inline constexpr const char* allocated_gpus_variable = "TANDEM_ALLOCATED_GPUS";

}  // namespace tandem::daemon

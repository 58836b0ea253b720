#pragma once

#include "client/cpp/cli/detached/scope.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::client::cli {

/// Sets a launch's argument block and local memory from a step's list, which it checks against the kernel's parameters.
/// With no signature, it checks only that the names are known. `list` is the step itself if that has none.
void lay_out_arguments(v1::Launch& launch, const v1::KernelSignature* signature, const toml::node& list,
                       const Scope& scope);

}  // namespace tandem::client::cli

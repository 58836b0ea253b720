#pragma once

#include <functional>

#include "client/cpp/cli/detached/scope.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::client::cli {

struct KnownKernel {
  std::uint64_t number;
  /// Null while a job file is checked without its server.
  const v1::KernelSignature* signature;
};

struct Stage {
  v1::Graph graph;
  std::uint64_t replays = 1;
};

/// Turns a job file's steps into graphs that run one after another. A `repeat` that is in no other step is a stage of
/// its own, and any other is written out. `find_kernel` rejects a name that the program lacks.
std::vector<Stage> read_steps(const toml::node& steps, const Scope& scope, std::uint32_t device,
                              const std::function<KnownKernel(const toml::node& name)>& find_kernel);

}  // namespace tandem::client::cli

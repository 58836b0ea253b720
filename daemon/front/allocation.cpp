#include "daemon/front/allocation.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <numeric>

#include "daemon/front/log.hpp"
#include "daemon/launcher/cgroup_tree.hpp"
#include "daemon/worker/gpu_choice.hpp"
#include "support/affinity.hpp"
#include "support/slurm.hpp"

namespace tandem::daemon {
namespace {

namespace slurm = support::slurm;

constexpr std::uint32_t most_gpus = 1024;

/// 0 for all the node's, or if Slurm does not say.
std::uint64_t allocated_memory_bytes() {
  const auto mebibytes = [](const char* name) { return std::uint64_t{slurm::number(name)}; };
  return std::max({mebibytes("SLURM_MEM_PER_NODE"), mebibytes("SLURM_MEM_PER_CPU") * mebibytes("SLURM_CPUS_ON_NODE"),
                   mebibytes("SLURM_MEM_PER_GPU") * mebibytes("SLURM_GPUS_ON_NODE")})
         << 20;
}

/// A name in the abstract socket namespace, which all users of a node share and which is freed when its holder dies.
/// Nothing if another daemon has it.
support::Descriptor claim_processor(std::uint32_t processor) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  fmt::format_to(address.sun_path + 1, "tandem-processor-{}", processor);
  support::Descriptor claim(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool bound = bind(claim.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return bound ? std::move(claim) : support::Descriptor();
}

/// For a site whose gres.conf sets no vendor's variable. Slurm unsets the count where a step has no GPU.
std::string gpus_by_slurms_own_numbers() {
  const std::uint32_t count = std::min(slurm::number("SLURM_GPUS_ON_NODE"), most_gpus);
  for (const char* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"}) {
    if (count > 0 && !slurm::variable(name).empty()) {
      return slurm::variable(name);
    }
  }
  // Under --gpu-bind=none, Slurm 22.05 gives only the count. That serves if no other GPUs show.
  return fmt::to_string(fmt::join(std::vector(count, '?'), ","));
}

/// What makes the drivers show only `gpus`, the value of the leading variable.
std::vector<std::string> driver_variables(const std::string& gpus) {
  const auto or_else = [](const char* name, const std::string& otherwise) {
    return fmt::format("{}={}", name, std::getenv(name) != nullptr ? slurm::variable(name) : otherwise);
  };
  // HIP numbers what ROCr has left, and without a list of its own would filter that again by CUDA's.
  std::vector<std::size_t> all(slurm::entries_of(gpus).size());
  std::iota(all.begin(), all.end(), 0);
  const std::string every_one = fmt::to_string(fmt::join(all, ","));
  const bool may_be_narrowed = std::getenv("ROCR_VISIBLE_DEVICES") != nullptr;
  return {"ROCR_VISIBLE_DEVICES=" + gpus,
          may_be_narrowed ? or_else("HIP_VISIBLE_DEVICES", every_one) : "HIP_VISIBLE_DEVICES=" + every_one,
          or_else("CUDA_VISIBLE_DEVICES", gpus),
          // Slurm numbers NVIDIA's cards by bus, and CUDA by speed unless told otherwise.
          "CUDA_DEVICE_ORDER=PCI_BUS_ID"};
}

}  // namespace

std::uint64_t usable_memory_bytes() {
  static const std::uint64_t bytes = [] {
    const std::uint64_t installed = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    const std::uint64_t allocated = slurm::in_step() ? allocated_memory_bytes() : 0;
    return std::min({installed, own_memory_limit(), allocated > 0 ? allocated : installed});
  }();
  return bytes;
}

Allocation::Allocation() {
  if (!slurm::in_step()) {
    return;
  }
  keep_to_processors(slurm::number("SLURM_CPUS_ON_NODE"));
  const auto variable = slurm::leading_gpu_variable();
  std::string gpus = variable ? slurm::variable(*variable) : gpus_by_slurms_own_numbers();
  // How users and older versions of Slurm say "none". They must not count as one GPU.
  if (gpus == "-1" || gpus == "NoDevFiles") {
    gpus.clear();
  }
  if (variable) {
    gpu_variables_ = driver_variables(gpus);
  }
  gpu_variables_.push_back(fmt::format("{}={}", allocated_gpus_variable, gpus));
  log_info(printable(fmt::format("in Slurm job {}: processors {}, {} MiB, GPUs {}", slurm::variable("SLURM_JOB_ID"),
                                 fmt::join(support::processors_of(), ","), usable_memory_bytes() >> 20,
                                 gpus.empty() ? "none" : gpus)));
}

// Where Slurm only counts processors, daemons that all took the first ones would leave the rest of the node idle.
void Allocation::keep_to_processors(std::uint32_t count) {
  std::vector<std::uint32_t> processors = support::processors_of();
  if (count == 0 || processors.size() <= count) {
    return;
  }
  for (std::size_t next = 0; next < processors.size() && claims_.size() < count; ++next) {
    if (support::Descriptor claim = claim_processor(processors[next])) {
      std::swap(processors[claims_.size()], processors[next]);
      claims_.push_back(std::move(claim));
    }
  }
  processors.resize(count);
  support::run_on(processors);
}

}  // namespace tandem::daemon

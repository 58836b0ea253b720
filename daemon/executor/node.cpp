#include "daemon/executor/node.hpp"

#include <fmt/core.h>

namespace tandem::daemon {
namespace {

/// A build log is in ProgramBuilt in full, and need not be repeated for every launch.
constexpr std::size_t longest_message = 4096;

/// Cuts between UTF-8 characters.
std::string_view shortened(std::string_view text) {
  std::size_t length = std::min(text.size(), longest_message);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) {
    --length;
  }
  return text.substr(0, length);
}

}  // namespace

void Node::fail(v1::ErrorCode code, std::string_view message, scheduler::NodeId cause) {
  if (failure) {
    return;
  }
  const scheduler::NodeId known = replay == scheduler::no_node ? id : replay;
  std::string subject = fmt::format("node {}", number(known));
  if (step != 0) {
    subject += fmt::format(", step {} of its graph", step);
  }
  if (auto* kernel = std::get_if<KernelWork>(&work); kernel != nullptr && kernel->current().kernel) {
    subject += fmt::format(", kernel '{}'", shortened(kernel->current().kernel->display_name));
  } else if (auto* chain = std::get_if<ChainWork>(&work); chain != nullptr && !chain->launches.empty()) {
    subject += fmt::format(", in a chain from kernel '{}'", shortened(chain->launches.front().kernel->display_name));
  }
  failure = std::make_unique<Failure>(
      Failure{code, fmt::format("{}: {}", subject, shortened(message)), cause == scheduler::no_node ? known : cause});
}

Launches Node::launches() {
  if (auto* kernel = std::get_if<KernelWork>(&work)) {
    return Launches({&kernel->launch, kernel->launch.empty() ? 0U : 1U},
                    kernel->combine && !kernel->combine->empty() ? kernel->combine.get() : nullptr);
  }
  auto* chain = std::get_if<ChainWork>(&work);
  return chain != nullptr ? Launches(chain->launches) : Launches();
}

std::vector<Mapping> Node::host_mappings() const {
  std::vector<Mapping> mappings;
  mappings.reserve(allocations.size());
  for (const scheduler::Allocation* allocation : allocations) {
    mappings.push_back({allocation->range.begin, allocation->range.size(), allocation->range.begin});
  }
  return mappings;
}

void Node::keep(scheduler::Allocation& allocation) {
  const auto place = std::ranges::lower_bound(allocations, allocation.range.begin, {},
                                              [](const scheduler::Allocation* kept) { return kept->range.begin; });
  if (place == allocations.end() || *place != &allocation) {
    allocations.insert(place, &allocation);
    scheduler::Allocations::use(allocation);
  }
  if (!allocation.backed) {
    fail(v1::ERROR_CODE_OUT_OF_MEMORY, fmt::format("the job had no memory left for the allocation of {} bytes at {:#x}",
                                                   allocation.range.size(), allocation.range.begin));
  }
}

void Node::use(scheduler::Allocation& allocation, scheduler::Use use) {
  keep(allocation);
  use.in_place = allocation.kind == scheduler::AllocationKind::shared_usm;
  footprint.push_back(use);
}

}  // namespace tandem::daemon

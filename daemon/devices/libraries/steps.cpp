#include "daemon/devices/libraries/steps.hpp"

#include <algorithm>

#include "daemon/devices/libraries/host_blas.hpp"

namespace tandem::daemon {

Steps steps_for(const Routine& routine, std::size_t workers) {
  return std::visit([&](const auto& call) { return steps_for(call, workers); }, routine);
}

bool has_steps(const Routine& routine) {
  const auto* product = std::get_if<ProductCall>(&routine);
  return product == nullptr || (product->for_blas() && host_blas() != nullptr && host_blas()->is_tuned);
}

std::size_t worthwhile_pieces(double operations, std::size_t most) {
  constexpr double least_operations = 5e5;
  return static_cast<std::size_t>(std::clamp(operations / least_operations, 1.0, static_cast<double>(most)));
}

std::uint64_t border(std::uint64_t length, std::size_t index, std::size_t pieces) {
  constexpr std::uint64_t inner_loop = 16;
  const std::uint64_t grain = length / pieces >= 4 * inner_loop ? inner_loop : 1;
  return index == pieces ? length : (length * index / pieces + grain / 2) / grain * grain;
}

}  // namespace tandem::daemon

// Lanes in a memfd, as ring.hpp lays it out.
#include <fmt/core.h>
#include <sys/stat.h>

#include <numeric>

#include "support/error.hpp"
#include "support/mapping.hpp"
#include "wire/limits.hpp"
#include "wire/ring.hpp"

namespace tandem::wire {
namespace {

constexpr std::size_t lanes_bytes = std::accumulate(Lanes::capacities.begin(), Lanes::capacities.end(), page_bytes);

}  // namespace

Lanes Lanes::create() { return Lanes(support::sealed_memory("tandem-lanes", lanes_bytes)); }

Lanes::Lanes(support::Descriptor memory) : memory_(std::move(memory)) {
  struct stat status{};
  support::check_errno(fstat(memory_.get(), &status), "cannot inspect the lanes' memory");
  if (static_cast<std::size_t>(status.st_size) != lanes_bytes) {
    throw std::runtime_error(fmt::format("the lanes' memory has {} bytes, not {}", status.st_size, lanes_bytes));
  }
  controls_ = support::Mapping(nullptr, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get()).into_pages();
  auto* controls = static_cast<RingControl*>(controls_.get());
  off_t offset = page_bytes;
  for (std::size_t lane = 0; lane < rings_.size(); ++lane) {
    support::Pages data = support::Mapping::looped(memory_.get(), offset, capacities[lane]).into_pages();
    rings_[lane] = std::make_unique<Ring>(controls[lane], std::move(data), capacities[lane]);
    offset += static_cast<off_t>(capacities[lane]);
  }
}

}  // namespace tandem::wire

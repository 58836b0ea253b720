#include "client/cpp/sycl/graph/buffer_history.hpp"

namespace sycl::detail {
namespace {

bool writes(const BufferHistory::Access& access) { return access.mode != ::tandem::v1::ACCESS_MODE_READ; }

}  // namespace

void BufferHistory::find_conflicts(const Access& access, std::vector<std::size_t>& nodes) const {
  const auto begin = reinterpret_cast<std::uintptr_t>(access.address);
  const auto end = stretches_.lower_bound(begin + access.bytes);
  for (auto stretch = std::prev(stretches_.upper_bound(begin)); stretch != end; ++stretch) {
    const Users& users = stretch->second;
    if (writes(access) && !users.readers.empty()) {
      // They all follow the writer.
      nodes.insert(nodes.end(), users.readers.begin(), users.readers.end());
    } else if (users.writer) {
      nodes.push_back(*users.writer);
    }
  }
}

BufferHistory::Stretches::iterator BufferHistory::split_at(std::uintptr_t address) {
  const auto holder = std::prev(stretches_.upper_bound(address));
  return stretches_.try_emplace(std::next(holder), address, holder->second);
}

void BufferHistory::add(const Access& access, std::size_t node) {
  const auto begin = reinterpret_cast<std::uintptr_t>(access.address);
  const auto end = split_at(begin + access.bytes);
  const auto first = split_at(begin);
  if (writes(access)) {
    first->second = {node, {}};
    stretches_.erase(std::next(first), end);
    return;
  }
  for (auto stretch = first; stretch != end; ++stretch) {
    stretch->second.readers.push_back(node);
  }
}

}  // namespace sycl::detail

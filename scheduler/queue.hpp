#pragma once

#include <deque>
#include <optional>
#include <utility>

namespace tandem::scheduler {

/// Removes and returns the oldest element, if there is one.
template <typename Element>
std::optional<Element> take_first(std::deque<Element>& queue) {
  if (queue.empty()) {
    return std::nullopt;
  }
  std::optional<Element> first = std::move(queue.front());
  queue.pop_front();
  return first;
}

}  // namespace tandem::scheduler

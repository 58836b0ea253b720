#pragma once

#include <fmt/core.h>

#include <mutex>
#include <sycl/ext/tandem/detached.hpp>

#include "client/cpp/core/detached/depots.hpp"
#include "client/cpp/sycl/runtime.hpp"

namespace sycl::detail {

struct DetachedState {
  client::JobName name;
  std::string id;
};

/// Connections to the environment's nodes, for the calling thread alone until it lets go. They are kept for the next.
std::shared_ptr<client::Depots> borrow_depots();

/// As NumPy spells it. `kind` is a number_kind other than 0.
inline std::string type_code(char kind, size_t bytes) {
  return fmt::format("{}{}{}", bytes == 1 ? '|' : '<', kind, bytes);
}

}  // namespace sycl::detail

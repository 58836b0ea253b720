// SYCL's "common reference semantics": copies of an object share one state, by which they compare and hash.
#pragma once

#include <functional>
#include <memory>

namespace sycl::detail {

template <typename State>
class Handle {
 public:
  /// For the implementation.
  const std::shared_ptr<State>& state() const { return state_; }

  friend bool operator==(const Handle& a, const Handle& b) { return a.state_ == b.state_; }
  friend bool operator!=(const Handle& a, const Handle& b) { return a.state_ != b.state_; }

 protected:
  Handle() = default;
  explicit Handle(std::shared_ptr<State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<State> state_;
};

struct HandleHash {
  template <typename State>
  std::size_t operator()(const Handle<State>& handle) const noexcept {
    return std::hash<State*>{}(handle.state().get());
  }
};

}  // namespace sycl::detail

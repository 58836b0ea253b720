#pragma once

#include <sycl/detail/handle.hpp>
#include <sycl/info.hpp>

namespace sycl {

namespace detail {
struct QueueState;
struct WaitList;
}  // namespace detail

/// Its state is the client core's event, or null for an event that is complete from the start. An event from a queue
/// that records has a graph's node instead, and no origin.
class event : public detail::Handle<void>, public detail::Described<event> {
 public:
  event() = default;
  event(detail::Internal /*tag*/, std::shared_ptr<void> outcome, std::shared_ptr<detail::QueueState> origin,
        std::shared_ptr<const detail::WaitList> wait_list = nullptr)
      : Handle(std::move(outcome)), origin_(std::move(origin)), wait_list_(std::move(wait_list)) {}

  /// What `depends_on` named. Events that have ended may be left out.
  std::vector<event> get_wait_list() const;
  void wait() const;
  void wait_and_throw() const;
  static void wait(const std::vector<event>& events);
  static void wait_and_throw(const std::vector<event>& events);

  /// Waits for the command.
  template <typename Descriptor>
  typename Descriptor::return_type get_profiling_info() const {
    return Descriptor::query(*this);
  }

  /// For the implementation.
  detail::QueueState* origin() const { return origin_.get(); }
  bool is_recorded() const { return state() && !origin_; }

 private:
  friend struct detail::WaitList;

  std::shared_ptr<detail::QueueState> origin_;
  std::shared_ptr<const detail::WaitList> wait_list_;
};

}  // namespace sycl

template <>
struct std::hash<sycl::event> : sycl::detail::HandleHash {};

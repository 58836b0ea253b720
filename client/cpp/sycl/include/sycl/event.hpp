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
  event();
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

  friend bool operator==(const event& a, const event& b) { return a.state() == b.state() && a.number_ == b.number_; }
  friend bool operator!=(const event& a, const event& b) { return !(a == b); }

  /// For the implementation.
  detail::QueueState* origin() const { return origin_.get(); }
  bool is_recorded() const { return state() && !origin_; }

 private:
  friend struct detail::WaitList;
  friend struct std::hash<event>;

  std::shared_ptr<detail::QueueState> origin_;
  std::shared_ptr<const detail::WaitList> wait_list_;
  /// Tells apart the events that have no state.
  std::uint64_t number_ = 0;
};

}  // namespace sycl

template <>
struct std::hash<sycl::event> {
  std::size_t operator()(const sycl::event& event) const noexcept {
    return sycl::detail::HandleHash{}(event) + event.number_;
  }
};

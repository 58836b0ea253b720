#pragma once

#include <sycl/device.hpp>
#include <sycl/event.hpp>
#include <sycl/handler.hpp>

namespace sycl {

class queue : public detail::Handle<detail::QueueState>, public detail::PropertyOwner, public detail::Described<queue> {
  template <typename T>
  using IfNotEvents = detail::Requires<!std::is_convertible_v<const T&, detail::Events>>;
  // A handler with an `auto` parameter must never be tried as a selector: that is an error, not a mismatch.
  template <typename T>
  using IfContext = detail::Requires<std::is_same_v<T, context>>;
  template <typename T>
  using IfSelector = detail::Requires<std::conjunction_v<std::negation<std::is_convertible<const T&, async_handler>>,
                                                         std::is_invocable_r<int, const T&, const device&>>>;

 public:
  explicit queue(const property_list& properties = {}) : queue(device(), properties) {}
  explicit queue(const async_handler& handler, const property_list& properties = {})
      : queue(device(), handler, properties) {}
  explicit queue(const device& target, const property_list& properties = {})
      : queue(target, async_handler(), properties) {}
  explicit queue(const device& target, const async_handler& handler, const property_list& properties = {});
  explicit queue(const context& owner, const device& target, const property_list& properties = {})
      : queue(owner, target, async_handler(), properties) {}
  explicit queue(const context& owner, const device& target, const async_handler& handler,
                 const property_list& properties = {});

  template <typename Selector, IfSelector<Selector> = 0>
  explicit queue(const Selector& selector, const property_list& properties = {})
      : queue(device(selector), properties) {}
  template <typename Selector, IfSelector<Selector> = 0>
  explicit queue(const Selector& selector, const async_handler& handler, const property_list& properties = {})
      : queue(device(selector), handler, properties) {}
  template <typename Context, typename Selector, IfContext<Context> = 0, IfSelector<Selector> = 0>
  explicit queue(const Context& owner, const Selector& selector, const property_list& properties = {})
      : queue(owner, selector, async_handler(), properties) {}
  template <typename Context, typename Selector, IfContext<Context> = 0, IfSelector<Selector> = 0>
  explicit queue(const Context& owner, const Selector& selector, const async_handler& handler,
                 const property_list& properties = {})
      : queue(owner, device(selector), handler, properties) {}

  context get_context() const;
  device get_device() const;
  bool is_in_order() const { return has_property<property::queue::in_order>(); }

  template <typename Function>
  event submit(Function&& command_group) {
    handler group(*this);
    command_group(group);
    return group.submit();
  }
  /// The standard lets an implementation ignore the secondary queue.
  template <typename Function>
  event submit(Function&& command_group, const queue& /*secondary*/) {
    return submit(command_group);
  }

  void wait() const;
  void wait_and_throw() const;
  void throw_asynchronous() const;

  template <typename Name = detail::Unnamed, typename Function>
  event single_task(const Function& function) {
    return single_task<Name>({}, function);
  }
  template <typename Name = detail::Unnamed, typename Function>
  event single_task(detail::Events events, const Function& function) {
    return submit_after(events, [&](handler& group) { group.single_task<Name>(function); });
  }

  template <typename Name = detail::Unnamed, typename Range, typename First, IfNotEvents<First> = 0, typename... Rest>
  event parallel_for(const Range& extent, const First& first, const Rest&... rest) {
    return submit([&](handler& group) { group.parallel_for<Name>(extent, first, rest...); });
  }
  template <typename Name = detail::Unnamed, typename Range, typename First, typename... Rest>
  event parallel_for(const Range& extent, detail::Events events, const First& first, const Rest&... rest) {
    return submit_after(events, [&](handler& group) { group.parallel_for<Name>(extent, first, rest...); });
  }
  template <typename Name = detail::Unnamed, int Dimensions, typename First, IfNotEvents<First> = 0, typename... Rest>
  event parallel_for(const size_t (&sizes)[Dimensions], const First& first, const Rest&... rest) {
    return parallel_for<Name>(detail::to_range(sizes), first, rest...);
  }
  template <typename Name = detail::Unnamed, int Dimensions, typename First, typename... Rest>
  event parallel_for(const size_t (&sizes)[Dimensions], detail::Events events, const First& first,
                     const Rest&... rest) {
    return parallel_for<Name>(detail::to_range(sizes), events, first, rest...);
  }

  event memcpy(void* destination, const void* source, size_t bytes, detail::Events events = {}) {
    return submit_after(events, [&](handler& group) { group.memcpy(destination, source, bytes); });
  }
  event memset(void* destination, int value, size_t bytes, detail::Events events = {}) {
    return submit_after(events, [&](handler& group) { group.memset(destination, value, bytes); });
  }
  template <typename T>
  event copy(const T* source, T* destination, size_t count, detail::Events events = {}) {
    return submit_after(events, [&](handler& group) { group.copy(source, destination, count); });
  }
  template <typename T>
  event fill(void* destination, const T& pattern, size_t count, detail::Events events = {}) {
    return submit_after(events, [&](handler& group) { group.fill(destination, pattern, count); });
  }
  event prefetch(const void* address, size_t bytes, detail::Events events = {}) {
    return submit_after(events, [&](handler& group) { group.prefetch(address, bytes); });
  }
  event mem_advise(const void* address, size_t bytes, int advice, detail::Events events = {}) {
    return submit_after(events, [&](handler& group) { group.mem_advise(address, bytes, advice); });
  }

  event ext_oneapi_graph(const detail::ExecutableGraph& graph, detail::Events events = {}) {
    return submit_after(events, [&](handler& group) { group.ext_oneapi_graph(graph); });
  }
  ext::oneapi::experimental::queue_state ext_oneapi_get_state() const;
  detail::ModifiableGraph ext_oneapi_get_graph() const;

  // For placeholder accessors.
  template <typename Source, typename Destination>
  event copy(const Source& source, const Destination& destination) {
    return submit([&](handler& group) { group.copy(source, destination); });
  }
  template <typename T, int Dimensions, access_mode Mode>
  event fill(const detail::BufferAccessor<T, Dimensions, Mode>& destination, const std::remove_const_t<T>& value) {
    return submit([&](handler& group) { group.fill(destination, value); });
  }
  template <typename T, int Dimensions, access_mode Mode>
  event update_host(const detail::BufferAccessor<T, Dimensions, Mode>& memory) {
    return submit([&](handler& group) { group.update_host(memory); });
  }

 private:
  template <typename Function>
  event submit_after(detail::Events events, const Function& command_group) {
    return submit([&](handler& group) {
      group.depends_on(events);
      command_group(group);
    });
  }
};

}  // namespace sycl

template <>
struct std::hash<sycl::queue> : sycl::detail::HandleHash {};

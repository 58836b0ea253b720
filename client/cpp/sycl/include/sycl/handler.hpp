// handler: records one command group, which its queue submits when the command group function returns.
#pragma once

#include <initializer_list>
#include <sycl/accessor.hpp>
#include <sycl/detail/graph_types.hpp>
#include <sycl/detail/launch.hpp>
#include <sycl/detail/reduction_launch.hpp>
#include <sycl/event.hpp>
#include <sycl/kernel_bundle.hpp>

namespace sycl {
namespace detail {

class CommandGroup;

/// A parameter that takes an event, a vector of them or a list in braces, without copying.
class Events {
 public:
  Events() = default;
  Events(const event& one) : begin_(&one), end_(&one + 1) {}
  Events(const std::vector<event>& several) : begin_(several.data()), end_(several.data() + several.size()) {}
  Events(const std::initializer_list<event>& several) : Events(several.begin(), several.end()) {}

  const event* begin() const { return begin_; }
  const event* end() const { return end_; }

 private:
  Events(const event* begin, const event* end) : begin_(begin), end_(end) {}

  const event* begin_ = nullptr;
  const event* end_ = nullptr;
};

template <size_t Index, typename First, typename... Rest>
const auto& nth(const First& first, const Rest&... rest) {
  if constexpr (Index == 0) {
    return first;
  } else {
    return nth<Index - 1>(rest...);
  }
}

template <int Dimensions>
range<Dimensions> to_range(const size_t (&sizes)[Dimensions]) {
  return generate<range<Dimensions>, Dimensions>([&](size_t i) { return sizes[i]; });
}

}  // namespace detail

/// Tandem has no native objects for it to hand out.
class interop_handle {
 public:
  explicit interop_handle(detail::Internal /*tag*/) {}
  backend get_backend() const noexcept { return backend::ext_tandem; }
};

class handler {
  template <typename T>
  using Dynamic = ext::oneapi::experimental::dynamic_parameter<T>;

 public:
  handler(const handler&) = delete;
  handler& operator=(const handler&) = delete;

  void depends_on(detail::Events events);

  template <typename T, int Dimensions, access_mode Mode, target Target, access::placeholder IsPlaceholder>
  void require(const accessor<T, Dimensions, Mode, Target, IsPlaceholder>& placeholder) {
    detail::require(*this, placeholder.use());
  }
  template <typename T, int Dimensions, access_mode Mode, target Target, access::placeholder IsPlaceholder>
  void require(const Dynamic<accessor<T, Dimensions, Mode, Target, IsPlaceholder>>& parameter) {
    require_dynamic(parameter.state());
  }

  void ext_oneapi_graph(const detail::ExecutableGraph& graph);

  void use_kernel_bundle(const kernel_bundle<bundle_state::executable>& bundle);
  template <auto& Name>
  void set_specialization_constant(const detail::ConstantType<Name>& value) {
    set_constant(detail::constant_key<Name>(), detail::bytes_of(value));
  }
  template <auto& Name>
  detail::ConstantType<Name> get_specialization_constant() const {
    return detail::value_or_default<Name>(find_constant(detail::constant_key<Name>()));
  }

  template <typename Name = detail::Unnamed, typename Function>
  void single_task(const Function& function) {
    detail::check_copyable<Function>();
    detail::launch(*this, detail::named<Name, Function>(detail::SingleTask<Name, Function>{function}), {});
  }
  void single_task(const kernel& built) { launch(built, {}); }

  /// The range is a range, an nd_range or a number. Any reductions come next, and the kernel last.
  template <typename Name = detail::Unnamed, typename Range, typename... Rest>
  void parallel_for(const Range& extent, const Rest&... rest) {
    if constexpr (std::is_convertible_v<Range, size_t>) {
      parallel_for<Name>(range<1>(extent), rest...);
    } else {
      launch_last<Name>(extent, std::make_index_sequence<sizeof...(Rest) - 1>{}, rest...);
    }
  }
  template <typename Name = detail::Unnamed, int Dimensions, typename... Rest>
  void parallel_for(const size_t (&sizes)[Dimensions], const Rest&... rest) {
    parallel_for<Name>(detail::to_range(sizes), rest...);
  }

  template <typename Name = detail::Unnamed, int Dimensions, typename Function>
  void parallel_for(const range<Dimensions>& extent, const id<Dimensions>& offset, const Function& function) {
    detail::check_copyable<Function>();
    detail::LaunchShape shape(extent);
    shape.offset = {offset, 0};
    detail::launch(*this, detail::named<Name, Function>(detail::OffsetKernel<Name, Function, Dimensions>{function}),
                   shape);
  }

  template <typename Name = detail::Unnamed, typename Function, int Dimensions>
  void parallel_for_work_group(range<Dimensions> groups, range<Dimensions> group_size, const Function& function) {
    detail::check_copyable<Function>();
    const detail::HierarchicalKernel<Name, Function, Dimensions> kernel{function, group_size};
    detail::launch_work_groups(*this, detail::named<Name, Function>(kernel), groups, group_size);
  }
  template <typename Name = detail::Unnamed, typename Function, int Dimensions>
  void parallel_for_work_group(range<Dimensions> groups, const Function& function) {
    const detail::Extent size =
        detail::default_group_size(detail::kernel_entry<detail::HierarchicalKernel<Name, Function, Dimensions>>());
    parallel_for_work_group<Name>(
        groups, detail::generate<range<Dimensions>, Dimensions>([&](size_t i) { return size[Dimensions - 1 - i]; }),
        function);
  }

  template <typename Task>
  void host_task(Task task) {
    if constexpr (!std::is_invocable_v<Task&>) {
      host_task([task = std::move(task)]() mutable { task(interop_handle(detail::Internal{})); });
    } else if constexpr (std::is_copy_constructible_v<Task>) {
      set_host_task(std::move(task));
    } else {
      set_host_task([shared = std::make_shared<Task>(std::move(task))] { (*shared)(); });
    }
  }

  // The arguments of a kernel built from source: accessors, local accessors, USM pointers and values.
  template <typename T>
  void set_arg(int index, const T& value) {
    static_assert(is_device_copyable_v<T>, "a kernel argument must be trivially copyable");
    set_argument(index, static_cast<const void*>(&value), sizeof(T), false);  // NOLINT(bugprone-sizeof-expression)
  }
  template <typename T, int Dimensions, access_mode Mode, access::placeholder IsPlaceholder>
  void set_arg(int index, const accessor<T, Dimensions, Mode, target::device, IsPlaceholder>& memory) {
    require(memory);
    set_arg(index, memory.buffer_start());
  }
  template <typename T, int Dimensions>
  void set_arg(int index, const local_accessor<T, Dimensions>& memory) {
    set_argument(index, &memory.place().byte_offset, sizeof(size_t), true);
  }
  template <typename T, int Dimensions, access_mode Mode, access::placeholder IsPlaceholder>
  void set_arg(int index, const accessor<T, Dimensions, Mode, target::local, IsPlaceholder>& memory) {
    set_argument(index, &memory.place().byte_offset, sizeof(size_t), true);
  }
  /// A C++ kernel takes these too, in place of the same value among its captures.
  template <typename T>
  void set_arg(int index, const Dynamic<T>& parameter) {
    set_dynamic_argument(index, parameter.state());
  }
  template <typename... Arguments>
  void set_args(const Arguments&... arguments) {
    [[maybe_unused]] int index = 0;
    (set_arg(index++, arguments), ...);
  }

  // Pointers may be USM of any kind or the program's own memory.
  void memcpy(void* destination, const void* source, size_t bytes);
  void memset(void* destination, int value, size_t bytes) {
    fill(destination, static_cast<unsigned char>(value), bytes);
    describe_as(detail::NodeType::memset);
  }
  template <typename T>
  void copy(const T* source, T* destination, size_t count) {
    memcpy(static_cast<void*>(destination), static_cast<const void*>(source), count * sizeof(T));
  }
  template <typename T>
  void fill(void* destination, const T& pattern, size_t count) {
    fill_box(dense(destination, sizeof(T), count),  // NOLINT(bugprone-sizeof-expression)
             static_cast<const void*>(&pattern));
  }
  // The server moves data as commands need it, so these only order.
  void prefetch(const void* /*address*/, size_t /*bytes*/) { describe_as(detail::NodeType::prefetch); }
  void mem_advise(const void* /*address*/, size_t /*bytes*/, int /*advice*/) {
    describe_as(detail::NodeType::memadvise);
  }

  template <typename T, int Dimensions, access_mode Mode>
  void copy(const detail::BufferAccessor<T, Dimensions, Mode>& source, void* destination) {
    copy_box(dense(destination, sizeof(T), source.size()), source.use());
  }
  template <typename T, int Dimensions, access_mode Mode>
  void copy(const void* source, const detail::BufferAccessor<T, Dimensions, Mode>& destination) {
    copy_box(writable(destination), dense(source, sizeof(T), destination.size()));
  }
  template <typename T, int Dimensions, access_mode Mode, typename U>
  void copy(const detail::BufferAccessor<T, Dimensions, Mode>& source, const std::shared_ptr<U>& destination) {
    copy(source, destination.get());
    keep_until_done(destination);
  }
  template <typename U, typename T, int Dimensions, access_mode Mode>
  void copy(const std::shared_ptr<U>& source, const detail::BufferAccessor<T, Dimensions, Mode>& destination) {
    copy(source.get(), destination);
    keep_until_done(source);
  }
  template <typename T, int Dimensions, access_mode Mode, typename U, int OtherDimensions, access_mode OtherMode>
  void copy(const detail::BufferAccessor<T, Dimensions, Mode>& source,
            const detail::BufferAccessor<U, OtherDimensions, OtherMode>& destination) {
    copy_box(writable(destination), source.use());
  }
  template <typename T, int Dimensions, access_mode Mode>
  void fill(const detail::BufferAccessor<T, Dimensions, Mode>& destination, const std::remove_const_t<T>& value) {
    fill_box(writable(destination), &value);
  }
  template <typename T, int Dimensions, access_mode Mode>
  void update_host(const detail::BufferAccessor<T, Dimensions, Mode>& memory) {
    detail::require(*this, memory.use());
    host_task([] {});
  }

  /// For the implementation.
  detail::CommandGroup& commands() const { return *commands_; }

 private:
  friend class queue;
  friend class detail::GraphState;

  explicit handler(const queue& owner);
  ~handler();
  event submit();

  template <typename Name, typename Range, size_t... Index, typename... Rest>
  void launch_last(const Range& extent, std::index_sequence<Index...> /*reductions*/, const Rest&... rest) {
    const auto& function = detail::nth<sizeof...(Index)>(rest...);
    using Function = std::decay_t<decltype(function)>;
    constexpr int dimensions = Range::dimensions;
    if constexpr (std::is_same_v<Function, kernel>) {
      static_assert(sizeof...(Index) == 0, "a kernel built from source takes no reductions");
      launch(function, extent);
    } else {
      detail::check_copyable<Function>();
      if constexpr (sizeof...(Index) > 0) {
        detail::launch_with_reductions<Name>(*this, extent, function, detail::nth<Index>(rest...)...);
      } else if constexpr (std::is_same_v<Range, nd_range<dimensions>>) {
        detail::launch(*this, detail::named<Name, Function>(detail::GroupKernel<Name, Function, dimensions>{function}),
                       extent);
      } else {
        detail::launch(*this, detail::named<Name, Function>(detail::RangeKernel<Name, Function, dimensions>{function}),
                       extent);
      }
    }
  }

  static detail::BufferUse dense(const void* first, size_t element_bytes, size_t count) {
    return {nullptr, static_cast<std::byte*>(const_cast<void*>(first)), element_bytes, range<1>(count),
            range<1>(count)};
  }
  template <typename T, int Dimensions, access_mode Mode>
  static detail::BufferUse writable(const detail::BufferAccessor<T, Dimensions, Mode>& destination) {
    static_assert(Mode != access_mode::read, "the destination is a read-only accessor");
    return destination.use();
  }

  void set_constant(const detail::ConstantKey& key, std::string bytes);
  const std::string* find_constant(const detail::ConstantKey& key) const;
  void set_host_task(std::function<void()> task);
  void launch(const kernel& built, const detail::LaunchShape& shape);
  void set_argument(int index, const void* bytes, size_t size, bool is_local);
  void set_dynamic_argument(int index, const std::shared_ptr<detail::ParameterState>& parameter);
  void require_dynamic(const std::shared_ptr<detail::ParameterState>& parameter);
  void describe_as(detail::NodeType type);
  void copy_box(const detail::BufferUse& destination, const detail::BufferUse& source);
  void fill_box(const detail::BufferUse& destination, const void* pattern);
  void keep_until_done(std::shared_ptr<const void> owner);

  detail::CommandGroup* commands_;
};

}  // namespace sycl

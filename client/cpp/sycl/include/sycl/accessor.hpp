// accessor, host_accessor and local_accessor.
//
// An accessor is plain data with one layout in host and device code, so a kernel's closure is sent as it is.
#pragma once

#include <cstdint>
#include <sycl/buffer.hpp>
#include <sycl/detail/array_view.hpp>
#include <sycl/detail/work_item.hpp>
#include <sycl/multi_ptr.hpp>

namespace sycl {

template <typename T, access::address_space Space>
class atomic;

namespace detail {

template <typename T, access::address_space Space>
struct ByAtomic {
  static atomic<T, Space> at(T* address) { return atomic<T, Space>(multi_ptr<T, Space>(address)); }
};

template <typename T, access_mode Mode, access::address_space Space>
using ElementAccess = std::conditional_t<Mode == access_mode::atomic, ByAtomic<T, Space>, ByReference<T>>;

/// A box of a buffer, and what a command does with it.
struct BufferUse {
  BufferStorage* storage = nullptr;
  std::byte* first = nullptr;
  size_t element_bytes = 0;
  Extent whole;
  Extent box;
  bool writes = false;
  bool discards = false;
};

/// Throws unless the box lies inside the buffer and the mode allows no_init.
void check_use(const BufferUse& use, const Extent& offset);
void require(handler& group, const BufferUse& use);
/// Lets the handler recognise `handle` in a closure, and so refuse a placeholder that was never required.
void note_placeholder(BufferStorage& storage, std::uintptr_t handle);
/// Waits until the host may use the box. The access lasts as long as the result.
std::shared_ptr<void> begin_host_access(const BufferUse& use);
/// The offset of new room in the group's local memory.
size_t reserve_local_memory(handler& group, const Extent& extent, size_t element_bytes, size_t alignment);

/// The arguments that may follow an accessor's buffer, in the standard's order; each may be left out.
template <int Dimensions, access_mode Mode>
struct AccessorOptions {
  using Range = range<box_dimensions<Dimensions>>;

  Range box;
  id<box_dimensions<Dimensions>> offset = {};
  handler* group = nullptr;
  bool has_box = false;
  bool no_init = Mode == access_mode::discard_write || Mode == access_mode::discard_read_write;

  template <typename Argument>
  void take(Argument&& argument) {
    using Plain = std::decay_t<Argument>;
    if constexpr (std::is_same_v<Plain, handler>) {
      group = &argument;
    } else if constexpr (std::is_convertible_v<Plain, property_list>) {
      no_init |= property_list(argument).has_property<property::no_init>();
    } else if constexpr (std::is_empty_v<Plain>) {
      static_assert(
          std::is_same_v<Plain, mode_tag_t<Mode>> || std::is_same_v<Plain, mode_target_tag_t<Mode, target::host_task>>,
          "the tag contradicts the accessor's mode");
    } else if constexpr (std::is_same_v<Plain, decltype(offset)>) {
      offset = argument;
    } else if (std::exchange(has_box, true)) {
      offset = Range(argument);
    } else {
      box = argument;
    }
  }
};

template <int Dimensions>
class BufferPlace {
 public:
  BufferPlace() = default;

  template <typename Buffer, typename Options>
  BufferPlace(const Buffer& source, const Options& options, bool is_placeholder)
      : first_(const_cast<void*>(static_cast<const void*>(source.address()))),
        box_(options.box),
        offset_(options.offset),
        handle_(reinterpret_cast<std::uintptr_t>(&source.storage()) | (is_placeholder ? placeholder_bit : 0) |
                (options.no_init ? no_init_bit : 0)) {
    if constexpr (decltype(source.get_range())::dimensions == Dimensions) {
      whole_ = source.get_range();
    } else {
      whole_ = source.size();
    }
    first_ = static_cast<std::byte*>(first_) + linearise(offset_, whole_) * sizeof(*source.address());
    if (is_placeholder) {
      note_placeholder(source.storage(), handle_);
    }
  }

  void* first() const {
#ifdef __SYCL_DEVICE_ONLY__
    return first_;
#else
    const BufferStorage* owner = storage();
    return owner == nullptr ? nullptr : owner->host_copy + (static_cast<std::byte*>(first_) - owner->address);
#endif
  }
  range<Dimensions> whole() const { return whole_; }
  range<Dimensions> box() const { return box_; }
  id<Dimensions> offset() const { return offset_; }
  bool is_placeholder() const { return (handle_ & placeholder_bit) != 0; }
  bool no_init() const { return (handle_ & no_init_bit) != 0; }
  bool same_as(const BufferPlace& other) const {
    return handle_ == other.handle_ && first_ == other.first_ && box_ == other.box_;
  }
  size_t hash() const { return reinterpret_cast<std::uintptr_t>(first_); }

  BufferUse use(size_t element_bytes, bool writes) const {
    return {storage(), static_cast<std::byte*>(first_), element_bytes, whole_, box_, writes, no_init()};
  }

 private:
  static constexpr std::uintptr_t placeholder_bit = 1;
  static constexpr std::uintptr_t no_init_bit = 2;

  BufferStorage* storage() const {
    return reinterpret_cast<BufferStorage*>(handle_ & ~(placeholder_bit | no_init_bit));
  }

  void* first_ = nullptr;
  range<Dimensions> whole_;
  range<Dimensions> box_;
  id<Dimensions> offset_;
  /// The buffer's storage, as a number so that the server does not take it for one of the kernel's pointers.
  std::uintptr_t handle_ = 0;
};

/// An arbitrary number by which the handler recognises a local accessor in a closure.
inline constexpr std::uint64_t local_accessor_mark = 0xd1f3'10ca'1acc'e55b;

template <int Dimensions>
struct LocalPlace {
  size_t byte_offset = 0;
  range<Dimensions> extent;
  std::uint64_t mark = 0;

  void* first() const { return local_memory<char>(byte_offset); }
  range<Dimensions> whole() const { return extent; }
  range<Dimensions> box() const { return extent; }
  id<Dimensions> offset() const { return {}; }
  bool same_as(const LocalPlace& other) const { return byte_offset == other.byte_offset && extent == other.extent; }
  size_t hash() const { return byte_offset; }
};

template <typename T, access_mode Mode>
using Accessed = std::conditional_t<Mode == access_mode::read, const T, T>;

template <typename T, int Dimensions, access_mode Mode>
using BufferView = ArrayView<Accessed<T, Mode>, Dimensions, BufferPlace<box_dimensions<Dimensions>>,
                             ElementAccess<Accessed<T, Mode>, Mode, access::address_space::global_space>>;

/// What accessor and host_accessor share.
template <typename T, int Dimensions, access_mode Mode>
class BufferAccessor : public BufferView<T, Dimensions, Mode> {
  static_assert(Mode == access_mode::read || !std::is_const_v<T>, "an accessor of const elements can only read");
  using View = BufferView<T, Dimensions, Mode>;

 public:
  id<box_dimensions<Dimensions>> get_offset() const { return this->place().offset(); }

  template <typename Property>
  bool has_property() const noexcept {
    return std::is_same_v<Property, property::no_init> && this->place().no_init();
  }
  template <typename Property>
  Property get_property() const {
    require_property(has_property<Property>());
    return {};
  }

  /// For the implementation.
  BufferUse use() const { return this->place().use(sizeof(T), Mode != access_mode::read); }
  /// Likewise: where the buffer starts for kernels.
  std::byte* buffer_start() const {
    return use().first - linearise(this->place().offset(), this->place().whole()) * sizeof(T);
  }

 protected:
  using Options = AccessorOptions<Dimensions, Mode>;

  BufferAccessor() = default;
  explicit BufferAccessor(const BufferPlace<box_dimensions<Dimensions>>& place) : View(place) {}

  template <typename Element, int BufferDimensions, typename Allocator>
  BufferAccessor(const buffer<Element, BufferDimensions, Allocator>& source, const Options& options, bool on_host)
      : View({source, options, !on_host && options.group == nullptr}) {
    static_assert(std::is_same_v<const Element, const T>, "the accessor's element type is not its buffer's");
    static_assert(Mode == access_mode::read || !std::is_const_v<Element>, "a buffer of const elements is read-only");
    static_assert(Dimensions == BufferDimensions || Dimensions == 0, "the accessor's dimensions are not its buffer's");
    check_use(use(), {options.offset, 0});
    if (options.group != nullptr) {
      require(*options.group, use());
    }
  }

  template <typename Buffer, typename... Arguments>
  static Options parse(const Buffer& source, Arguments&&... arguments) {
    Options options;
    if constexpr (Dimensions == 0) {
      options.box = source.size() == 0 ? 0 : 1;
    } else {
      options.box = source.get_range();
    }
    (options.take(arguments), ...);
    return options;
  }
};

/// The mode and target that the tag among an accessor's arguments selects.
template <typename T, typename... Arguments>
struct Tagged {
  static constexpr access_mode mode = default_mode<T>;
  static constexpr target where = target::device;
};
template <typename T, typename First, typename... Rest>
struct Tagged<T, First, Rest...> : Tagged<T, Rest...> {};
template <typename T, access_mode Mode, typename... Rest>
struct Tagged<T, mode_tag_t<Mode>, Rest...> : Tagged<T> {
  static constexpr access_mode mode = Mode;
};
template <typename T, access_mode Mode, target Target, typename... Rest>
struct Tagged<T, mode_target_tag_t<Mode, Target>, Rest...> {
  static constexpr access_mode mode = Mode;
  static constexpr target where = Target;
};

/// Whether an accessor converts to one of elements `To` in mode `ToMode`.
template <typename From, access_mode FromMode, typename To, access_mode ToMode>
using IfNarrowing = Requires<std::is_same_v<const From, const To> && ToMode == access_mode::read &&
                             (FromMode == access_mode::read || FromMode == access_mode::read_write)>;

/// What local_accessor shares with SYCL 1.2.1's spelling of it.
template <typename T, int Dimensions, access_mode Mode>
class LocalAccessor : public ArrayView<T, Dimensions, LocalPlace<box_dimensions<Dimensions>>,
                                       ElementAccess<T, Mode, access::address_space::local_space>> {
  using Place = LocalPlace<box_dimensions<Dimensions>>;
  using View = ArrayView<T, Dimensions, Place, ElementAccess<T, Mode, access::address_space::local_space>>;

 public:
  template <access::decorated Decorated>
  using accessor_ptr = local_ptr<T, Decorated>;

  LocalAccessor() = default;
  LocalAccessor(range<box_dimensions<Dimensions>> extent, handler& group, const property_list& /*properties*/ = {})
      : View({reserve_local_memory(group, extent, sizeof(T), alignof(T)), extent, local_accessor_mark}) {}
  template <int D = Dimensions, Requires<D == 0> = 0>
  LocalAccessor(handler& group, const property_list& properties = {}) : LocalAccessor(1, group, properties) {}

  template <access::decorated Decorated>
  accessor_ptr<Decorated> get_multi_ptr() const noexcept {
    return this->base_address();
  }
  local_ptr<T> get_pointer() const noexcept { return this->base_address(); }

  // No property applies to local memory.
  template <typename Property>
  bool has_property() const noexcept {
    return false;
  }
  template <typename Property>
  Property get_property() const {
    return property_list().get_property<Property>();
  }

 protected:
  explicit LocalAccessor(const Place& place) : View(place) {}
};

}  // namespace detail

// An accessor of no dimensions stands for its element.
// NOLINTBEGIN(bugprone-macro-parentheses, misc-unconventional-assign-operator)
#define TANDEM_ASSIGN_ELEMENT(Accessor)                                  \
  template <int D = Dimensions, detail::Requires<D == 0> = 0>            \
  const Accessor& operator=(const std::remove_const_t<T>& value) const { \
    *this->begin() = value;                                              \
    return *this;                                                        \
  }

template <typename T, int Dimensions, access_mode Mode, target Target, access::placeholder IsPlaceholder>
class accessor : public detail::BufferAccessor<T, Dimensions, Mode> {
  static_assert(Target < target::image, "images are not supported");
  using Base = detail::BufferAccessor<T, Dimensions, Mode>;
  using Range = range<detail::box_dimensions<Dimensions>>;
  using Id = id<detail::box_dimensions<Dimensions>>;

 public:
  template <access::decorated Decorated>
  using accessor_ptr = global_ptr<typename Base::value_type, Decorated>;

  accessor() = default;

  /// After the buffer come, each if wanted: a handler, a range, an offset, a mode tag and properties.
  template <typename Element, int BufferDimensions, typename Allocator, typename... Arguments>
  accessor(buffer<Element, BufferDimensions, Allocator>& source, Arguments&&... arguments)
      : Base(source, Base::parse(source, arguments...), false) {}

  // These let ranges, offsets and properties be written in braces.
  template <typename Element, int BufferDimensions, typename Allocator>
  accessor(buffer<Element, BufferDimensions, Allocator>& source, handler& group, Range box, Id offset = {},
           const property_list& properties = {})
      : Base(source, Base::parse(source, group, box, offset, properties), false) {}
  template <typename Element, int BufferDimensions, typename Allocator>
  accessor(buffer<Element, BufferDimensions, Allocator>& source, handler& group, mode_tag_t<Mode> /*tag*/,
           const property_list& properties)
      : Base(source, Base::parse(source, group, properties), false) {}
  template <typename Element, int BufferDimensions, typename Allocator>
  accessor(buffer<Element, BufferDimensions, Allocator>& source, handler& group, const property_list& properties)
      : Base(source, Base::parse(source, group, properties), false) {}
  template <typename Element, int BufferDimensions, typename Allocator>
  accessor(buffer<Element, BufferDimensions, Allocator>& source, Range box, Id offset = {},
           const property_list& properties = {})
      : Base(source, Base::parse(source, box, offset, properties), false) {}

  template <typename U, access_mode OtherMode, access::placeholder OtherPlaceholder,
            detail::IfNarrowing<U, OtherMode, T, Mode> = 0>
  accessor(const accessor<U, Dimensions, OtherMode, Target, OtherPlaceholder>& other) : Base(other.place()) {}

  TANDEM_ASSIGN_ELEMENT(accessor)

  bool is_placeholder() const { return this->place().is_placeholder(); }
  void swap(accessor& other) noexcept { std::swap(*this, other); }

  /// The start of the buffer, whatever the accessor's offset.
  template <access::decorated Decorated>
  accessor_ptr<Decorated> get_multi_ptr() const noexcept {
    return this->base_address();
  }
  auto get_pointer() const noexcept {
    if constexpr (Target == target::host_task) {
      return this->base_address();
    } else if constexpr (Target == target::constant_buffer) {
      return constant_ptr<T>(*this);
    } else {
      return get_multi_ptr<access::decorated::legacy>();
    }
  }
};

template <typename T, int Dimensions, typename Allocator, typename... Arguments>
accessor(buffer<T, Dimensions, Allocator>&, Arguments&&...)
    -> accessor<T, Dimensions, detail::Tagged<T, std::decay_t<Arguments>...>::mode,
                detail::Tagged<T, std::decay_t<Arguments>...>::where>;
template <typename T, int Dimensions, typename Allocator, access_mode Mode>
accessor(buffer<T, Dimensions, Allocator>&, handler&, mode_tag_t<Mode>, const property_list&)
    -> accessor<T, Dimensions, Mode>;

template <typename T, int Dimensions, access_mode Mode>
class host_accessor : public detail::BufferAccessor<T, Dimensions, Mode> {
  using Base = detail::BufferAccessor<T, Dimensions, Mode>;
  using Range = range<detail::box_dimensions<Dimensions>>;
  using Id = id<detail::box_dimensions<Dimensions>>;

 public:
  host_accessor() = default;

  /// After the buffer come, each if wanted: a range, an offset, a mode tag and properties.
  template <typename Element, int BufferDimensions, typename Allocator, typename... Arguments>
  host_accessor(buffer<Element, BufferDimensions, Allocator>& source, const Arguments&... arguments)
      : Base(source, Base::parse(source, arguments...), true), access_(detail::begin_host_access(this->use())) {}

  // These let ranges, offsets and properties be written in braces.
  template <typename Element, int BufferDimensions, typename Allocator>
  host_accessor(buffer<Element, BufferDimensions, Allocator>& source, const property_list& properties)
      : Base(source, Base::parse(source, properties), true), access_(detail::begin_host_access(this->use())) {}
  template <typename Element, int BufferDimensions, typename Allocator>
  host_accessor(buffer<Element, BufferDimensions, Allocator>& source, Range box, Id offset = {},
                const property_list& properties = {})
      : Base(source, Base::parse(source, box, offset, properties), true),
        access_(detail::begin_host_access(this->use())) {}

  template <typename U, access_mode OtherMode, detail::IfNarrowing<U, OtherMode, T, Mode> = 0>
  host_accessor(const host_accessor<U, Dimensions, OtherMode>& other) : Base(other.place()), access_(other.access_) {}

  TANDEM_ASSIGN_ELEMENT(host_accessor)

  void swap(host_accessor& other) noexcept { std::swap(*this, other); }
  /// The start of the buffer, whatever the accessor's offset.
  typename Base::value_type* get_pointer() const noexcept { return this->base_address(); }

 private:
  template <typename, int, access_mode>
  friend class host_accessor;

  std::shared_ptr<void> access_;
};

template <typename T, int Dimensions, typename Allocator, typename... Arguments>
host_accessor(buffer<T, Dimensions, Allocator>&, const Arguments&...)
    -> host_accessor<T, Dimensions, detail::Tagged<T, Arguments...>::mode>;

template <typename T, int Dimensions = 1>
class local_accessor : public detail::LocalAccessor<T, Dimensions, access_mode::read_write> {
  using Base = detail::LocalAccessor<T, Dimensions, access_mode::read_write>;

 public:
  using Base::Base;
  local_accessor() = default;
  template <typename U, detail::Requires<std::is_same_v<const U, T>> = 0>
  local_accessor(const local_accessor<U, Dimensions>& other) : Base(other.place()) {}

  TANDEM_ASSIGN_ELEMENT(local_accessor)

  void swap(local_accessor& other) noexcept { std::swap(*this, other); }
};

// SYCL 1.2.1's spellings of local and host accessors.
template <typename T, int Dimensions, access_mode Mode, access::placeholder IsPlaceholder>
class accessor<T, Dimensions, Mode, target::local, IsPlaceholder> : public detail::LocalAccessor<T, Dimensions, Mode> {
 public:
  using detail::LocalAccessor<T, Dimensions, Mode>::LocalAccessor;

  TANDEM_ASSIGN_ELEMENT(accessor)
};

template <typename T, int Dimensions, access_mode Mode, access::placeholder IsPlaceholder>
class accessor<T, Dimensions, Mode, target::host_buffer, IsPlaceholder> : public host_accessor<T, Dimensions, Mode> {
 public:
  using host_accessor<T, Dimensions, Mode>::host_accessor;

  TANDEM_ASSIGN_ELEMENT(accessor)

  bool is_placeholder() const { return false; }
};

#undef TANDEM_ASSIGN_ELEMENT
// NOLINTEND(bugprone-macro-parentheses, misc-unconventional-assign-operator)

template <typename T, int Dimensions, access_mode Mode, target Target, access::placeholder IsPlaceholder>
struct is_property_of<property::no_init, accessor<T, Dimensions, Mode, Target, IsPlaceholder>> : std::true_type {};
template <typename T, int Dimensions, access_mode Mode>
struct is_property_of<property::no_init, host_accessor<T, Dimensions, Mode>> : std::true_type {};

template <typename T, int Dimensions, access_mode Mode, target Target, access::placeholder IsPlaceholder>
multi_ptr(accessor<T, Dimensions, Mode, Target, IsPlaceholder>)
    -> multi_ptr<detail::Accessed<T, Mode>,
                 Target == target::local             ? access::address_space::local_space
                 : Target == target::constant_buffer ? access::address_space::constant_space
                                                     : access::address_space::global_space,
                 access::decorated::no>;
template <typename T, int Dimensions>
multi_ptr(local_accessor<T, Dimensions>) -> multi_ptr<T, access::address_space::local_space, access::decorated::no>;

template <typename T, int Dimensions, typename Allocator>
template <typename... Arguments>
auto buffer<T, Dimensions, Allocator>::get_access(Arguments&&... arguments) {
  return accessor(*this, arguments...);
}

template <typename T, int Dimensions, typename Allocator>
template <typename... Arguments>
auto buffer<T, Dimensions, Allocator>::get_host_access(Arguments&&... arguments) {
  if constexpr ((std::is_same_v<Arguments, handler&> || ...)) {
    return accessor(*this, arguments...);
  } else {
    return host_accessor(*this, arguments...);
  }
}

}  // namespace sycl

// NOLINTBEGIN(bugprone-std-namespace-modification)
template <typename T, int Dimensions, sycl::access_mode Mode, sycl::target Target,
          sycl::access::placeholder IsPlaceholder>
struct std::hash<sycl::accessor<T, Dimensions, Mode, Target, IsPlaceholder>> : sycl::detail::ViewHash {};
template <typename T, int Dimensions, sycl::access_mode Mode>
struct std::hash<sycl::host_accessor<T, Dimensions, Mode>> : sycl::detail::ViewHash {};
template <typename T, int Dimensions>
struct std::hash<sycl::local_accessor<T, Dimensions>> : sycl::detail::ViewHash {};
// NOLINTEND(bugprone-std-namespace-modification)

// buffer: a typed view of memory that the library keeps (BufferStorage).
#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <sycl/access.hpp>
#include <sycl/device.hpp>
#include <sycl/range.hpp>

namespace sycl {

class handler;

namespace property::buffer {

struct use_host_ptr : detail::FlagProperty<detail::PropertyBit::use_host_ptr> {};

class use_mutex : public detail::FlagProperty<detail::PropertyBit::use_mutex> {
 public:
  use_mutex(std::mutex& mutex) : mutex_(&mutex) {}
  std::mutex* get_mutex_ptr() const { return mutex_; }

 private:
  std::mutex* mutex_;
};

/// Only remembered, as memory is valid in every context.
class context_bound : public detail::FlagProperty<detail::PropertyBit::context_bound> {
 public:
  context_bound(context owner) : owner_(std::move(owner)) {}
  context get_context() const { return owner_; }

 private:
  context owner_;
};

}  // namespace property::buffer

namespace detail {

/// Where the content of a buffer or sub-buffer goes at its end: to a pointer, to a function, or nowhere.
struct FinalData {
  void* pointer = nullptr;
  std::function<void(const void* content)> consumer = {};
  bool is_enabled = true;
};

/// Where a buffer's bytes lie. The rest of its state is the library's.
struct BufferStorage {
  /// The same in the client and on every device, but only kernels and copies may use it.
  std::byte* address = nullptr;
  /// The copy that host accessors and host tasks see, once one has asked for it.
  std::byte* host_copy = nullptr;
  FinalData final_data;
};

struct InitialData {
  /// Read when it is first needed. Null leaves the content unspecified.
  const void* bytes = nullptr;
  /// Whether the final content goes back to `bytes`.
  bool write_back = false;
  std::shared_ptr<const void> owner = {};
};

std::shared_ptr<BufferStorage> make_buffer(const Extent& extent, size_t element_bytes, InitialData initial,
                                           const property_list& properties);
/// Throws unless the box lies inside `whole` and is contiguous in it.
std::shared_ptr<FinalData> make_sub_buffer(BufferStorage& parent, size_t element_bytes, const Extent& whole,
                                           const Extent& offset, const Extent& extent);

template <typename T>
inline constexpr access_mode default_mode = std::is_const_v<T> ? access_mode::read : access_mode::read_write;

template <typename Container>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<Container&>()))>;

}  // namespace detail

template <typename T, int Dimensions = 1, access_mode Mode = detail::default_mode<T>, target Target = target::device,
          access::placeholder IsPlaceholder = access::placeholder::false_t>
class accessor;

template <typename T, int Dimensions = 1, access_mode Mode = detail::default_mode<T>>
class host_accessor;

template <typename T>
using buffer_allocator = std::allocator<T>;

template <typename T, int Dimensions = 1, typename Allocator = buffer_allocator<std::remove_const_t<T>>>
class buffer : public detail::PropertyOwner {
  using Mutable = std::remove_const_t<T>;
  using Range = range<Dimensions>;

  template <typename Container>
  using IfContainer =
      detail::Requires<Dimensions == 1 && std::is_convertible_v<detail::ElementOf<Container>*, const T*>>;
  template <typename Iterator>
  using IfIterator = std::void_t<typename std::iterator_traits<Iterator>::iterator_category>*;

 public:
  using value_type = T;
  using reference = T&;
  using const_reference = const T&;
  using allocator_type = Allocator;

  // Memory comes from the server, so an allocator is only remembered.
  buffer(const Range& extent, const Allocator& allocator, const property_list& properties = {})
      : buffer(detail::InitialData{}, extent, allocator, properties) {}
  buffer(const Range& extent, const property_list& properties = {}) : buffer(extent, Allocator(), properties) {}
  buffer(Mutable* host_data, const Range& extent, const Allocator& allocator, const property_list& properties = {})
      : buffer(detail::InitialData{host_data, !std::is_const_v<T>}, extent, allocator, properties) {}
  buffer(Mutable* host_data, const Range& extent, const property_list& properties = {})
      : buffer(host_data, extent, Allocator(), properties) {}
  template <typename Same, detail::Requires<std::is_same_v<Same, Mutable>> = 0>
  buffer(const Same* host_data, const Range& extent, const Allocator& allocator, const property_list& properties = {})
      : buffer(detail::InitialData{host_data}, extent, allocator, properties) {}
  template <typename Same, detail::Requires<std::is_same_v<Same, Mutable>> = 0>
  buffer(const Same* host_data, const Range& extent, const property_list& properties = {})
      : buffer(host_data, extent, Allocator(), properties) {}
  buffer(const std::shared_ptr<T>& host_data, const Range& extent, const Allocator& allocator,
         const property_list& properties = {})
      : buffer(detail::InitialData{host_data.get(), !std::is_const_v<T>, host_data}, extent, allocator, properties) {}
  buffer(const std::shared_ptr<T>& host_data, const Range& extent, const property_list& properties = {})
      : buffer(host_data, extent, Allocator(), properties) {}
  buffer(const std::shared_ptr<T[]>& host_data, const Range& extent, const Allocator& allocator,
         const property_list& properties = {})
      : buffer(detail::InitialData{host_data.get(), !std::is_const_v<T>, host_data}, extent, allocator, properties) {}
  buffer(const std::shared_ptr<T[]>& host_data, const Range& extent, const property_list& properties = {})
      : buffer(host_data, extent, Allocator(), properties) {}
  template <typename Container, IfContainer<Container> = 0>
  buffer(Container& container, const Allocator& allocator, const property_list& properties = {})
      : buffer(std::data(container), Range(std::size(container)), allocator, properties) {}
  template <typename Container, IfContainer<Container> = 0>
  buffer(Container& container, const property_list& properties = {}) : buffer(container, Allocator(), properties) {}
  template <typename Iterator, IfIterator<Iterator> = nullptr>
  buffer(Iterator first, Iterator last, const Allocator& allocator, const property_list& properties = {})
      : buffer(detail::Internal{}, std::make_shared<const Elements>(first, last), allocator, properties) {}
  template <typename Iterator, IfIterator<Iterator> = nullptr>
  buffer(Iterator first, Iterator last, const property_list& properties = {})
      : buffer(first, last, Allocator(), properties) {}

  buffer(buffer& parent, const id<Dimensions>& offset, const Range& extent) : buffer(parent) {
    if (parent.is_sub_buffer()) {
      detail::fail(errc::invalid, "a sub-buffer cannot be made from a sub-buffer");
    }
    part_ = detail::make_sub_buffer(*storage_, sizeof(T), parent.extent_, {offset, 0}, extent);
    offset_ = detail::linearise(offset, parent.extent_) * sizeof(T);
    extent_ = extent;
  }

  Range get_range() const { return extent_; }
  size_t size() const noexcept { return extent_.size(); }
  size_t byte_size() const noexcept { return size() * sizeof(T); }
  size_t get_count() const { return size(); }
  size_t get_size() const { return byte_size(); }
  Allocator get_allocator() const { return allocator_; }
  bool is_sub_buffer() const { return part_ != nullptr; }

  template <access_mode Mode = detail::default_mode<T>, target Target = target::device>
  accessor<T, Dimensions, Mode, Target> get_access(handler& group) {
    return {*this, group};
  }
  template <access_mode Mode = detail::default_mode<T>, target Target = target::device>
  accessor<T, Dimensions, Mode, Target> get_access(handler& group, Range extent, id<Dimensions> offset = {}) {
    return {*this, group, extent, offset};
  }
  template <access_mode Mode>
  accessor<T, Dimensions, Mode, target::host_buffer> get_access() {
    return {*this};
  }
  template <access_mode Mode>
  accessor<T, Dimensions, Mode, target::host_buffer> get_access(Range extent, id<Dimensions> offset = {}) {
    return {*this, extent, offset};
  }
  template <typename... Arguments>
  auto get_access(Arguments&&... arguments);
  template <typename... Arguments>
  auto get_host_access(Arguments&&... arguments);

  void set_final_data(std::nullptr_t = nullptr) { send_final_data(nullptr, {}); }
  void set_final_data(Mutable* destination) { send_final_data(destination, {}); }
  template <typename Element>
  void set_final_data(const std::weak_ptr<Element>& destination) {
    send_final_data(nullptr, [destination, count = size()](const void* content) {
      if (const auto alive = destination.lock()) {
        std::copy_n(static_cast<const T*>(content), count, alive.get());
      }
    });
  }
  template <typename Element>
  void set_final_data(const std::shared_ptr<Element>& destination) {
    set_final_data(std::weak_ptr<Element>(destination));
  }
  template <typename Iterator, IfIterator<Iterator> = nullptr>
  void set_final_data(Iterator destination) {
    send_final_data(nullptr, [destination, count = size()](const void* content) {
      std::copy_n(static_cast<const T*>(content), count, destination);
    });
  }
  void set_write_back(bool enabled = true) { final_data().is_enabled = enabled; }

  template <typename U, int NewDimensions>
  auto reinterpret(range<NewDimensions> extent) const {
    if (extent.size() * sizeof(U) != byte_size()) {
      detail::fail(errc::invalid, "buffer::reinterpret: the new type and range do not have the buffer's size in bytes");
    }
    using Rebound = typename std::allocator_traits<Allocator>::template rebind_alloc<std::remove_const_t<U>>;
    return buffer<U, NewDimensions, Rebound>(detail::Internal{}, *this, extent);
  }
  template <typename U, int NewDimensions = Dimensions>
  auto reinterpret() const {
    if constexpr (NewDimensions == 1) {
      return reinterpret<U, 1>(byte_size() / sizeof(U));
    } else {
      return reinterpret<U, NewDimensions>(extent_);
    }
  }

  friend bool operator==(const buffer& a, const buffer& b) {
    return a.storage_ == b.storage_ && a.part_ == b.part_ && a.extent_ == b.extent_;
  }
  friend bool operator!=(const buffer& a, const buffer& b) { return !(a == b); }

  // For the implementation.
  detail::BufferStorage& storage() const { return *storage_; }
  T* address() const { return reinterpret_cast<T*>(storage_->address + offset_); }

 private:
  template <typename, int, typename>
  friend class buffer;

  /// Unlike T itself, this is safe in a vector when T is bool.
  struct Element {
    template <typename From>
    Element(const From& from) : value(from) {}
    Mutable value;
  };
  using Elements = std::vector<Element>;

  buffer(detail::InitialData initial, const Range& extent, const Allocator& allocator, const property_list& properties)
      : PropertyOwner(properties),
        storage_(detail::make_buffer(extent, sizeof(T), std::move(initial), properties)),
        extent_(extent),
        allocator_(allocator) {}
  buffer(detail::Internal /*tag*/, const std::shared_ptr<const Elements>& elements, const Allocator& allocator,
         const property_list& properties)
      : buffer(detail::InitialData{elements->data(), false, elements}, Range(elements->size()), allocator, properties) {
  }
  template <typename U, int OtherDimensions, typename OtherAllocator>
  buffer(detail::Internal /*tag*/, const buffer<U, OtherDimensions, OtherAllocator>& other, const Range& extent)
      : PropertyOwner(other),
        storage_(other.storage_),
        part_(other.part_),
        offset_(other.offset_),
        extent_(extent),
        allocator_(other.allocator_) {}

  detail::FinalData& final_data() const { return part_ ? *part_ : storage_->final_data; }
  void send_final_data(void* pointer, std::function<void(const void*)> consumer) {
    final_data().pointer = pointer;
    final_data().consumer = std::move(consumer);
  }

  std::shared_ptr<detail::BufferStorage> storage_;
  /// Null unless it is a sub-buffer.
  std::shared_ptr<detail::FinalData> part_;
  size_t offset_ = 0;  ///< In bytes.
  Range extent_;
  Allocator allocator_;
};

template <typename Iterator, typename T = typename std::iterator_traits<Iterator>::value_type>
buffer(Iterator, Iterator, const property_list& = {}) -> buffer<T, 1>;
template <typename Iterator, typename Allocator, typename T = typename std::iterator_traits<Iterator>::value_type,
          typename = typename Allocator::value_type>
buffer(Iterator, Iterator, Allocator, const property_list& = {}) -> buffer<T, 1, Allocator>;
template <typename T, int Dimensions = 1>
buffer(const T*, const range<Dimensions>&, const property_list& = {}) -> buffer<T, Dimensions>;
template <typename T, int Dimensions = 1, typename Allocator, typename = typename Allocator::value_type>
buffer(const T*, const range<Dimensions>&, Allocator, const property_list& = {}) -> buffer<T, Dimensions, Allocator>;
template <typename Container, typename T = std::remove_const_t<detail::ElementOf<Container>>>
buffer(Container&, const property_list& = {}) -> buffer<T, 1>;
template <typename Container, typename Allocator, typename T = std::remove_const_t<detail::ElementOf<Container>>,
          typename = typename Allocator::value_type>
buffer(Container&, Allocator, const property_list& = {}) -> buffer<T, 1, Allocator>;

template <typename Property, typename T, int Dimensions, typename Allocator>
struct is_property_of<Property, buffer<T, Dimensions, Allocator>>
    : std::bool_constant<std::is_same_v<Property, property::buffer::use_host_ptr> ||
                         std::is_same_v<Property, property::buffer::use_mutex> ||
                         std::is_same_v<Property, property::buffer::context_bound>> {};

}  // namespace sycl

template <typename T, int Dimensions, typename Allocator>
struct std::hash<sycl::buffer<T, Dimensions, Allocator>> {  // NOLINT(bugprone-std-namespace-modification)
  std::size_t operator()(const sycl::buffer<T, Dimensions, Allocator>& buffer) const noexcept {
    return std::hash<const void*>{}(buffer.address());
  }
};

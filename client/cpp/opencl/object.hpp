// What all of OpenCL's handles have in common.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "client/cpp/opencl/entry.hpp"

namespace tandem::opencl {

/// The base of a class `Self` whose objects the program knows by a `Handle`. The loader reads the dispatch table from
/// an object's first word, so `Self` has no virtual functions and no other base.
template <typename Self, typename Handle, cl_int invalid_status>
class Object {
 public:
  Object(const Object&) = delete;

  static bool is_valid(Handle handle) {
    return handle != nullptr && reinterpret_cast<Object*>(handle)->mark_ == live_mark;
  }
  static Self& from(Handle handle) {
    require(is_valid(handle), invalid_status);
    return *reinterpret_cast<Self*>(handle);
  }
  [[nodiscard]] Handle handle() const { return reinterpret_cast<Handle>(const_cast<Object*>(this)); }

  /// Counts the program's references and those of other objects.
  [[nodiscard]] cl_uint references() const { return references_.load(std::memory_order_relaxed); }
  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      mark_ = 0;
      delete static_cast<Self*>(this);
    }
  }

  static void retain_handle(Handle handle) { from(handle).retain(); }
  static void release_handle(Handle handle) { from(handle).release(); }

 private:
  friend Self;
  Object() = default;

  /// Differs from class to class, so that a handle of the wrong kind is refused.
  static constexpr std::uint32_t live_mark = 0x7a4d'0000 - invalid_status;

  const cl_icd_dispatch* table_ = &dispatch_table();
  /// Volatile, or the store before `delete` would be dropped.
  volatile std::uint32_t mark_ = live_mark;
  std::atomic<cl_uint> references_ = 1;
};

/// One object's reference to another.
template <typename Target>
class Reference {
 public:
  Reference() = default;
  Reference(Target& target) : target_(&target) { target.retain(); }
  Reference(const Reference& other) : target_(other.target_) {
    if (target_ != nullptr) {
      target_->retain();
    }
  }
  Reference& operator=(Reference other) {
    std::swap(target_, other.target_);
    return *this;
  }
  ~Reference() {
    if (target_ != nullptr) {
      target_->release();
    }
  }

  explicit operator bool() const { return target_ != nullptr; }
  Target& operator*() const { return *target_; }
  Target* operator->() const { return target_; }
  /// Null if it refers to nothing.
  [[nodiscard]] auto handle() const { return target_ != nullptr ? target_->handle() : nullptr; }

 private:
  Target* target_ = nullptr;
};

/// What the program wants called when an object goes. Thread-safe.
class DestructorCallbacks {
 public:
  template <typename Handle>
  void add(void (*callback)(Handle, void*), Handle handle, void* data) {
    require(callback != nullptr, CL_INVALID_VALUE);
    const std::scoped_lock lock(mutex_);
    all_ = [=, earlier = std::move(all_)] {
      callback(handle, data);
      if (earlier) {
        earlier();
      }
    };
  }
  /// A function that calls them all, the latest first. Empty if there are none.
  std::function<void()> take() { return std::move(all_); }

 private:
  std::mutex mutex_;
  std::function<void()> all_;
};

/// Copies a list of names and values with its closing zero, or nothing for a null pointer, as queries return it. Passes
/// each pair to `visit`, and refuses a repeated name.
template <typename Property>
std::vector<Property> read_properties(const Property* list, cl_int repeated_status, const auto& visit) {
  std::vector<Property> copy;
  for (; list != nullptr && list[0] != 0; list += 2) {
    for (std::size_t index = 0; index < copy.size(); index += 2) {
      require(copy[index] != list[0], repeated_status);
    }
    visit(list[0], list[1]);
    copy.insert(copy.end(), list, list + 2);
  }
  if (list != nullptr) {
    copy.push_back(0);
  }
  return copy;
}

}  // namespace tandem::opencl

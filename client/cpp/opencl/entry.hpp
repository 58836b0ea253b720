// Turns C++ functions into OpenCL's entry points.
//
// A function takes the entry point's leading parameters and refuses by throwing. Its result says what the rest are:
//
//   void       nothing more; the entry point returns the status
//   a pointer  a last parameter that receives the status
//   Answer     the three last parameters of a clGet...Info call
#pragma once

#include <CL/cl_icd.h>

#include <cstddef>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "client/cpp/core/text.hpp"

namespace tandem::opencl {

/// The status with which a call fails.
struct Refusal : std::exception {
  explicit Refusal(cl_int code) : status(code) {}
  cl_int status;
};

inline void require(bool condition, cl_int status) {
  if (!condition) [[unlikely]] {
    throw Refusal(status);
  }
}

using client::report;
/// For a catch block. Reports the exception unless it is a Refusal.
cl_int status_of_exception() noexcept;

/// The value of a query.
class Answer {
 public:
  /// The type is always spelled out, since it is the standard's and not that of the expression.
  template <typename Value>
  static Answer of(std::type_identity_t<Value> value) {
    return list(std::span(&value, 1));
  }
  template <std::ranges::contiguous_range Values>
  static Answer list(const Values& values) {
    return Answer(std::as_bytes(std::span(values)));
  }
  static Answer text(const std::string& text) { return list(std::span(text.c_str(), text.size() + 1)); }
  static Answer nothing() { return list(std::string()); }

  void give(std::size_t room, void* value, std::size_t* size) const;

 private:
  explicit Answer(std::span<const std::byte> bytes)
      : bytes_(reinterpret_cast<const char*>(bytes.data()), bytes.size()) {}

  std::string bytes_;
};

/// How calls such as clGetDeviceIDs return their handles.
template <typename Handle>
void give_handles(const std::ranges::sized_range auto& handles, cl_uint room, Handle* out, cl_uint* count) {
  for (std::size_t index = 0; out != nullptr && index < room && index < handles.size(); ++index) {
    out[index] = handles[index];
  }
  if (count != nullptr) {
    *count = handles.size();
  }
}

template <typename Body>
cl_int status_of(const Body& body) noexcept {
  try {
    body();
    return CL_SUCCESS;
  } catch (...) {
    return status_of_exception();
  }
}

inline void give_status(cl_int status, cl_int* out) {
  if (out != nullptr) {
    *out = status;
  }
}

template <auto function>
struct EntryPoint;

template <typename... Parameters, void (*function)(Parameters...)>
struct EntryPoint<function> {
  static cl_int call(Parameters... arguments) noexcept {
    return status_of([&] { function(arguments...); });
  }
};

template <typename Result, typename... Parameters, Result* (*function)(Parameters...)>
struct EntryPoint<function> {
  static Result* call(Parameters... arguments, cl_int* status) noexcept {
    Result* result = nullptr;
    give_status(status_of([&] { result = function(arguments...); }), status);
    return result;
  }
};

template <typename... Parameters, Answer (*function)(Parameters...)>
struct EntryPoint<function> {
  static cl_int call(Parameters... arguments, std::size_t room, void* value, std::size_t* size) noexcept {
    return status_of([&] { function(arguments...).give(room, value, size); });
  }
};

template <auto function>
inline constexpr auto entry = &EntryPoint<function>::call;

/// The table through which the loader calls. Each of the following fills in its part.
const cl_icd_dispatch& dispatch_table();
void add_absent_calls(cl_icd_dispatch& table);
void add_buffer_calls(cl_icd_dispatch& table);
void add_context_calls(cl_icd_dispatch& table);
void add_device_calls(cl_icd_dispatch& table);
void add_device_info_calls(cl_icd_dispatch& table);
void add_event_calls(cl_icd_dispatch& table);
void add_kernel_calls(cl_icd_dispatch& table);
void add_launch_calls(cl_icd_dispatch& table);
void add_pipe_calls(cl_icd_dispatch& table);
void add_platform_calls(cl_icd_dispatch& table);
void add_program_calls(cl_icd_dispatch& table);
void add_queue_calls(cl_icd_dispatch& table);
void add_svm_calls(cl_icd_dispatch& table);
void add_transfer_calls(cl_icd_dispatch& table);

}  // namespace tandem::opencl

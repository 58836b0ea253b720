// What the examples share: reading their command lines, allocating, and reporting errors.
#pragma once

#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

namespace examples {

using Arguments = std::vector<std::string>;

/// The whole number at `position`, which must lie in [least, most], or `otherwise` if there is none.
inline size_t number(const Arguments& arguments, size_t position, size_t otherwise, size_t least, size_t most) {
  if (position >= arguments.size()) {
    return otherwise;
  }
  const std::string& text = arguments[position];
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || value < least || value > most) {
    throw std::invalid_argument("'" + text + "' is not a whole number from " + std::to_string(least) + " to " +
                                std::to_string(most));
  }
  return value;
}

/// USM that is freed with the last copy of the pointer. Throws if there is no room.
template <typename T>
std::shared_ptr<T> allocate(const sycl::queue& queue, size_t count, sycl::usm::alloc kind = sycl::usm::alloc::device) {
  T* const memory = sycl::malloc<T>(count, queue, kind);
  if (memory == nullptr) {
    throw std::runtime_error("the server has no room for " + std::to_string(count * sizeof(T)) + " more bytes");
  }
  return {memory, [queue](T* pointer) { sycl::free(pointer, queue); }};
}

/// An async_handler that makes wait_and_throw throw the first failure.
inline void rethrow(const sycl::exception_list& failures) { std::rethrow_exception(*failures.begin()); }

/// Runs `program`, and turns what it throws into a message and an exit status.
inline int run(int argc, char** argv, const char* usage, size_t max_arguments, void (&program)(const Arguments&)) {
  const Arguments arguments(argv + 1, argv + argc);
  if (arguments.size() > max_arguments || (!arguments.empty() && (arguments[0] == "--help" || arguments[0] == "-h"))) {
    std::fprintf(stderr, "usage: %s\n", usage);
    return 2;
  }
  try {
    program(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}

}  // namespace examples

// Shared virtual memory, on the memory that serves SYCL's shared USM. Whatever a command may touch is kept in step by
// the core, so a map only takes its place in the order.
#pragma once

#include <optional>

#include "client/cpp/opencl/context.hpp"

namespace tandem::opencl {

cl_device_svm_capabilities svm_capabilities(const Device& device);

/// If `pointer` is in an SVM allocation: how many of its bytes lie from there on.
std::optional<std::size_t> svm_bytes_from(const void* pointer);

/// Each end is SVM of the context, or the program's ordinary memory.
client::Copy checked_svm_copy(const Context& context, void* destination, const void* source, std::size_t bytes);
/// Returns the pattern.
std::span<const std::byte> checked_svm_fill(const Context& context, void* start, const void* pattern,
                                            std::size_t pattern_bytes, std::size_t bytes);

}  // namespace tandem::opencl

// OpenCL C's printf, on values that a kernel recorded.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "kernels/compile.pb.h"

namespace tandem::daemon {

constexpr int widest_field = 4096;

std::string_view string_at(const std::string& strings, std::uint64_t offset);

/// Appends what one call prints. `words` has an entry for each element of each of the call's values, and `strings` is
/// KernelFacts.print_strings. A conversion that is malformed, wider than 4096 or lacks a fitting value prints as it is
/// written.
void format_call(const kernels::PrintCall& call, std::span<const std::uint64_t> words, const std::string& strings,
                 std::string& text);

}  // namespace tandem::daemon

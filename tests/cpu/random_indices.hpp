#pragma once

#include <cstdint>
#include <string>

namespace tandem::tests {

/// OpenCL C for `test(global int* a, global int* b, long n, long m)`, which uses both arrays at random indices under
/// random conditions and loops. It may stray anywhere. Its loops are short, and its arithmetic has no undefined
/// results, if the ids and the two numbers are small.
std::string random_indexing_kernel(std::uint64_t seed);

}  // namespace tandem::tests

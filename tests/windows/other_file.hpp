#pragma once

#include <sycl/sycl.hpp>

namespace tandem::test {

/// Its name is mangled with types that differ between Windows and Linux. It asserts that `a` is not 0.
SYCL_EXTERNAL long long weighted_sum(long a, unsigned long b, std::size_t c, wchar_t d);

/// Stores 2, with a kernel whose name a kernel of layout_test.cpp has too.
void store_from_other_file(sycl::queue& queue, int* place);

}  // namespace tandem::test

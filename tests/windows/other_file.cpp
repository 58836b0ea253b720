// This gives `assert` wide strings.
#define UNICODE
#include "tests/windows/other_file.hpp"

#include <cassert>

namespace tandem::test {
namespace {

void store(sycl::queue& queue, int* place) {
  queue.single_task([=] { *place = 2; });
}

}  // namespace

long long weighted_sum(long a, unsigned long b, std::size_t c, wchar_t d) {
  assert(a != 0);
  return a + 2LL * b + 3 * static_cast<long long>(c) + 4LL * d;
}

void store_from_other_file(sycl::queue& queue, int* place) { store(queue, place); }

}  // namespace tandem::test

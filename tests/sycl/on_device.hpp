// The fixture of the conformance tests, which run once on every device that the server lists.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <sycl/sycl.hpp>
#include <vector>

namespace tandem::test {

inline void rethrow_first(const sycl::exception_list& failures) { std::rethrow_exception(*failures.begin()); }

/// The code of the sycl::exception that `action` throws, or success.
template <typename Action>
std::error_code thrown_by(const Action& action) {
  try {
    action();
  } catch (const sycl::exception& error) {
    return error.code();
  }
  return sycl::errc::success;
}

/// Element `i` is `function(i)`.
template <typename Function>
auto tabulate(size_t count, const Function& function) {
  std::vector<decltype(function(count))> values;
  values.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    values.push_back(function(i));
  }
  return values;
}

inline std::vector<int> random_integers(size_t count, int least, int most) {
  std::mt19937 engine(count);
  return tabulate(count, [&](size_t) { return std::uniform_int_distribution(least, most)(engine); });
}

class OnDevice : public testing::TestWithParam<size_t> {
 protected:
  void TearDown() override {
    queue.wait_and_throw();
    for (void* allocation : allocations_) {
      sycl::free(allocation, queue);
    }
  }

  /// Device memory that lasts for the test.
  template <typename T>
  T* upload(const std::vector<T>& values) {
    T* const memory = sycl::malloc_device<T>(values.size(), queue);
    allocations_.push_back(static_cast<void*>(memory));
    queue.copy(values.data(), memory, values.size()).wait_and_throw();
    return memory;
  }
  template <typename T>
  T* zeros(size_t count) {
    return upload(std::vector<T>(count));
  }
  template <typename T>
  std::vector<T> download(const T* memory, size_t count) {
    std::vector<T> values(count);
    queue.copy(memory, values.data(), count).wait_and_throw();
    return values;
  }

  /// `function(i)` for each i below `count`, computed by a kernel.
  template <typename Function>
  auto compute(size_t count, Function function) {
    auto* const results = zeros<decltype(function(count))>(count);
    queue.parallel_for(count, [=](size_t i) { results[i] = function(i); });
    return download(results, count);
  }

  /// `function(work_item)` for each work-item, in the order of their global linear ids.
  template <int Dimensions, typename Function>
  auto compute(sycl::nd_range<Dimensions> shape, Function function) {
    const size_t count = shape.get_global_range().size();
    auto* const results = zeros<std::invoke_result_t<Function, sycl::nd_item<Dimensions>>>(count);
    queue.parallel_for(shape,
                       [=](sycl::nd_item<Dimensions> item) { results[item.get_global_linear_id()] = function(item); });
    return download(results, count);
  }

  sycl::device device = sycl::device::get_devices().at(GetParam());
  sycl::queue queue{device, rethrow_first, sycl::property::queue::in_order()};
  sycl::queue unordered{device, rethrow_first};

 private:
  std::vector<void*> allocations_;
};

}  // namespace tandem::test

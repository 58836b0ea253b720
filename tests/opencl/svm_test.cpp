#include <atomic>
#include <thread>

#include "tests/opencl/on_device.hpp"

namespace tandem::test {
namespace {

class Svm : public OnDevice {
 protected:
  void TearDown() override {
    for (void* allocation : allocations_) {
      clSVMFree(context(), allocation);
    }
  }

  template <typename Element = cl_uint>
  Element* allocate(std::size_t count, cl_svm_mem_flags flags = 0) {
    return static_cast<Element*>(allocations_.emplace_back(clSVMAlloc(context(), flags, count * sizeof(Element), 0)));
  }

  /// Calls `touch` while the elements are mapped.
  template <typename Element>
  void with_map(Element* start, std::size_t count, const auto& touch) const {
    queue.enqueueMapSVM(start, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, count * sizeof(Element));
    touch();
    queue.enqueueUnmapSVM(start);
  }

  Words read(const cl_uint* start, std::size_t count) const {
    Words words(count);
    EXPECT_EQ(copy(words.data(), start, bytes_of(words)), CL_SUCCESS);
    return words;
  }

  cl_int copy(void* to, const void* from, std::size_t bytes) const {
    return clEnqueueSVMMemcpy(queue(), CL_TRUE, to, from, bytes, 0, nullptr, nullptr);
  }

 private:
  std::vector<void*> allocations_;
};
INSTANTIATE_TEST_SUITE_P(Each, Svm, testing::ValuesIn(devices_of_type()));

TEST_P(Svm, MapsCopiesFillsKernelsAndBuffersSeeTheSameBytes) {
  constexpr std::size_t count = 200'000;
  cl_uint* const data = allocate(count);
  Words expected = counting(count);
  with_map(data, count, [&] { std::ranges::copy(expected, data); });

  const cl_uint pattern = 9;
  ASSERT_EQ(clEnqueueSVMMemFill(queue(), data + 10, &pattern, 4, 400, 0, nullptr, nullptr), CL_SUCCESS);
  std::fill_n(&expected[10], 100, pattern);
  ASSERT_EQ(copy(data + 1000, data, 800), CL_SUCCESS);
  std::copy_n(expected.begin(), 200, &expected[1000]);
  const void* migrant = data;
  ASSERT_EQ(clEnqueueSVMMigrateMem(queue(), 1, &migrant, nullptr, 0, 0, nullptr, nullptr), CL_SUCCESS);

  cl::Kernel kernel(build(add_source), "add");
  kernel.setArg(0, data + 1);
  kernel.setArg(1, 5);
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, count - 1);
  std::for_each(expected.begin() + 1, expected.end(), [](cl_uint& word) { word += 5; });

  const cl::Buffer buffer(context, CL_MEM_USE_HOST_PTR, 100 * sizeof *data, data);
  EXPECT_TRUE(buffer.getInfo<CL_MEM_USES_SVM_POINTER>());
  add(queue, buffer, 1);
  std::for_each_n(expected.begin(), 100, [](cl_uint& word) { ++word; });

  with_map(data, count, [&] { EXPECT_TRUE(Words(data, data + count) == expected); });
  EXPECT_TRUE(read(data, count) == expected);
}

TEST_P(Svm, AKernelWalksAndRelinksAList) {
  struct Link {
    Link* next;
    cl_uint value;
  };
  std::vector<void*> links;
  Link* head = nullptr;
  for (cl_uint value = 0; value < 20; ++value) {
    Link* const link = allocate<Link>(1);
    with_map(link, 1, [&] { *link = {std::exchange(head, link), value}; });
    links.push_back(link);
  }
  cl::Kernel kernel(build(R"(
    typedef struct Link { global struct Link* next; uint value; } Link;
    kernel void reverse(global Link* link) {
      for (global Link* before = 0; link != 0;) {
        global Link* after = link->next;
        link->next = before;
        link->value *= 10;
        before = link;
        link = after;
      }
    })"),
                    "reverse");
  kernel.setArg(0, head);
  kernel.setSVMPointers(links);
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1);
  cl_uint visited = 0;
  for (Link *link = static_cast<Link*>(links.front()), *next = nullptr; link != nullptr; link = next, ++visited) {
    with_map(link, 1, [&] {
      EXPECT_EQ(link->value, 10 * visited);
      next = link->next;
    });
  }
  EXPECT_EQ(visited, links.size());
}

TEST_P(Svm, FineGrainAndAtomicsWorkOnTheLocalProcessorOnly) {
  const bool is_local = std::getenv("TANDEM_PROFILE") == nullptr;
  const bool is_offered = is_local && device.getInfo<CL_DEVICE_TYPE>() == CL_DEVICE_TYPE_CPU;
  ASSERT_EQ(
      device.getInfo<CL_DEVICE_SVM_CAPABILITIES>(),
      CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | (is_offered ? CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS : 0));
  cl_uint* const counter = allocate(1, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS);
  ASSERT_EQ(counter != nullptr, is_local);
  if (!is_offered) {
    return;
  }
  *counter = 0;
  cl::Kernel kernel(build(R"(
    kernel void count_in_turns(global atomic_uint* counter) {
      for (uint mine = 0; mine < 20; mine += 2) {
        while (atomic_load_explicit(counter, memory_order_acquire, memory_scope_all_svm_devices) != mine) {}
        atomic_fetch_add_explicit(counter, 1, memory_order_release, memory_scope_all_svm_devices);
      }
    })",
                          "-cl-std=CL3.0"),
                    "count_in_turns");
  kernel.setArg(0, counter);
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1);
  queue.flush();
  for (cl_uint mine = 1; mine < 20; mine += 2) {
    while (std::atomic_ref(*counter).load() != mine) {
      std::this_thread::yield();
    }
    ++std::atomic_ref(*counter);
  }
  queue.finish();
  EXPECT_EQ(*counter, 20);
}

TEST_P(Svm, AnEnqueuedFreeTakesItsTurn) {
  void* memory = allocate(4);
  const auto map = [&] { return clEnqueueSVMMap(queue(), CL_FALSE, CL_MAP_READ, memory, 4, 0, nullptr, nullptr); };
  void* given = nullptr;
  const auto note = [](cl_command_queue, cl_uint, void** list, void* out) { *static_cast<void**>(out) = list[0]; };
  cl::UserEvent start(context);
  ASSERT_EQ(clEnqueueSVMFree(queue(), 1, &memory, note, static_cast<void*>(&given), 1, &start(), nullptr), CL_SUCCESS);
  ASSERT_EQ(clEnqueueSVMFree(queue(), 1, &memory, nullptr, nullptr, 0, nullptr, nullptr), CL_SUCCESS);
  EXPECT_EQ(map(), CL_SUCCESS);
  EXPECT_EQ(given, nullptr);
  start.setStatus(CL_COMPLETE);
  queue.finish();
  EXPECT_EQ(given, memory);
  EXPECT_EQ(map(), CL_INVALID_VALUE);
}

TEST_P(Svm, MistakesAreRefused) {
  EXPECT_EQ(allocate(0), nullptr);
  EXPECT_EQ(allocate(1, CL_MEM_SVM_ATOMICS), nullptr);
  EXPECT_EQ(allocate(1, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY), nullptr);
  EXPECT_EQ(clSVMAlloc(context(), 0, 4, 3), nullptr);

  cl_uint* const data = allocate(8);
  Words ordinary(9);
  EXPECT_EQ(copy(data + 1, data, 8), CL_MEM_COPY_OVERLAP);
  EXPECT_EQ(copy(data, ordinary.data(), bytes_of(ordinary)), CL_INVALID_VALUE);
  EXPECT_EQ(copy(data, nullptr, 4), CL_INVALID_VALUE);
  EXPECT_EQ(clEnqueueSVMMemFill(queue(), data + 1, data, 8, 8, 0, nullptr, nullptr), CL_INVALID_VALUE);
  EXPECT_STATUS(CL_INVALID_VALUE, queue.enqueueMapSVM(ordinary.data(), CL_TRUE, CL_MAP_READ, 4));
  EXPECT_STATUS(CL_INVALID_CONTEXT, cl::CommandQueue(cl::Context(device), device).enqueueUnmapSVM(data));
  EXPECT_STATUS(CL_INVALID_BUFFER_SIZE, cl::Buffer(context, CL_MEM_USE_HOST_PTR, bytes_of(ordinary), data));
  cl::Kernel kernel(build(add_source), "add");
  EXPECT_STATUS(CL_INVALID_ARG_VALUE, kernel.setArg(1, data));
  EXPECT_STATUS(CL_INVALID_OPERATION, kernel.enableFineGrainedSystemSVM(true));
}

}  // namespace
}  // namespace tandem::test

// Shared and host USM, which must behave alike whether they are in place or mirrored.
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "tests/sycl/on_device.hpp"

namespace tandem::test {
namespace {

namespace experimental = sycl::ext::oneapi::experimental;

struct Tree {
  Tree* left;
  Tree* right;
  int value;
};

Tree* plant(int first, int end, sycl::queue& queue, std::vector<Tree*>& nodes) {
  if (first == end) {
    return nullptr;
  }
  const int middle = (first + end) / 2;
  Tree* const node = sycl::malloc<Tree>(1, queue, middle % 2 == 0 ? sycl::usm::alloc::shared : sycl::usm::alloc::host);
  *node = {plant(first, middle, queue, nodes), plant(middle + 1, end, queue, nodes), middle};
  return nodes[middle] = node;
}

TEST_P(OnDevice, KernelsFollowAndStorePointersBetweenSharedAllocations) {
  constexpr int count = 100;
  std::vector<Tree*> nodes(count);
  Tree* const root = plant(0, count, queue, nodes);
  Tree** const found = sycl::malloc_shared<Tree*>(count, queue);
  queue.parallel_for(count, [=](sycl::id<1> i) {
    const int wanted = static_cast<int>(i);
    Tree* node = root;
    while (node->value != wanted) {
      node = wanted < node->value ? node->left : node->right;
    }
    found[i] = node;
  });
  queue.parallel_for(count, [=](sycl::id<1> i) { found[i]->value *= 2; }).wait_and_throw();
  for (int index = 0; index < count; ++index) {
    EXPECT_EQ(found[index], nodes[index]);
    EXPECT_EQ(nodes[index]->value, 2 * index);
    sycl::free(nodes[index], queue);
  }
  sycl::free(static_cast<void*>(found), queue);
}

TEST_P(OnDevice, SystemCallsHostTasksAndGraphsShareMemoryWithKernels) {
  constexpr size_t count = 1 << 20;
  char* const text = sycl::malloc_shared<char>(count, queue);
  char* const word = text + count - 4;
  std::memset(text, 0, count);
  std::FILE* const scratch = std::tmpfile();
  ASSERT_NE(scratch, nullptr);
  const auto copy_by_system = [file = fileno(scratch)](char* to, const char* from) {
    EXPECT_EQ(write(file, from, 3), 3);
    lseek(file, -3, SEEK_CUR);
    EXPECT_EQ(read(file, to, 3), 3);
  };
  std::string seen(3, ' ');

  experimental::command_graph graph(queue);
  graph.add([=](sycl::handler& group) { group.parallel_for(count, [=](sycl::id<1> i) { ++text[i]; }); });
  auto next_letters = graph.finalize();
  copy_by_system(word, "HAL");
  queue.ext_oneapi_graph(next_letters);
  queue.submit([&](sycl::handler& group) {
    group.host_task([&] {
      copy_by_system(seen.data(), word);
      word[0] = 'a';
    });
  });
  queue.ext_oneapi_graph(next_letters).wait_and_throw();

  EXPECT_EQ(seen, "IBM");
  EXPECT_EQ(std::string(word, 3), "bCN");
  EXPECT_EQ(std::count(text, text + count, 2), count - 3);
  std::fclose(scratch);
  sycl::free(text, queue);
}

TEST_P(OnDevice, HostAndKernelShareAtomicsOnTheLocalProcessorOnly) {
  const bool is_offered = device.has(sycl::aspect::usm_atomic_shared_allocations);
  ASSERT_EQ(is_offered, device.is_cpu() && std::getenv("TANDEM_PROFILE") == nullptr);
  ASSERT_EQ(is_offered, device.has(sycl::aspect::usm_atomic_host_allocations));
  if (!is_offered) {
    return;
  }
  // They count in turns, so neither ends unless it sees the other's writes while the kernel runs.
  constexpr int turns = 20;
  for (const sycl::usm::alloc kind : {sycl::usm::alloc::shared, sycl::usm::alloc::host}) {
    int* const counter = sycl::malloc<int>(1, queue, kind);
    *counter = 0;
    sycl::event counting = queue.single_task([=] {
      const sycl::atomic_ref<int, sycl::memory_order::acq_rel, sycl::memory_scope::system> count(*counter);
      for (int mine = 0; mine < turns; mine += 2) {
        while (count.load() != mine) {
        }
        ++count;
      }
    });
    const std::atomic_ref count(*counter);
    for (int mine = 1; mine < turns; mine += 2) {
      while (count.load() != mine) {
        std::this_thread::yield();
      }
      ++count;
    }
    counting.wait_and_throw();
    EXPECT_EQ(*counter, turns);
    sycl::free(counter, queue);
  }
}

}  // namespace
}  // namespace tandem::test

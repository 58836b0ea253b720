// The executor on a CPU and two test devices, each with a memory of its own.
#include <gtest/gtest.h>

#include <random>

#include "tests/executor/rig.hpp"

namespace tandem::daemon {
namespace {

constexpr std::uint32_t node_device = 0;
constexpr std::uint32_t listed_devices = 4;

class SeveralDevices : public testing::Test, protected Rig {
 protected:
  SeveralDevices() : Rig(2) {}
};

TEST_F(SeveralDevices, TheNodeDeviceComesFirstWithTheLimitsThatAllShare) {
  ASSERT_EQ(probed().devices_size(), listed_devices);
  const v1::Device& node = probed().devices(node_device).info();
  EXPECT_EQ(node.kind(), v1::DEVICE_KIND_NODE);
  for (std::uint32_t index = 1; index < listed_devices; ++index) {
    const v1::Device& member = probed().devices(index).info();
    EXPECT_EQ(member.index(), index);
    EXPECT_LE(node.max_group_size(), member.max_group_size());
    EXPECT_LE(node.local_memory_bytes(), member.local_memory_bytes());
  }
}

TEST_F(SeveralDevices, AListBuiltOnOneDeviceIsWalkedOnAnother) {
  const std::string link = "typedef struct Link { global struct Link* next; long value; } Link;";
  const auto prepend = kernel(
      link +
      "kernel void k(global Link* link, global Link* next, long value) { link->next = next; link->value = value; }");
  const auto walk = kernel(
      link +
      "kernel void k(global uint* sum, global Link* at) { *sum = 0; for (; at; at = at->next) *sum += at->value; }");
  std::uint64_t head = 0;
  for (std::uint64_t value = 1; value <= 10; ++value) {
    const auto added = allocate(16, value % 3 == 0 ? v1::MEMORY_KIND_SHARED : v1::MEMORY_KIND_DEVICE);
    then(Step::launch(prepend, {added, std::exchange(head, added), value}, {1}).on(2));
  }
  const auto sum = allocate(4);
  for (const std::uint32_t device : {3, 1}) {
    const auto walked = then(Step::launch(walk, {sum, head}, {1}).on(device).timed());
    EXPECT_EQ(read(sum, 4), bytes_of(Words{55}));
    EXPECT_EQ(timing(walked).device(), device);
  }
}

/// Builds a random graph and keeps what running it one node at a time would leave in memory.
class RandomGraph {
 public:
  static constexpr const char* source = R"(
      kernel void k(global uint* out, global const uint* in, long salt) {
        size_t i = get_global_id(0);
        out[i] = (salt % 2 == 0 ? out[i] * 3 : 0) + in[get_global_size(0) - 1 - i] + salt;
      })";

  RandomGraph(Rig& rig, std::uint64_t kernel, unsigned seed) : rig_(rig), kernel_(kernel), random_(seed) {
    for (const auto kind :
         {v1::MEMORY_KIND_BUFFER, v1::MEMORY_KIND_BUFFER, v1::MEMORY_KIND_DEVICE, v1::MEMORY_KIND_SHARED}) {
      arrays_.push_back({rig_.allocate(4 * words, kind), Words(words), {}});
      fill({&arrays_.back(), 0, words});
    }
    for (int count = 0; count < 120; ++count) {
      add_random_node();
    }
    for (Array& array : arrays_) {
      download({&array, 0, words});
      last_ = rig_.submit(Step::release(array.address));
    }
  }

  void check() {
    for (const auto& [node, expected] : downloads_) {
      const std::string data = rig_.data(node, expected.size());
      ASSERT_TRUE(data == expected) << "node " << node << ": " << testing::PrintToString(data.substr(0, 100));
    }
    ASSERT_EQ(rig_.wait(last_).message(), "");
  }

 private:
  static constexpr std::size_t words = 30'000;

  struct Touch {
    std::uint64_t node;
    std::size_t begin;
    std::size_t end;
    bool writes;
  };
  struct Array {
    std::uint64_t address;
    Words model;
    std::vector<Touch> touches;
  };
  struct Slice {
    Array* array;
    std::size_t begin;
    std::size_t count;

    [[nodiscard]] std::uint64_t address() const { return array->address + 4 * begin; }
    [[nodiscard]] std::span<std::uint32_t> model() const { return std::span(array->model).subspan(begin, count); }
  };
  using Accesses = std::vector<std::pair<Slice, v1::AccessMode>>;

  /// Orders the node behind exactly those that it conflicts with. Half the nodes declare nothing, so that nodes which
  /// write different parts of an array are unordered although their footprints overlap.
  std::uint64_t submit(Step step, const Accesses& accesses) {
    const bool declares = random_() % 2 == 0;
    for (const auto& [slice, mode] : accesses) {
      if (declares) {
        step.access(slice.address(), 4 * slice.count, mode);
      }
      for (const Touch& touch : slice.array->touches) {
        if ((touch.writes || mode != v1::ACCESS_MODE_READ) && touch.begin < slice.begin + slice.count &&
            slice.begin < touch.end && !(declares && declaring_.contains(touch.node))) {
          step.after(touch.node);
        }
      }
    }
    const std::uint64_t node = rig_.submit(step.on(random_() % listed_devices));
    for (const auto& [slice, mode] : accesses) {
      slice.array->touches.push_back({node, slice.begin, slice.begin + slice.count, mode != v1::ACCESS_MODE_READ});
    }
    if (declares) {
      declaring_.insert(node);
    }
    return node;
  }

  void fill(const Slice& to) {
    const auto value = static_cast<std::uint32_t>(random_());
    std::ranges::fill(to.model(), value);
    submit(Step::fill(to.address(), 4 * to.count, bytes_of(Words{value})), {{to, v1::ACCESS_MODE_DISCARD_WRITE}});
  }

  void upload(const Slice& to) {
    std::ranges::generate(to.model(), std::ref(random_));
    const std::string data = bytes_of(Words(to.model().begin(), to.model().end()));
    const Accesses accesses{{to, v1::ACCESS_MODE_DISCARD_WRITE}};
    if (to.count < 1000) {
      submit(Step::upload(to.address(), data), accesses);
    } else {
      rig_.send_chunks(submit(Step::upload(to.address(), data.size(), v1::UPLOAD_MODE_EAGER), accesses), data);
    }
  }

  void download(const Slice& from) {
    downloads_[submit(Step::copy(0, from.address(), 4 * from.count), {{from, v1::ACCESS_MODE_READ}})] =
        bytes_of(Words(from.model().begin(), from.model().end()));
  }

  void copy(const Slice& to, const Slice& from) {
    std::ranges::copy(from.model(), to.model().begin());
    submit(Step::copy(to.address(), from.address(), 4 * to.count),
           {{to, v1::ACCESS_MODE_DISCARD_WRITE}, {from, v1::ACCESS_MODE_READ}});
  }

  void launch(const Slice& to, const Slice& from) {
    const std::uint32_t salt = random_() % 1000;
    for (std::size_t index = 0; index < to.count; ++index) {
      to.model()[index] = (salt % 2 == 0 ? to.model()[index] * 3 : 0) + from.model()[to.count - 1 - index] + salt;
    }
    submit(Step::launch(kernel_, {to.address(), from.address(), salt}, {to.count}),
           {{to, salt % 2 == 0 ? v1::ACCESS_MODE_READ_WRITE : v1::ACCESS_MODE_DISCARD_WRITE},
            {from, v1::ACCESS_MODE_READ}});
  }

  void add_random_node() {
    const std::size_t count = 1 + random_() % (random_() % 4 == 0 ? words : 2000);
    const auto pick = [&] {
      return Slice{&arrays_[random_() % arrays_.size()], random_() % (words - count + 1), count};
    };
    const Slice to = pick();
    Slice from = pick();
    while (from.array == to.array && from.begin < to.begin + count && to.begin < from.begin + count) {
      from = pick();
    }
    switch (random_() % 8) {
      case 0:
        return fill(to);
      case 1:
        return upload(to);
      case 2:
        return download(from);
      case 3:
        return copy(to, from);
      default:
        return launch(to, from);
    }
  }

  Rig& rig_;
  std::uint64_t kernel_;
  std::mt19937 random_;
  std::vector<Array> arrays_;
  std::set<std::uint64_t> declaring_;
  std::map<std::uint64_t, std::string> downloads_;
  std::uint64_t last_ = 0;
};

TEST_F(SeveralDevices, RandomGraphsGiveTheResultOfRunningNodesOneByOne) {
  const auto mix = kernel(RandomGraph::source);
  for (unsigned seed = 0; seed < 60; ++seed) {
    ASSERT_NO_FATAL_FAILURE(RandomGraph(*this, mix, seed).check()) << "seed " << seed;
  }
  for (std::uint32_t device = 1; device < listed_devices; ++device) {
    EXPECT_GT(status().devices[device].kernels_launched, 0);
  }
}

}  // namespace
}  // namespace tandem::daemon

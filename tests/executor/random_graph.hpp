#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <random>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/executor/rig.hpp"

namespace tandem::daemon {

/// Submits a random graph over overlapping slices of a few arrays, and keeps what running it one node at a time would
/// leave in memory.
class RandomGraph {
 public:
  /// In each array.
  static constexpr std::size_t words = 30'000;

  /// The kernels that graphs are made of, built once for a rig.
  struct Kernels {
    explicit Kernels(Rig& rig);

    std::vector<std::uint64_t> shapes;
    std::uint64_t partial_sums;
    std::uint64_t combine;
  };

  /// Nodes ask for a random one of `devices`. `meanwhile` is called between nodes.
  RandomGraph(Rig& rig, const Kernels& kernels, unsigned seed, std::vector<std::uint32_t> devices,
              const std::function<void()>& meanwhile = {});

  /// Waits for the graph, and compares all that it read.
  void check();

 private:
  struct Touch {
    std::uint64_t node;
    std::size_t begin;
    std::size_t end;
    bool writes;
  };
  struct Array {
    std::uint64_t address;
    Words model;
    std::vector<Touch> touches = {};
  };
  struct Slice {
    Array* array;
    std::size_t begin;
    std::size_t count;

    [[nodiscard]] std::uint64_t address() const { return array->address + 4 * begin; }
    [[nodiscard]] std::span<std::uint32_t> model() const { return std::span(array->model).subspan(begin, count); }
  };
  using Accesses = std::vector<std::pair<Slice, v1::AccessMode>>;

  std::uint64_t submit(std::string_view what, Step step, const Accesses& accesses);
  Array& allocate(std::size_t count, v1::MemoryKind kind);
  void release(const Array& array);
  Slice pick(std::size_t count, const Slice* apart_from = nullptr);

  void fill(const Slice& to);
  void upload(const Slice& to);
  void download(const Slice& from);
  void copy(const Slice& to, const Slice& from);
  void launch(std::size_t shape, const Slice& to, const Slice& from);
  void reduce(const Slice& from);
  void add_pipeline(const Slice& to, const Slice& from);
  void add_random_nodes();

  Rig& rig_;
  const Kernels& kernels_;
  std::mt19937 random_;
  std::vector<std::uint32_t> devices_;
  std::uint32_t device_ = 0;
  /// The first few last as long as the graph.
  std::list<Array> arrays_;
  std::set<std::uint64_t> declaring_;
  std::map<std::uint64_t, std::string> downloads_;
  /// What each does, for the message when a result differs.
  std::map<std::uint64_t, std::string> nodes_;
};

}  // namespace tandem::daemon

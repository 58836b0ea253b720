// Tiled kernels are in portable form, so they run here on the CPU, beside the kernels that they came from.
#include "kernels/gpu/tiling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "tests/cpu/cpu_kernel.hpp"
#include "tests/cpu/random_kernel.hpp"

namespace tandem::tests {
namespace {

using kernels::Layout;
using Random = std::mt19937_64;

template <typename Value>
Value pick(Random& random, std::initializer_list<Value> values) {
  return values.begin()[random() % values.size()];
}

/// Makes a global access fault unless it has the alignment that it claims.
void enforce_alignment(llvm::Function& kernel) {
  for (llvm::Instruction& access : llvm::instructions(kernel)) {
    llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access);
    if (pointer != nullptr && pointer->getType()->getPointerAddressSpace() == kernels::address_space::global) {
      llvm::IRBuilder<> builder(&access);
      llvm::Value* address = builder.CreatePtrToInt(pointer, builder.getInt64Ty());
      llvm::Value* excess = builder.CreateAnd(address, llvm::getLoadStoreAlignment(&access).value() - 1);
      access.setOperand(llvm::isa<llvm::LoadInst>(access) ? 0 : 1,
                        builder.CreatePtrAdd(pointer, builder.CreateShl(excess, 52)));
    }
  }
}

/// One box of a RandomKernel.
class Trial {
 public:
  Trial(const RandomKernel& source, Random& random)
      : geometry_(source.geometry), kernel_(portable_kernel(source.source)) {
    geometry_.global_offset = {};
    std::ranges::generate(input_.words(), std::ref(random));
    promises_ = promises_for(kernel_, geometry_, true);
    promises_.set_distinct_pointers(!source.overlaps);
    kernels::ConstantArgument& width = *promises_.add_constants();
    width.mutable_place()->set_offset(24);
    width.mutable_place()->set_bytes(8);
    width.set_value(geometry_.global_size[0]);
    const bool whole = random() % 3 > 0;
    for (std::size_t d = 0; d < 3; ++d) {
      const std::uint64_t units = geometry_.global_size[d] / (in_groups() ? geometry_.group_size[d] : 1);
      box_.begin[d] = whole ? 0 : random() % (units / 4 + 1);
      box_.end[d] = units - (whole ? 0 : random() % (units / 4 + 1));
    }
  }

  [[nodiscard]] bool in_groups() const { return kernel_.facts().observes_groups(); }

  Layout random_layout(Random& random) const {
    Layout layout{.unroll = pick(random, {1U, 3U, 8U}),
                  .load_ahead = pick(random, {0U, 1U}),
                  .gathers_updates = pick(random, {0U, 1U})};
    for (std::size_t d = 0; d < 3; ++d) {
      const std::uint32_t items = pick(random, {1U, 1U, 2U, 3U, 4U});
      const bool merges = in_groups() && geometry_.group_size[d] % items == 0 && random() % 2 == 0;
      layout.block[d] = in_groups() ? geometry_.group_size[d] / (merges ? items : 1) : pick(random, {1U, 2U, 4U, 6U});
      layout.tile[d] = !merges && box_.end[d] - box_.begin[d] >= items && kernels::volume(layout.tile) <= 4 ? items : 1;
    }
    layout.spacing = !in_groups() && random() % 3 == 0 ? layout.block[0] : 1;
    return layout;
  }

  [[nodiscard]] std::vector<std::uint32_t> plain_results() const {
    kernels::Specialisation least;
    *least.mutable_group_size() = promises_.group_size();
    return results_of(kernel_, least, geometry_, box_);
  }

  /// Throws if the layout is refused.
  std::vector<std::uint32_t> tiled_results(const Layout& layout) {
    kernels::TunedLaunch launch;
    launch.set_layout(&layout, sizeof layout);
    launch.mutable_begin()->Add(box_.begin.begin(), box_.begin.end());
    launch.mutable_end()->Add(box_.end.begin(), box_.end.end());
    launch.set_aligned_pointers(true);
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = kernels::read_bitcode(kernel_.bitcode(), context);
    const auto [groups, group] = kernels::tile_kernel(*module, promises_, launch);
    llvm::Function& function = *module->getFunction(kernels::entry_name);
    llvm::raw_string_ostream(tiled_text_) << function;
    enforce_alignment(function);

    kernels::PortableKernel tiled;
    tiled.set_bitcode(kernels::write_bitcode(*module));
    kernels::Specialisation promises;
    if (kernels::observes_groups(function)) {
      promises.mutable_group_size()->Add(group.begin(), group.end());
    }
    return results_of(tiled, promises,
                      {.global_size = {std::uint64_t{groups} * group[0], group[1], group[2]},
                       .group_size = {group[0], group[1], group[2]},
                       .dimensions = geometry_.dimensions},
                      {.end = {groups, 1, 1}});
  }

  [[nodiscard]] const std::string& tiled_text() const { return tiled_text_; }

 private:
  [[nodiscard]] std::vector<std::uint32_t> results_of(const kernels::PortableKernel& kernel,
                                                      const kernels::Specialisation& promises,
                                                      const kernels::Geometry& geometry,
                                                      const kernels::Box& box) const {
    kernels::Target oracle;
    oracle.set_unvectorised(true);
    const kernels::Extent& size = geometry_.global_size;
    const FencedWords output(size[0] * size[1] * size[2] * RandomKernel::output_words);
    const FencedWords counters(16);
    CpuKernel(kernel, oracle, promises)
        .run_box(geometry, {address_of(output), address_of(input_), address_of(counters), size[0], address_of(output)},
                 box);
    std::vector<std::uint32_t> results = output.copy();
    results.insert(results.end(), counters.words().begin(), counters.words().end());
    return results;
  }

  kernels::Geometry geometry_;
  kernels::PortableKernel kernel_;
  FencedWords input_{RandomKernel::input_words};
  kernels::Specialisation promises_;
  kernels::Box box_;
  std::string tiled_text_;
};

/// `statements` add to `sum`, from the ids x, y and z and an image of w by h.
RandomKernel image_kernel(const std::string& statements, const kernels::Extent& size,
                          const kernels::Extent& group = {}) {
  const bool in_groups = group[0] > 0;
  return {fmt::format(R"(
    kernel void test(global uint* out, global const uint* in, global uint* counters, long width, global uint* again) {{
      int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), w = width, h = get_global_size(1);
      uint sum = {};
      {}
      out[(z * h + y) * w + x] += sum;
    }})",
                      in_groups ? "get_local_id(0) + get_group_id(1)" : "z", statements),
          {.global_size = size, .group_size = in_groups ? group : kernels::Extent{1, 1, 1}, .dimensions = 3}};
}

/// The input is just the image, so that reading past an edge faults.
RandomKernel random_stencil(Random& random) {
  const std::uint64_t width = pick(random, {64U, 128U, 256U});
  const std::uint64_t height = RandomKernel::input_words / width;
  const auto near = [&](const char* id, const char* extent) {
    const std::string shifted = fmt::format("({} + {})", id, static_cast<int>(random() % 7) - 3);
    return fmt::format(fmt::runtime(pick(random, {"clamp({0}, 0, {1} - 1)", "({0} + {1}) % {1}", "({0} & ({1} - 1))",
                                                  "({0} < 0 ? -{0} : {0} >= {1} ? 2 * {1} - 1 - {0} : {0})",
                                                  "min((uint){0}, {1} - 1u)", "min(max({0} / 2, 0) + 2, {1} / 2)"})),
                       shifted, extent);
  };
  std::string statements;
  for (std::uint64_t left = 1 + random() % 4; left > 0; --left) {
    statements += fmt::format(
        fmt::runtime(pick(
            random,
            {"sum = sum * 3 + in[{1} * w + {0}];", "if (x >= {2} && y < h - {3}) sum += in[(y + {3}) * w + x - {2}];",
             "if (x == {2} || y == h - {3}) sum ^= 5; else sum += in[y * w + {0}];",
             "for (int v = max(y - {2}, 0); v <= min(y + {3}, h - 1); v++) sum = sum * 5 + in[v * w + {0}];",
             "for (int k = 0; k < h; k++) sum = sum * 7 + in[k * w + {0}] * in[{1} * w + k % w];",
             "for (int k = w - 1 - {2}; k >= 0; k--) sum = sum * 9 + in[{1} * w + k];",
             "if (in[y * w + x] & 1) atomic_add(&counters[{2}], {0});", "if (x + y > w + h - 9) return;"})),
        near("x", "w"), near("y", "h"), random() % 4, random() % 4);
  }
  const bool in_groups = random() % 3 == 0;
  return image_kernel(statements, {width, height, 1 + random() % 2 * 2},
                      in_groups ? kernels::Extent{4, 2, 1} : kernels::Extent{});
}

void compare_random_kernels(std::uint64_t usual_count,
                            const std::function<RandomKernel(std::uint64_t, Random&)>& make) {
  const auto setting = [](const char* name, std::uint64_t otherwise) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : otherwise;
  };
  const std::uint64_t first = setting("TANDEM_FIRST_SEED", 1);
  const std::uint64_t count = setting("TANDEM_RANDOM_KERNELS", usual_count);
  std::uint64_t refused = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    // If a kernel crashes, the last line names it.
    fmt::print("seed {}\r", seed);
    std::fflush(stdout);
    Random random(seed);
    const RandomKernel source = make(seed, random);
    Trial trial(source, random);
    const Layout layout = trial.random_layout(random);
    SCOPED_TRACE(fmt::format("seed {}, tile {}, block {}\n{}", seed, layout.tile, layout.block, source.source));
    try {
      ASSERT_TRUE(trial.tiled_results(layout) == trial.plain_results());
    } catch (const kernels::UnsuitableLayout&) {
      ++refused;
    }
  }
  EXPECT_LE(refused, (count + 1) / 2);
}

TEST(Tiling, KeepsTheResultsOfRandomKernels) {
  compare_random_kernels(40, [](std::uint64_t seed, Random&) { return random_kernel(seed); });
}

TEST(Tiling, KeepsTheResultsOfRandomStencils) {
  compare_random_kernels(40, [](std::uint64_t, Random& random) { return random_stencil(random); });
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

TEST(Tiling, LoadsEachElementOfATilesNeighbourhoodOnce) {
  Random random(1);
  Trial trial(image_kernel(R"(for (int j = -1; j <= 1; j++)
                                for (int i = -1; i <= 1; i++)
                                  sum = sum * 3 + in[clamp(y + j, 0, h - 1) * w + clamp(x + i, 0, w - 1)];)",
                           {128, 128, 1}),
              random);
  EXPECT_EQ(trial.tiled_results({.tile = {4, 4, 1}, .block = {8, 4, 1}}), trial.plain_results());
  // 6 by 6 inputs and 16 outputs for a tile, and 3 by 3 and one in the frame.
  EXPECT_EQ(occurrences(trial.tiled_text(), "load i32, ptr addrspace(1)"), (36U + 16U) + (9U + 1U));
}

TEST(Tiling, GathersUpdatesOfCountersInsideAndBeyondItsTable) {
  Random random(1);
  for (const char* operation : {"add", "max", "min", "xor"}) {
    RandomKernel source = image_kernel("", {128, 128, 1});
    source.source = fmt::format(R"(
      kernel void test(global int* out, global const int* in, global uint* counters) {{
        int value = in[get_global_id(1) * 128 + get_global_id(0)];
        if (value & 2) atomic_{}(&out[(value >> 8) & 8191], value);
        atomic_inc(&counters[value & 3]);
      }})",
                                operation);
    Trial trial(source, random);
    EXPECT_EQ(trial.tiled_results({.tile = {2, 2, 1}, .block = {6, 5, 1}, .gathers_updates = 1}),
              trial.plain_results());
    EXPECT_GE(occurrences(trial.tiled_text(), "syncscope(\"workgroup\")"), 2U * 4U);
  }
}

TEST(Tiling, RefusesWorkItemsThatMayWaitForEachOther) {
  Random random(1);
  Trial trial(
      image_kernel("while (atomic_xchg(counters, 1)) {} sum = counters[1]++; atomic_xchg(counters, 0);", {64, 1, 1}),
      random);
  EXPECT_THROW(trial.tiled_results({.tile = {2, 1, 1}}), kernels::UnsuitableLayout);
  EXPECT_THROW(trial.tiled_results({.block = {0, 1, 1}}), kernels::UnsuitableLayout);
}

}  // namespace
}  // namespace tandem::tests

// Runs random kernels with their accesses recorded, and holds all that analysis claims against the record.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <random>
#include <set>

#include "daemon/devices/reach.hpp"
#include "kernels/portable/accesses.hpp"
#include "kernels/portable/bitcode.hpp"
#include "kernels/portable/form.hpp"
#include "tests/cpu/cpu_kernel.hpp"
#include "tests/cpu/launches.hpp"
#include "tests/cpu/random_indices.hpp"

namespace tandem::tests {
namespace {

using scheduler::Pattern;
using scheduler::Range;
using scheduler::Stride;
using Bytes = std::vector<int>;

/// Where the kernels' two pointers are said to lead. Nothing is there, since their accesses are only recorded.
constexpr std::array<std::uint64_t, 2> array_addresses{std::uint64_t{1} << 44, std::uint64_t{1} << 45};

struct Record {
  std::uint64_t access;
  std::uint64_t address;
  std::uint64_t bytes;
  kernels::Extent global_id;
};

struct Log {
  std::uint64_t count = 0;
  std::array<Record, 1 << 15> records;
};

/// Replaces each access to global memory with an entry in the log. A load then gives a hash of its address.
kernels::PortableKernel recording(const kernels::PortableKernel& original, Log& log) {
  llvm::LLVMContext context;
  const auto module = kernels::read_bitcode(original.bitcode(), context);
  llvm::IRBuilder<> builder(context);
  llvm::Type* word = builder.getInt64Ty();
  const auto store_at = [&](llvm::Value* address, llvm::Value* value) {
    builder.CreateStore(value, builder.CreateIntToPtr(address, builder.getPtrTy(1)), /*isVolatile=*/true);
  };
  std::uint64_t number = 0;
  std::set<llvm::Instruction*> replaced;
  for (const kernels::MemoryAccess& access : kernels::memory_accesses(*module->getFunction(kernels::entry_name))) {
    if (++number; access.origins.arguments.empty()) {
      continue;
    }
    builder.SetInsertPoint(access.instruction);
    llvm::Value* counter = builder.getInt64(reinterpret_cast<std::uint64_t>(&log.count));
    llvm::Value* count = builder.CreateLoad(word, builder.CreateIntToPtr(counter, builder.getPtrTy(1)), true);
    store_at(counter, builder.CreateAdd(count, builder.getInt64(1)));
    llvm::Value* address = builder.CreatePtrToInt(access.pointer, word);
    std::vector<llvm::Value*> fields{builder.getInt64(number - 1), address,
                                     builder.CreateZExt(kernels::access_length(access), word)};
    for (std::uint32_t dimension = 0; dimension < 3; ++dimension) {
      fields.push_back(builder.CreateCall(&kernels::declare_builtin(*module, kernels::Builtin::global_id),
                                          builder.getInt32(dimension)));
    }
    llvm::Value* place =
        builder.CreateMul(builder.CreateAnd(count, log.records.size() - 1), builder.getInt64(sizeof(Record)));
    auto field_address = reinterpret_cast<std::uint64_t>(log.records.data());
    for (llvm::Value* field : fields) {
      store_at(builder.CreateAdd(place, builder.getInt64(field_address)), field);
      field_address += sizeof(std::uint64_t);
    }
    if (llvm::Type* type = access.instruction->getType(); type->isIntegerTy()) {
      llvm::Value* hash = builder.CreateAShr(builder.CreateMul(address, builder.getInt64(0x9e3779b97f4a7c15)), 59);
      access.instruction->replaceAllUsesWith(builder.CreateTrunc(hash, type));
    }
    replaced.insert(access.instruction);
  }
  std::ranges::for_each(replaced, &llvm::Instruction::eraseFromParent);
  kernels::PortableKernel kernel = original;
  kernel.set_bitcode(kernels::write_bitcode(*module));
  return kernel;
}

/// How often each claim was made, so that a test of no claims fails.
struct Tally {
  int strided = 0;
  int certain = 0;
  int once = 0;
  int overwrites = 0;
  int strays = 0;
  int missed_strays = 0;
};

/// The claims about one pointer in one launch.
class Audit {
 public:
  Audit(const daemon::KernelLaunch& launch, const kernels::PointerArgument& pointer, Range allocation, const Log& log)
      : launch_(launch), pointer_(pointer), allocation_(allocation), patterns_(daemon::patterns(launch)) {
    std::erase_if(patterns_, [&](const Pattern& pattern) { return pattern.pointer != pointer.offset(); });
    const std::uint64_t start = daemon::argument(launch, pointer.offset());
    for (const Record& record : std::span(log.records).first(log.count)) {
      if (record.bytes > 0 && record.address - start + (std::uint64_t{1} << 42) < std::uint64_t{1} << 43) {
        (allocation.contains(bytes_of(record)) ? inside_ : outside_).push_back(record);
      }
    }
  }

  void check(Tally& tally) const {
    for (const Record& record : inside_) {
      ASSERT_EQ(std::ranges::count_if(patterns_, [&](const Pattern& each) { return describes(each, record); }), 1);
    }
    for (const Pattern& pattern : patterns_) {
      SCOPED_TRACE(fmt::format("access {}", pattern.access));
      check_pattern(pattern, tally);
    }
    check_stray(tally);
    for (std::uint32_t dimension = 0; dimension < 3; ++dimension) {
      check_sweeps(dimension);
    }
    daemon::KernelLaunch part = launch_;
    tally.overwrites += check_ranges(part);
    part.box.begin[0] = part.box.end[0] / 3;
    part.box.end[1] -= part.box.end[1] / 2;
    check_ranges(part);
  }

 private:
  using Counters = std::vector<std::uint64_t>;

  static Range bytes_of(const Record& record) { return {record.address, record.address + record.bytes}; }

  static bool describes(const Pattern& pattern, const Record& record) {
    return pattern.access == record.access || std::ranges::count(pattern.twins, record.access) > 0;
  }

  [[nodiscard]] const Pattern& pattern_of(const Record& record) const {
    return *std::ranges::find_if(patterns_, [&](const Pattern& each) { return describes(each, record); });
  }

  [[nodiscard]] std::uint64_t id_counter(const Record& record, std::uint32_t counter) const {
    const std::size_t dimension = counter % 3;
    const std::uint64_t id = record.global_id.at(dimension) - launch_.geometry.global_offset[dimension];
    const std::uint64_t group = launch_.kernel->facts().observes_groups() ? launch_.geometry.group_size[dimension] : 1;
    return counter < Stride::first_local_id ? id / group : id % group;
  }

  /// Calls `visit` with all values of the counters of the strides, and the distance that they go.
  static void enumerate(std::span<const Stride> strides,
                        const std::function<void(const Counters&, std::int64_t)>& visit, const Counters& chosen = {},
                        std::int64_t distance = 0) {
    if (strides.empty()) {
      return visit(chosen, distance);
    }
    Counters more = chosen;
    for (more.push_back(0); more.back() < strides[0].count; ++more.back()) {
      enumerate(strides.subspan(1), visit, more,
                distance + (static_cast<std::int64_t>(more.back()) * strides[0].bytes));
    }
  }

  /// Whether some rounds of the loops lead from the pattern's start to `address`.
  static bool loops_reach(const Pattern& pattern, std::span<const Stride> loops, std::int64_t address) {
    scheduler::Interval span = pattern.start;
    for (const Stride& loop : loops) {
      (loop.bytes < 0 ? span.least : span.greatest) += loop.bytes * static_cast<std::int64_t>(loop.count - 1);
    }
    if (const bool within = span.contains({address, address}); !within || loops.empty()) {
      return within;
    }
    for (std::int64_t round = 0; std::cmp_less(round, loops[0].count); ++round) {
      if (loops_reach(pattern, loops.subspan(1), address - (round * loops[0].bytes))) {
        return true;
      }
    }
    return false;
  }

  void check_pattern(const Pattern& pattern, Tally& tally) const {
    const auto ids =
        std::ranges::count_if(pattern.strides, [](Stride each) { return each.counter < Stride::first_loop; });
    const std::span loops = std::span(pattern.strides).subspan(ids);
    std::multiset<std::pair<Counters, std::uint64_t>> runs;
    std::map<Counters, double> runs_by_ids;
    Bytes touched(allocation_.size());
    for (const Record& record : inside_) {
      if (!describes(pattern, record)) {
        continue;
      }
      ASSERT_TRUE(pattern.hull.contains(bytes_of(record)));
      Counters counters;
      auto address = static_cast<std::int64_t>(record.address);
      for (const Stride& stride : std::span(pattern.strides).first(ids)) {
        ASSERT_LT(counters.emplace_back(id_counter(record, stride.counter)), stride.count);
        address -= static_cast<std::int64_t>(counters.back()) * stride.bytes;
      }
      ASSERT_TRUE(loops_reach(pattern, loops, address));
      ASSERT_TRUE(loops_reach(pattern, loops, address + static_cast<std::int64_t>(record.bytes - pattern.bytes)));
      runs.emplace(counters, record.address);
      ++runs_by_ids[counters];
      mark(touched, record);
    }
    double rounds = 1;
    for (const Stride& loop : loops) {
      rounds *= static_cast<double>(loop.count);
    }
    for (const auto& [counters, count] : runs_by_ids) {
      ASSERT_TRUE(!pattern.unrepeated || count <= rounds);
    }
    if (pattern.certain) {
      ASSERT_TRUE(pattern.start.single());
      enumerate(pattern.strides, [&](const Counters& counters, std::int64_t distance) {
        const std::uint64_t address = pattern.start.least + distance;
        ASSERT_TRUE(!pattern.hull.contains({address, address + pattern.bytes}) ||
                    runs.contains({{counters.begin(), counters.begin() + ids}, address}));
      });
    }
    ASSERT_TRUE(!scheduler::covers_once(pattern) || all_marked(touched, pattern.hull, 1));
    tally.strided += pattern.strides.empty() ? 0 : 1;
    tally.certain += pattern.certain ? 1 : 0;
    tally.once += scheduler::covers_once(pattern) ? 1 : 0;
  }

  void mark(Bytes& bytes, const Record& record) const {
    for (int& count : std::span(bytes).subspan(record.address - allocation_.begin, record.bytes)) {
      ++count;
    }
  }

  [[nodiscard]] bool all_marked(const Bytes& bytes, Range range, int most = INT_MAX) const {
    return std::ranges::all_of(std::span(bytes).subspan(range.begin - allocation_.begin, range.size()),
                               [&](int count) { return count >= 1 && count <= most; });
  }

  void check_stray(Tally& tally) const {
    const auto stray = daemon::Reach(launch_).stray(pointer_, allocation_);
    tally.missed_strays += !stray && !outside_.empty() ? 1 : 0;
    if (stray && std::abs(stray->offset) < std::int64_t{1} << 42) {
      ++tally.strays;
      EXPECT_TRUE(std::ranges::any_of(outside_, [&](const Record& record) {
        return record.global_id == stray->global_id &&
               record.address == daemon::argument(launch_, pointer_.offset()) + stray->offset;
      }));
    }
  }

  void check_sweeps(std::uint32_t dimension) const {
    const std::vector<scheduler::Sweep> sweeps = scheduler::sweeps(patterns_, dimension);
    std::vector<Bytes> written(launch_.box.end[dimension], Bytes(allocation_.size()));
    for (const Record& record : inside_) {
      const std::uint64_t slab = id_counter(record, dimension);
      const Pattern& pattern = pattern_of(record);
      const auto is_swept = [&](bool reads) {
        return std::ranges::any_of(sweeps, [&](const scheduler::Sweep& sweep) {
          return sweep.reads == reads && sweep.of(slab, slab + 1).contains(bytes_of(record));
        });
      };
      ASSERT_TRUE(!pattern.reads || is_swept(true));
      ASSERT_TRUE(!pattern.writes || is_swept(false));
      if (pattern.writes) {
        mark(written[slab], record);
      }
    }
    for (const scheduler::Sweep& sweep : sweeps) {
      for (std::uint64_t slab = 0; sweep.write == scheduler::Write::must && slab < written.size(); ++slab) {
        ASSERT_TRUE(!outside_.empty() || all_marked(written[slab], sweep.of(slab, slab + 1)));
      }
    }
  }

  /// Returns 1 if an overwrite is claimed.
  int check_ranges(const daemon::KernelLaunch& part) const {
    const daemon::Reach::Ranges ranges = daemon::Reach(part).ranges(pointer_, allocation_);
    Bytes written(allocation_.size());
    for (const Record& record : inside_) {
      if (id_counter(record, 0) >= part.box.begin[0] && id_counter(record, 1) < part.box.end[1]) {
        const Pattern& pattern = pattern_of(record);
        EXPECT_TRUE(!pattern.reads || ranges.may_read.contains(bytes_of(record)));
        EXPECT_TRUE(!pattern.writes || ranges.may_write.contains(bytes_of(record)));
        if (pattern.writes) {
          mark(written, record);
        }
      }
    }
    EXPECT_TRUE(!outside_.empty() || all_marked(written, ranges.must_write));
    return ranges.must_write.empty() ? 0 : 1;
  }

  const daemon::KernelLaunch& launch_;
  const kernels::PointerArgument& pointer_;
  Range allocation_;
  std::vector<Pattern> patterns_;
  std::vector<Record> inside_;
  std::vector<Record> outside_;
};

void audit_kernel(std::uint64_t seed, Log& log, Tally& tally) {
  constexpr int launches = 12;
  const std::string source = random_indexing_kernel(seed);
  SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, source));
  std::mt19937_64 engine(seed);
  const auto up_to = [&](std::uint64_t most) { return 1 + (engine() % most); };
  const auto kernel = std::make_shared<kernels::PortableKernel>(portable_kernel(source));
  kernels::Geometry geometry{.group_size = {up_to(4), up_to(2), 1}, .dimensions = 3};
  kernels::Target oracle;
  oracle.set_unvectorised(true);
  kernels::Specialisation promises;
  if (kernel->facts().observes_groups()) {
    promises.mutable_group_size()->Add(geometry.group_size.begin(), geometry.group_size.end());
  }
  const CpuKernel code(recording(*kernel, log), oracle, promises);

  for (int round = 0; round < launches && !testing::Test::HasFailure(); ++round) {
    geometry.global_size = {geometry.group_size[0] * up_to(6), geometry.group_size[1] * up_to(round % 2 == 0 ? 1 : 4),
                            up_to(round % 6 == 5 ? 2 : 1)};
    geometry.global_offset = {round % 4 == 3 ? up_to(5) : 0, 0, 0};
    const std::uint64_t n = round % 3 == 0 ? geometry.global_size[0] : up_to(14) - 2;
    const std::vector<std::uint64_t> arguments{array_addresses[0], array_addresses[1], n, up_to(6) - 1};
    daemon::KernelLaunch launch = whole_launch(kernel, geometry, arguments);
    for (const std::uint64_t address : array_addresses) {
      const std::uint64_t before = round % 4 == 1 ? 0 : 1024;
      launch.mappings.push_back({address - before, before + (round % 4 == 1 ? 4 * up_to(40) : 4096), 0});
    }
    SCOPED_TRACE(fmt::format("range {} from {}, groups {}, n {}, m {}", fmt::join(geometry.global_size, "x"),
                             geometry.global_offset[0], fmt::join(geometry.group_size, "x"), static_cast<int>(n),
                             arguments[3]));
    log.count = 0;
    code.run(geometry, arguments);
    for (const kernels::PointerArgument& pointer : kernel->facts().pointers()) {
      if (const daemon::Mapping& mapping = launch.mappings.at(pointer.offset() / 8); log.count <= log.records.size()) {
        Audit(launch, pointer, {mapping.address, mapping.address + mapping.bytes}, log).check(tally);
      }
    }
  }
}

TEST(RandomPatterns, ClaimOnlyWhatTheKernelsDo) {
  const auto log = std::make_unique<Log>();
  // With --gtest_repeat, each repetition goes on to new kernels.
  static std::uint64_t seed = 0;
  Tally tally;
  for (int kernel = 0; kernel < 60 && !HasFailure(); ++kernel) {
    audit_kernel(++seed, *log, tally);
  }
  fmt::print("{} strided, {} certain, {} once, {} overwrites, {} strays found and {} missed\n", tally.strided,
             tally.certain, tally.once, tally.overwrites, tally.strays, tally.missed_strays);
  EXPECT_GT(std::min({tally.strided, tally.certain, tally.once, tally.overwrites, tally.strays}), 30);
}

}  // namespace
}  // namespace tandem::tests

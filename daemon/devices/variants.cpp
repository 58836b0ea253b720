#include "daemon/devices/variants.hpp"

#include <algorithm>
#include <bit>
#include <exception>

#include "daemon/devices/reach.hpp"

namespace tandem::daemon {
namespace {

/// How long a kernel runs between looks at what could be made constant.
constexpr std::uint64_t hot_nanoseconds = 20'000'000;
/// On the CPU it must also run this many times as long as compiling it takes, since the two share the cores.
constexpr std::uint64_t runs_per_compilation = 2;
/// A value that has changed before counts as constant again after this many launches without a change.
constexpr std::uint64_t steady_launches = 4;
constexpr std::size_t max_hot_variants = 8;
constexpr std::size_t max_variants = 64;
constexpr std::size_t max_integers = 60;
constexpr double guessed_nanoseconds_per_instruction = 0.02;

/// What can be built into code: the three global sizes, and then the kernel's integers.
constexpr std::size_t size_values = 3;
using Values = std::vector<std::uint64_t>;
constexpr std::uint64_t size_bits = (1U << size_values) - 1;

bool has_small_ids(const kernels::Geometry& geometry) {
  return geometry.global_offset == kernels::Extent{} && std::ranges::max(geometry.global_size) < std::uint64_t{1} << 31;
}

/// Pointers into one allocation are distinct too, if the launch is proven to keep their bytes apart.
bool has_distinct_pointers(const KernelLaunch& launch) {
  const auto& pointers = launch.kernel->facts().pointers();
  std::optional<Reach> reach;
  for (const kernels::PointerArgument& written : pointers) {
    const std::uint64_t address = argument(launch, written.offset());
    if (!written.writes() || address == 0) {
      continue;
    }
    const Mapping* mapping = mapping_at(launch, address);
    if (mapping == nullptr) {
      return false;
    }
    for (const kernels::PointerArgument& other : pointers) {
      if (&other == &written || argument(launch, other.offset()) - mapping->address > mapping->bytes) {
        continue;
      }
      if (!reach) {
        reach.emplace(launch);
      }
      if (reach->through(written, mapping->range()).overlaps(reach->through(other, mapping->range()))) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

double work_items(const KernelLaunch& launch) {
  const bool in_groups = launch.kernel->facts().observes_groups();
  double items = 1;
  for (std::size_t dimension = 0; dimension < 3; ++dimension) {
    items *= static_cast<double>((launch.box.end[dimension] - launch.box.begin[dimension]) *
                                 (in_groups ? launch.geometry.group_size[dimension] : 1));
  }
  return items;
}

// Concurrent records may lose one another's rates, which costs only accuracy.
void RunTimes::record(double work_items, std::uint64_t nanoseconds) {
  total_.fetch_add(nanoseconds, std::memory_order_relaxed);
  const double per_item = static_cast<double>(nanoseconds) / work_items;
  const double before = latest_per_item_.load(std::memory_order_relaxed);
  latest_per_item_.store(per_item, std::memory_order_relaxed);
  predicted_per_item_.store(before < 0 ? per_item : std::min(before, per_item), std::memory_order_relaxed);
}

std::optional<double> RunTimes::predict(double work_items) const {
  const double per_item = predicted_per_item_.load(std::memory_order_relaxed);
  return per_item < 0 ? std::nullopt : std::optional(per_item * work_items);
}

void Variant::when_ready(std::function<void()> then) {
  {
    const std::lock_guard lock(mutex_);
    if (!ready()) {
      waiting_.push_back(std::move(then));
      return;
    }
  }
  then();
}

void Variant::report_to(const KernelLaunch& launch) {
  if (launch.report && !reported_.test_and_set()) {
    launch.report(built_in_, report_);
  }
}

void Variant::settle(std::unique_ptr<LoadedCode> code, std::string failure, std::string report) {
  std::vector<std::function<void()>> waiting;
  {
    const std::lock_guard lock(mutex_);
    code_ = std::move(code);
    failure_ = std::move(failure);
    report_ = std::move(report);
    ready_.store(true, std::memory_order_release);
    waiting.swap(waiting_);
  }
  for (const auto& then : waiting) {
    then();
  }
}

/// A Specialisation in a form that is quick to compare.
struct Variants::Promises {
  /// Zeros if the kernel does not observe groups.
  kernels::Extent group_size{};
  bool small_ids = false;
  bool distinct_pointers = false;
  /// Nothing reads the outputs again from the cache, so stores may bypass it.
  bool outputs_leave_cache = false;
  /// A bit for each of `values` that is built in.
  std::uint64_t constant = 0;
  Values values = {};

  [[nodiscard]] int strength() const {
    return std::popcount(constant) + int{small_ids} + int{distinct_pointers} + int{outputs_leave_cache};
  }

  /// Stores bypass the cache only if the global size shows that there are enough of them.
  void drop_idle_promises() { outputs_leave_cache &= (constant & size_bits) != 0; }

  [[nodiscard]] bool kept_by(const Promises& launch, const Values& launch_values) const {
    for (std::uint64_t rest = constant; rest != 0; rest &= rest - 1) {
      if (values[std::countr_zero(rest)] != launch_values[std::countr_zero(rest)]) {
        return false;
      }
    }
    return group_size == launch.group_size && (launch.small_ids || !small_ids) &&
           (launch.distinct_pointers || !distinct_pointers) && (launch.outputs_leave_cache || !outputs_leave_cache);
  }

  void write(const kernels::KernelFacts& facts, kernels::Specialisation& out) const {
    if (facts.observes_groups()) {
      out.mutable_group_size()->Add(group_size.begin(), group_size.end());
    }
    out.set_small_ids(small_ids);
    out.set_distinct_pointers(distinct_pointers);
    for (std::uint64_t rest = constant; rest != 0; rest &= rest - 1) {
      const std::size_t index = std::countr_zero(rest);
      if (index < size_values) {
        out.add_global_size(values[index]);
      } else {
        kernels::ConstantArgument& integer = *out.add_constants();
        *integer.mutable_place() = facts.integers(static_cast<int>(index - size_values));
        integer.set_value(values[index]);
      }
    }
  }
};

/// One kernel's variants, and how its launches have varied.
struct Variants::History {
  struct Entry {
    Promises promises;
    std::shared_ptr<Variant> variant;
    bool background;
    std::uint64_t last_launch;
  };
  /// When a value last changed, by launch and by the kernel's total run time. Zeros if it never has.
  struct Change {
    std::uint64_t launch = 0;
    std::uint64_t run_time = 0;
  };

  std::weak_ptr<const kernels::PortableKernel> kernel;
  std::shared_ptr<RunTimes> times = std::make_shared<RunTimes>();
  std::vector<Entry> entries;
  std::size_t hot_variants = 0;
  std::uint64_t launches = 0;
  /// The kernel's total run time then.
  std::uint64_t last_look = 0;
  /// Of the latest launch.
  Values values;
  std::vector<Change> changes;

  void note(const KernelLaunch& launch) {
    const auto& integers = launch.kernel->facts().integers();
    values.resize(size_values + std::min<std::size_t>(integers.size(), max_integers));
    changes.resize(values.size());
    ++launches;
    for (std::size_t index = 0; index < values.size(); ++index) {
      const int integer = static_cast<int>(index - size_values);
      const std::uint64_t value = index < size_values
                                      ? launch.geometry.global_size[index]
                                      : argument(launch, integers[integer].offset(), integers[integer].bytes());
      if (std::exchange(values[index], value) != value && launches > 1) {
        changes[index] = {launches, times->total()};
      }
    }
  }

  [[nodiscard]] std::uint64_t steady_values() const {
    std::uint64_t steady = 0;
    for (std::size_t index = 0; index < values.size(); ++index) {
      const Change& change = changes[index];
      if (change.launch == 0 ||
          (launches - change.launch >= steady_launches && times->total() - change.run_time >= hot_nanoseconds)) {
        steady |= std::uint64_t{1} << index;
      }
    }
    return (steady & size_bits) == size_bits ? steady : steady & ~size_bits;
  }
};

/// Outlives the Variants for as long as compilations are under way.
struct Variants::SharedLoader {
  std::mutex mutex;
  Loader load;

  std::unique_ptr<LoadedCode> operator()(const kernels::CompileResponse& response) {
    if (!response.has_code()) {
      throw std::runtime_error(response.failure());
    }
    const std::lock_guard lock(mutex);
    if (!load) {
      throw std::runtime_error("the device has been closed");
    }
    return load(response.code());
  }
};

Variants::Variants(Compiler& compiler, kernels::Target target, Loader loader)
    : compiler_(compiler), target_(std::move(target)), loader_(std::make_shared<SharedLoader>()) {
  loader_->load = std::move(loader);
}

Variants::~Variants() {
  const std::lock_guard lock(loader_->mutex);
  loader_->load = nullptr;
}

Variants::History& Variants::history_of(const KernelLaunch& launch) {
  if (const auto found = histories_.find(launch.kernel.get());
      found != histories_.end() && !found->second->kernel.expired()) {
    return *found->second;
  }
  if (histories_.size() >= sweep_at_) {
    std::erase_if(histories_, [](const auto& entry) { return entry.second->kernel.expired(); });
    sweep_at_ = 2 * histories_.size() + 1;
  }
  auto& history = histories_[launch.kernel.get()];
  history = std::make_unique<History>();
  history->kernel = launch.kernel;
  return *history;
}

std::shared_ptr<Variant> Variants::choose(const KernelLaunch& launch) {
  History& history = history_of(launch);
  history.note(launch);
  const Promises basic{
      .group_size = launch.kernel->facts().observes_groups() ? launch.geometry.group_size : kernels::Extent{},
      .small_ids = has_small_ids(launch.geometry),
      .distinct_pointers = has_distinct_pointers(launch),
      .outputs_leave_cache = !launch.outputs_reused};

  History::Entry* best = nullptr;
  const auto rank = [](const History::Entry& entry) {
    return std::pair(entry.variant->ready() && entry.variant->code() != nullptr, entry.promises.strength());
  };
  for (History::Entry& entry : history.entries) {
    const bool usable = !entry.background || rank(entry).first;
    if (usable && entry.promises.kept_by(basic, history.values) && (best == nullptr || rank(entry) > rank(*best))) {
      best = &entry;
    }
  }
  if (best != nullptr) {
    best->last_launch = history.launches;
  }
  auto variant = best != nullptr ? best->variant : compile(history, launch, basic, false);
  specialise_if_hot(history, launch, basic);
  return variant;
}

bool Variants::prepare(const KernelLaunch& launch) {
  const std::shared_ptr<Variant> variant = choose(launch);
  return variant->ready() && variant->code() != nullptr;
}

void Variants::specialise_if_hot(History& history, const KernelLaunch& launch, const Promises& basic) {
  const double items = work_items(launch);
  const double guess =
      items * static_cast<double>(launch.kernel->facts().instructions()) * guessed_nanoseconds_per_instruction;
  const double run_time = static_cast<double>(history.times->total()) + history.times->predict(items).value_or(guess);
  const std::uint64_t next_look =
      history.last_look + std::max(hot_nanoseconds, runs_per_compilation * history.times->compiling());
  if (run_time < static_cast<double>(next_look) || history.hot_variants == max_hot_variants) {
    return;
  }
  history.last_look = history.times->total();

  Promises wanted = basic;
  wanted.constant = history.steady_values();
  wanted.drop_idle_promises();
  const bool exists = std::ranges::any_of(history.entries, [&](const History::Entry& entry) {
    return entry.promises.strength() >= wanted.strength() && entry.promises.kept_by(basic, history.values);
  });
  if (!exists) {
    wanted.values = history.values;
    ++history.hot_variants;
    compile(history, launch, std::move(wanted), true);
  }
}

std::shared_ptr<Variant> Variants::compile(History& history, const KernelLaunch& launch, Promises promises,
                                           bool background) {
  kernels::CompileRequest request;
  request.set_background(background);
  kernels::CodeRequest& code = *request.mutable_generate();
  code.set_kernel_bitcode(launch.kernel->bitcode());
  *code.mutable_target() = target_;
  promises.drop_idle_promises();
  if (!promises.outputs_leave_cache) {
    code.mutable_target()->clear_cache_bytes();
  }
  promises.write(launch.kernel->facts(), *code.mutable_specialisation());

  if (history.entries.size() == max_variants) {
    history.entries.erase(std::ranges::min_element(history.entries, {}, &History::Entry::last_launch));
  }
  auto variant = std::make_shared<Variant>(history.times, code.specialisation());
  history.entries.push_back({std::move(promises), variant, background, history.launches});

  compiler_.request(std::move(request),
                    [variant, loader = loader_,
                     on_cpu = target_.kind() == kernels::TARGET_KIND_X86_64](const kernels::CompileResponse& response) {
                      variant->times().record_compiling(on_cpu && !response.from_cache() ? response.nanoseconds() : 0);
                      std::unique_ptr<LoadedCode> loaded;
                      std::string failure;
                      try {
                        loaded = (*loader)(response);
                      } catch (const std::exception& error) {
                        failure = error.what();
                      }
                      variant->settle(std::move(loaded), std::move(failure), response.code().report());
                    });
  return variant;
}

}  // namespace tandem::daemon

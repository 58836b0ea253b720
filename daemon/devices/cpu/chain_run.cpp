#include "daemon/devices/cpu/chain_run.hpp"

#include <fmt/core.h>

#include <numeric>

#include "daemon/devices/cpu/chain_task.hpp"

namespace tandem::daemon {
namespace {

using scheduler::Segment;

constexpr std::uint64_t tile_bytes = std::uint64_t{64} << 10;
/// A worker's share of the last level counts as at least a core's own cache, and only half of it is planned for.
constexpr std::uint64_t least_cache_bytes = std::uint64_t{512} << 10;

std::string describe(const Segment& segment, std::size_t stage) {
  if (segment.stages.size() == 1) {
    return "not tiled: it and its neighbours in the chain do not move through their data side by side, or have too "
           "few rows";
  }
  const Segment::Tiles& tiles = segment.stages[stage];
  return fmt::format("runs in {} tiles {} high, as stage {} of {}{}{}", segment.tiles, tiles.height, stage + 1,
                     segment.stages.size(), tiles.overlap > 0 ? fmt::format(", repeating {}", tiles.overlap) : "",
                     stage == 0 && !segment.scratch.empty()
                         ? fmt::format("; {} temporaries stay in the cache", segment.scratch.size())
                         : "");
}

class ChainRun : public std::enable_shared_from_this<ChainRun> {
 public:
  ChainRun(Pool& pool, Completion done) : pool_(pool), done_(std::move(done)) {}

  void start(Chain chain, Variants& variants, std::uint64_t cache_bytes) {
    std::vector<scheduler::Stage> stages;
    std::ranges::transform(chain.launches, std::back_inserter(stages), stage_of);
    segments_ = plan_chain(stages, chain.temporaries,
                           {pool_.size(), std::max(cache_bytes / pool_.size() / 2, least_cache_bytes), tile_bytes});
    launches_.reserve(chain.launches.size());
    for (const Segment& segment : segments_) {
      for (std::size_t stage = 0; stage < segment.stages.size(); ++stage) {
        KernelLaunch& launch = chain.launches[segment.first_stage + stage];
        launch.outputs_reused = segment.stages[stage].outputs_reused;
        std::shared_ptr<Variant> variant = variants.choose(launch);
        launches_.push_back({std::move(launch), std::move(variant)});
        if (chain.explained) {
          outcome_.remarks.push_back(describe(segment, stage));
        }
      }
    }
    await_code(0);
  }

 private:
  void await_code(std::size_t first) {
    for (std::size_t index = first; index < launches_.size(); ++index) {
      Variant& variant = *launches_[index].variant;
      if (!variant.ready()) {
        return variant.when_ready([self = shared_from_this(), index] { self->await_code(index); });
      }
      if (variant.code() == nullptr) {
        return done_({v1::ERROR_CODE_BUILD, variant.failure()});
      }
    }
    for (const CompiledLaunch& compiled : launches_) {
      compiled.variant->report_to(compiled.launch);
    }
    run_segment(0);
  }

  void run_segment(std::size_t index) {
    if (index == segments_.size()) {
      return done_(std::move(outcome_));
    }
    const Segment& segment = segments_[index];
    Completion ran = [self = shared_from_this(), index](const Outcome& part) {
      self->add(part);
      self->run_segment(index + 1);
    };
    const auto launches = std::span(launches_).subspan(segment.first_stage, segment.stages.size());
    pool_.submit(launches.size() == 1 ? make_kernel_task(std::move(launches.front()), pool_.size(), std::move(ran))
                                      : make_segment_task(segment, launches, std::move(ran)));
  }

  void add(const Outcome& part) {
    outcome_.started = outcome_.started == 0 ? part.started : outcome_.started;
    outcome_.ended = part.ended;
    const auto time = static_cast<double>(part.ended - part.started);
    const double busy = std::reduce(part.shares.begin(), part.shares.end(), 1.0);
    for (const double share : part.shares) {
      outcome_.shares.push_back(time * share / busy);
    }
    if (part.shares.empty()) {
      outcome_.shares.push_back(time);
    }
  }

  Pool& pool_;
  Completion done_;
  std::vector<Segment> segments_;
  std::vector<CompiledLaunch> launches_;
  Outcome outcome_;
};

}  // namespace

void run_chain(Chain chain, Variants& variants, Pool& pool, std::uint64_t cache_bytes, Completion done) {
  std::make_shared<ChainRun>(pool, std::move(done))->start(std::move(chain), variants, cache_bytes);
}

}  // namespace tandem::daemon

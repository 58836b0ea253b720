#include "scheduler/balancing/coordinator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "scheduler/queue.hpp"

namespace tandem::scheduler {
namespace {

/// Briefer tasks go straight to their device, in the order that they come.
constexpr double least_ranked_time = 100e3;
constexpr std::uint64_t bytes_in_an_evicted_tile = 8 << 20;
constexpr std::uint64_t most_evicted_tiles = 16;

/// Whether the task has only one device to go to.
bool is_bound(const Task& task) { return task.device && (task.speeds != nullptr || *task.device == cpu_device); }

void learn_from_stages(const Task& task, std::span<const TaskStage> stages) {
  double weight = 0;
  double unsplit = 0;
  double bytes = 0;
  double common = 0;
  double heaviest = 0;
  for (const TaskStage& stage : stages) {
    weight += stage.weight;
    if (const std::string_view reason = obstacle(stage); !reason.empty()) {
      unsplit += stage.weight;
      task.speeds->obstacle = stage.weight > heaviest ? reason : task.speeds->obstacle;
      heaviest = std::max(heaviest, stage.weight);
    }
    for (const Sweep& sweep : stage.sweeps) {
      bytes += static_cast<double>(sweep.of(0, stage.slabs).size());
      common += static_cast<double>(sweep.of(0, 1).size());
    }
  }
  task.speeds->unsplit_work = unsplit / weight;
  task.speeds->common_data = common / std::max(bytes, 1.0);
}

std::size_t last_stage_to_write(Range range, std::span<const TaskStage> stages) {
  const auto writes_it = [&](const Sweep& sweep) { return sweep.writes() && sweep.hull.overlaps(range); };
  std::size_t last = stages.size() - 1;
  while (last > 0 && std::ranges::none_of(stages[last].sweeps, writes_it)) {
    --last;
  }
  return last;
}

}  // namespace

Coordinator::Coordinator(Machine& machine, const std::vector<DeviceModel>& devices, bool eager)
    : machine_(machine),
      forecast_(devices),
      coherence_(devices.size()),
      logistics_(machine, forecast_, coherence_),
      placer_(forecast_, coherence_, eager),
      lineups_(devices.size()),
      prospects_(devices.size()) {}

void Coordinator::start(const Task& task) {
  Run& run = runs_.emplace(task.node, Run{task}).first->second;
  if (task.speeds == nullptr) {
    return place(run);
  }
  ++kernels_;
  to_place_.push_back(&run);
}

// A tile is dealt only when all else is settled, so that the dealer knows which of the earlier ones run already.
bool Coordinator::advance() {
  if (const auto news = logistics_.next_news()) {
    hear(*news);
  } else if (logistics_.advance() || place_ready_kernels()) {
    return true;
  } else if (const auto divided = take_first(to_deal_)) {
    if (const auto found = runs_.find(*divided); found != runs_.end() && found->second.division) {
      deal(found->second);
    }
  } else {
    return false;
  }
  return true;
}

void Coordinator::moved(const Move& move, bool succeeded, double started, double ended) {
  faulty_ |= succeeded ? 0 : bit_of(move.device);
  logistics_.moved(move, succeeded, started, ended);
}

void Coordinator::release(const Allocation& allocation) {
  logistics_.release(allocation);
  placer_.forget(allocation);
}

// ---------------------------------------------------------------------------------------------------------- Placing

/// Those that become ready together are placed together, the most urgent first.
bool Coordinator::place_ready_kernels() {
  if (to_place_.empty() || machine_.more_to_start()) {
    return false;
  }
  for (Run* run : to_place_) {
    const Task& task = run->task;
    const bool competes = task.speeds != nullptr && kernels_ > 1 &&
                          task.speeds->time_per_item(cpu_device, false) * task.work_items >= least_ranked_time;
    run->urgency = competes ? machine_.urgency(task.node) : INFINITY;
  }
  std::ranges::sort(to_place_, std::less(), &Run::rank);
  double greatest = 0;
  for (const Lineup& lineup : lineups_) {
    greatest = std::max(greatest, lineup.greatest_urgency());
  }
  const std::size_t count = to_place_.size();
  for (std::size_t index = 0; index < count; ++index) {
    Run& run = *to_place_[index];
    const bool ranked = std::isfinite(run.urgency) && run.urgency > 0;
    greatest = std::max(greatest, ranked ? run.urgency : 0);
    place(run, {kernels_ - std::min<std::size_t>(kernels_, 1), ranked ? run.urgency / greatest : 1});
  }
  to_place_.erase(to_place_.begin(), to_place_.begin() + static_cast<std::ptrdiff_t>(count));
  return true;
}

void Coordinator::place(Run& run, Crowd crowd) {
  const Task& task = run.task;
  const double now = machine_.now();
  if (survey(run, now) == 0) {
    fail(run, *task.device, Trouble::no_device);
    return end(run);
  }
  run.choice = task.speeds != nullptr ? placer_.choose(task, traffic(task), prospects_, crowd)
                                      : placer_.follow_data(task, prospects_);
  for (const Share& share : run.choice.shares) {
    forecast_.enqueue(share.device, share.time, now);
  }
  const bool ready = open(devices_of(run.choice.shares));
  open(run.choice.to_warm);
  visit_devices(run.choice.to_warm & open_ & ~task.compiled,
                [&](DeviceId device) { machine_.warm(task.node, device); });
  if (ready) {
    begin(run);
  } else {
    awaiting_devices_.push_back(task.node);
  }
}

/// Fills in the prospects, and returns the usable devices.
DeviceSet Coordinator::survey(const Run& run, double now) {
  const Task& task = run.task;
  std::optional<std::uint64_t> bytes;
  const DeviceSet avoided = task.excluded | faulty_ | (task.speeds != nullptr ? task.speeds->refused_by : 0);
  DeviceSet usable = 0;
  for (std::uint32_t index = 0; index < prospects_.size(); ++index) {
    const DeviceId device{index};
    const Permit& permit = logistics_.permit(device);
    Prospect& prospect = prospects_[index];
    prospect = {.usable = logistics_.in_service(device) && task.device.value_or(device) == device,
                .open = contains(open_, device),
                .room = logistics_.room(device),
                .wait = forecast_.backlog(device, now) + (permit.held ? 0 : permit.wait),
                .overtaken = lineups_[index].overtaken_by(run.urgency),
                .longest_launch = permit.longest_launch};
    if (!is_bound(task) && device == cpu_device) {
      prospect.usable = true;
    } else if (!is_bound(task) && prospect.usable) {
      // Copies and fills are not worth streaming.
      if (!task.divisible || task.speeds == nullptr) {
        bytes = bytes ? bytes : total_size(pages_used(task, task.footprint));
      }
      prospect.usable = !contains(avoided, device) && bytes.value_or(0) <= prospect.room;
    }
    usable |= prospect.usable ? bit_of(device) : 0;
  }
  return usable;
}

Traffic Coordinator::traffic(const Task& task) const {
  Traffic traffic{.fresh = static_cast<double>(habits_.fresh_bytes(task)),
                  .awaited = static_cast<double>(total_size(habits_.awaited_results(task)))};
  struct Access {
    bool read = false;
    bool written = false;
    bool in_place = false;
    bool operator==(const Access&) const = default;
  };
  const auto count = [&](Range range, Access access) {
    const auto bytes = static_cast<double>(range.size());
    (access.in_place ? traffic.in_place : traffic.all) += bytes;
    traffic.read += access.read && !access.in_place ? bytes : 0;
    traffic.written += access.written && !access.in_place ? bytes : 0;
  };
  if (task.footprint.size() == task.allocations.size() && task.temporaries.empty()) {
    for (const Use& use : task.footprint) {
      count(use.range, {use.needs_content(), use.writes(), use.in_place});
    }
    return traffic;
  }
  IntervalMap<Access> accesses;
  for (const Use& use : task.footprint) {
    accesses.update(use.range, [&](Access& access) {
      access = {access.read || use.needs_content(), access.written || use.writes(), use.in_place};
    });
  }
  for (const Range temporary : task.temporaries) {
    accesses.assign(temporary, {});
  }
  accesses.visit({0, UINT64_MAX}, count);
  return traffic;
}

/// True if they are all open already.
bool Coordinator::open(DeviceSet devices) {
  visit_devices(devices & ~open_ & ~opening_, [&](DeviceId device) { machine_.open(device); });
  opening_ |= devices;
  return (devices & ~open_) == 0;
}

void Coordinator::opened(DeviceId device, bool succeeded) {
  if (succeeded) {
    open_ |= bit_of(device);
  } else {
    logistics_.lose(device);
  }
  for (const NodeId node : std::exchange(awaiting_devices_, {})) {
    withdraw(runs_.at(node));
    to_place_.push_back(&runs_.at(node));
  }
}

void Coordinator::withdraw(Run& run) {
  const double now = machine_.now();
  for (const Share& share : std::exchange(run.choice, {}).shares) {
    forecast_.dequeue(share.device, share.time, now);
  }
}

// ---------------------------------------------------------------------------------------------------------- Dividing

void Coordinator::begin(Run& run) {
  const std::span<const Share> shares = run.choice.shares;
  Task& task = run.task;
  run.device = std::ranges::max(shares, {}, &Share::fraction).device;
  machine_.settle(task, devices_of(shares));

  const auto too_large = [&] {
    return run.device != cpu_device && total_size(pages_used(task, task.footprint)) > logistics_.room(run.device);
  };
  std::vector<Range> to_write_back = results_to_evict(run);
  if (const std::uint64_t tiles = total_size(to_write_back) / bytes_in_an_evicted_tile; tiles > 1) {
    run.choice.shares.front().tiles = std::max(shares.front().tiles, std::min(tiles, most_evicted_tiles));
  }
  if (task.divisible && (shares.size() > 1 || shares.front().tiles > 1 || too_large())) {
    begin_in_tiles(run, std::move(to_write_back));
  } else {
    bring(run, std::nullopt);
  }
  if (run.choice.shares.empty()) {
    return;
  }
  if (!run.choice.remark.empty()) {
    machine_.note(task.node, Fate::not_split, shares, run.choice.remark);
  }
  // A copy from or to shared USM crosses the link like the client's own.
  const bool for_host = task.device ? *task.device == cpu_device
                                    : task.speeds == nullptr && std::ranges::any_of(task.footprint, &Use::in_place);
  for_host ? habits_.note_host_task(task) : habits_.note_kernel(task);
  if (task.speeds != nullptr) {
    placer_.note_shares(task, shares);
    task.speeds->last_devices = devices_of(shares);
  }
}

/// A mirror that displaces another is likely to be the next to go. If its results go back while later tiles arrive,
/// both directions of the link stay busy, and that eviction need not wait.
std::vector<Range> Coordinator::results_to_evict(const Run& run) const {
  const Task& task = run.task;
  std::vector<Range> results;
  if (run.device == cpu_device || run.choice.shares.size() > 1 || task.speeds == nullptr) {
    return results;
  }
  const Residency& residency = logistics_.residency(run.device);
  std::uint64_t arriving = 0;
  for (const Use& use : task.footprint) {
    const Range allocation = task.allocation_at(use.range.begin).range;
    if (!use.in_place && residency.mirrored(allocation.begin).empty()) {
      arriving += use.range.size();
      if (use.writes() && std::ranges::count(task.temporaries, allocation) == 0) {
        results.push_back(use.range);
      }
    }
  }
  return residency.used() + arriving > logistics_.room(run.device) ? results : std::vector<Range>();
}

/// Withdraws the task, to be placed again, if what it turns out to do rules its shares out.
void Coordinator::begin_in_tiles(Run& run, std::vector<Range> to_write_back) {
  Task& task = run.task;
  const std::span<const Share> shares = run.choice.shares;
  std::vector<TaskStage> stages = machine_.stages(task.node);
  confine(stages, task);
  if (task.speeds != nullptr) {
    const bool was_known = task.speeds->mostly_unsplit();
    learn_from_stages(task, stages);
    if (shares.size() > 1 && task.speeds->mostly_unsplit() && !was_known) {
      withdraw(run);
      return to_place_.push_back(&run);
    }
  }

  Plan plan = plan_tiles(task, stages, run.choice.shares, logistics_);
  // A chain that fails before it has begun can still be run one launch at a time.
  const auto cannot_fit = [&](const Tile& tile) {
    return tile.device != cpu_device && total_size(pages_used(task, tile.footprint)) > most_room(tile.device);
  };
  if (is_bound(task) && std::ranges::any_of(plan.tiles, cannot_fit)) {
    fail(run, run.device, Trouble::no_room);
    plan = {};
  }
  std::vector<std::pair<Range, std::size_t>> awaited;
  if (plan.streamed || to_write_back.empty()) {
    to_write_back = habits_.awaited_results(task);
  }
  awaited.reserve(to_write_back.size());
  for (const Range range : to_write_back) {
    awaited.emplace_back(range, last_stage_to_write(range, stages));
  }
  const bool several_devices =
      std::ranges::any_of(plan.tiles, [&](const Tile& tile) { return tile.device != plan.tiles.front().device; });
  if (plan.streamed) {
    machine_.note(task.node, Fate::streamed, shares, {});
  }
  if (several_devices || (!plan.streamed && plan.tiles.size() > stages.size())) {
    machine_.note(task.node, several_devices ? Fate::split : Fate::tiled, shares, {});
  }

  forget_overwritten(task);
  run.began = machine_.now();
  run.division = std::make_unique<Division>(
      Division{Dealer(std::move(plan.tiles), shares, run.began), std::move(plan.kept), std::move(awaited)});
  to_deal_.push_back(task.node);
}

/// An accessor may give up content that analysis cannot prove the tiles to overwrite.
void Coordinator::forget_overwritten(const Task& task) {
  IntervalMap<bool> dead;
  for (const Use& use : task.footprint) {
    dead.assign(use.write == Write::must && !use.in_place ? use.range : Range{}, true);
  }
  for (const Use& use : task.footprint) {
    dead.assign(use.reads ? use.range : Range{}, false);
  }
  dead.visit({0, UINT64_MAX}, [&](Range range, bool) { coherence_.forget(range); });
}

void Coordinator::deal(Run& run) {
  const auto fetch_time = [&](const Tile& tile, DeviceId device) {
    return forecast_.fetch_time(device, coherence_.missing(tile.footprint, memory_of(device)), true);
  };
  if (const auto tile =
          run.trouble == Trouble::none ? run.division->dealer.next(machine_.now(), fetch_time) : std::nullopt) {
    bring(run, tile);
    to_deal_.push_back(run.task.node);
  } else if (run.parts == 0) {
    end(run);
  }
}

// ----------------------------------------------------------------------------------------------------------- Running

void Coordinator::bring(Run& run, std::optional<std::size_t> tile_index) {
  const Task& task = run.task;
  const Tile* tile = tile_index ? &run.division->dealer.tile(*tile_index) : nullptr;
  const DeviceId device = tile != nullptr ? tile->device : run.device;
  Logistics::Cargo cargo{.node = task.node,
                         .device = device,
                         .footprint = tile != nullptr ? Footprint(tile->footprint) : task.footprint,
                         .temporaries = tile != nullptr ? std::span(tile->temporaries) : task.temporaries,
                         .is_kernel = task.speeds != nullptr,
                         .insists = is_bound(task) && (tile != nullptr || !task.divisible)};
  if (device != cpu_device) {
    const Share& share = *std::ranges::find(run.choice.shares, device, &Share::device);
    cargo.time = tile != nullptr ? share.time * tile->work / share.fraction : share.time;
    cargo.needs = tile != nullptr ? needs_of_tile(task, *tile, run.division->kept[number(device)])
                                  : needs_of_whole(task, logistics_.room(device));
  }
  run.lined_up = tile == nullptr && !task.on_sub_device && run.choice.shares.front().time >= least_ranked_time &&
                 task.work_items >= static_cast<double>(task.launches) * forecast_.model(device).work_items_at_once;
  if (run.lined_up) {
    lineups_[number(device)].add(run.rank(), run.choice.shares.front().time);
  }
  ++run.parts;
  pieces_.emplace(logistics_.bring(std::move(cargo)), Piece{&run, device, tile_index});
}

void Coordinator::hear(const Logistics::News& news) {
  using Kind = Logistics::News::Kind;
  const Piece piece = pieces_.at(news.part);
  Run& run = *piece.run;
  if (piece.tile) {
    to_deal_.push_back(run.task.node);
  }
  if (news.kind == Kind::ready && run.lined_up) {
    lineups_[number(piece.device)].ready(run.rank(), news.part);
    return start_lined_up(piece.device);
  }
  if (news.kind == Kind::ready) {
    return start_part(news.part);
  }

  lineups_[number(piece.device)].remove(run.rank());
  pieces_.erase(news.part);
  --run.parts;
  if (piece.refused || news.kind == Kind::no_room || news.kind == Kind::no_device) {
    return turn_away(piece, piece.refused                ? Trouble::run
                            : news.kind == Kind::no_room ? Trouble::no_room
                                                         : Trouble::no_device);
  }
  if (news.kind == Kind::transfer_failed) {
    fail(run, piece.device, Trouble::transfer);
  }
  piece.tile ? run.division->dealer.ended(*piece.tile) : end(run);
}

void Coordinator::start_lined_up(DeviceId device) {
  while (const std::optional<PartId> part = lineups_[number(device)].next()) {
    start_part(*part);
  }
}

void Coordinator::start_part(PartId part) {
  const auto& [run, device, tile, refused] = pieces_.at(part);
  if (tile) {
    run->division->dealer.running(*tile);
  }
  machine_.run({part, run->task.node, device, tile ? &run->division->dealer.tile(*tile) : nullptr,
                logistics_.displacements(part)});
}

void Coordinator::ran(PartId part, Result result, double started, double ended) {
  Piece& piece = pieces_.at(part);
  Run& run = *piece.run;
  piece.refused = result == Result::refused;
  if (piece.refused && run.task.speeds != nullptr) {
    run.task.speeds->refused_by |= bit_of(piece.device);
  }
  if (result == Result::failed) {
    faulty_ |= piece.device == cpu_device ? 0 : bit_of(piece.device);
    fail(run, piece.device, Trouble::run);
  }

  std::vector<Range> awaited;
  if (piece.tile) {
    Dealer& dealer = run.division->dealer;
    dealer.stopped(*piece.tile);
    to_deal_.push_back(run.task.node);
    if (result == Result::done) {
      dealer.succeeded(*piece.tile, started, ended);
      const Tile& tile = dealer.tile(*piece.tile);
      for (const auto& [range, last_stage] : run.division->awaited) {
        for (const Use& use : tile.footprint) {
          if (use.writes() && last_stage < tile.first_stage + tile.slabs.size() && use.range.overlaps(range)) {
            awaited.push_back(use.range.clipped_to(range));
          }
        }
      }
    }
  } else if (result == Result::done && run.task.speeds != nullptr) {
    forecast_.learn(piece.device, run.task, false, 1, ended - started);
  }
  logistics_.finish(part, result == Result::done, awaited);
  if (run.lined_up) {
    lineups_[number(piece.device)].stopped(run.choice.shares.front().time);
    start_lined_up(piece.device);
  }
}

/// For a part that its device could not begin. It goes elsewhere if it may.
void Coordinator::turn_away(const Piece& piece, Trouble trouble) {
  Run& run = *piece.run;
  // The device may just have proved smaller than it seemed.
  const bool may_stream =
      trouble == Trouble::no_room && run.task.divisible && run.task.speeds != nullptr && !piece.tile;
  if (piece.device == cpu_device || (is_bound(run.task) && !may_stream)) {
    fail(run, piece.device, trouble);
    if (!piece.tile) {
      end(run);
    }
  } else if (piece.tile) {
    run.division->dealer.pass_to_cpu(*piece.tile);
  } else {
    run.task.excluded |= may_stream ? 0 : bit_of(piece.device);
    withdraw(run);
    to_place_.push_back(&run);
  }
}

void Coordinator::fail(Run& run, DeviceId device, Trouble trouble) {
  if (run.trouble == Trouble::none) {
    run.trouble = trouble;
    run.device = device;
  }
}

void Coordinator::learn_from_tiles(const Run& run) {
  const std::vector<Dealer::Tally> tallies = run.division->dealer.tallies();
  for (const Dealer::Tally& tally : tallies) {
    // A device with no share only ran what the others could not.
    if (contains(devices_of(run.choice.shares), tally.device)) {
      forecast_.learn(tally.device, run.task, tallies.size() > 1, tally.work, tally.time);
    }
  }
  if (run.choice.undisturbed_time > 0) {
    // A device that was slower than expected has been noted above.
    const double explained =
        std::max(run.choice.undisturbed_time, std::ranges::max(tallies, {}, &Dealer::Tally::time).time);
    double& overhead = run.task.speeds->split_overhead;
    const double measured = std::max(0.0, machine_.now() - run.began - explained);
    overhead = std::min(measured, (overhead + measured) / 2);
  }
}

void Coordinator::end(Run& run) {
  if (run.division && run.task.speeds != nullptr && run.trouble == Trouble::none) {
    learn_from_tiles(run);
  }
  for (const Share& share : run.choice.shares) {
    logistics_.free_spare_windows(share.device);
  }
  withdraw(run);
  kernels_ -= run.task.speeds != nullptr ? 1 : 0;
  const auto ended = runs_.extract(run.task.node);
  machine_.ended(ended.key(), ended.mapped().device, ended.mapped().trouble);
}

}  // namespace tandem::scheduler

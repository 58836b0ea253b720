#include "scheduler/balancing/residency.hpp"

#include <algorithm>
#include <utility>

#include "scheduler/queue.hpp"

namespace tandem::scheduler {
namespace {

/// So that an eviction costs the same however many mirrors there are.
constexpr std::size_t most_candidates = 64;

}  // namespace

Range Residency::mirrored(std::uint64_t allocation) const {
  const auto found = mirrors_.find(allocation);
  return found != mirrors_.end() ? found->second.pages : Range{};
}

std::uint64_t Residency::used_with(std::span<const Need> needs) const {
  const Plan wanted = plan(needs, false);
  return used_ + wanted.new_bytes + wanted.window_bytes;
}

Residency::Plan Residency::plan(std::span<const Need> needs, bool only_windows) const {
  Plan plan;
  plan.places.reserve(needs.size());
  for (const Need& need : needs) {
    const auto mirror = mirrors_.find(need.allocation);
    if (need.pages.empty()) {
      plan.places.push_back(Place::nowhere);
    } else if (!only_windows && mirror != mirrors_.end() && !mirror->second.leaving &&
               mirror->second.pages.contains(need.pages)) {
      plan.places.push_back(Place::old_mirror);
      plan.old_bytes += mirror->second.pages.size();
    } else if (!only_windows && need.keep.contains(need.pages)) {
      plan.places.push_back(Place::new_mirror);
      plan.new_bytes += need.keep.size();
    } else {
      plan.places.push_back(Place::window);
      plan.window_bytes += need.pages.size();
    }
  }
  return plan;
}

Residency::Answer Residency::lodge(NodeId node, std::span<const Need> needs, Lodging& lodging) {
  uses_ += std::exchange(last_node_, node) != node ? 1 : 0;
  for (;;) {
    Plan wanted = plan(needs, false);
    if (wanted.old_bytes + wanted.new_bytes + wanted.window_bytes > capacity()) {
      wanted = plan(needs, true);
    }
    if (wanted.window_bytes > capacity()) {
      return Answer::never;
    }

    bool in_the_way = false;
    for (std::size_t index = 0; index < needs.size(); ++index) {
      if (wanted.places[index] == Place::new_mirror) {
        if (const auto old = mirrors_.find(needs[index].allocation); old != mirrors_.end()) {
          send_away(old->second);
          in_the_way = true;
        }
      }
    }
    if (in_the_way) {
      return Answer::later;
    }

    const auto spare = std::ranges::find_if(spare_windows_, [&](const Block& block) {
      return block.bytes >= wanted.window_bytes && block.bytes <= 2 * wanted.window_bytes;
    });
    if (spare != spare_windows_.end() && used_ + wanted.new_bytes <= capacity()) {
      lodging.window = *spare;
      spare_windows_.erase(spare);
    } else if (!make_room(wanted.new_bytes + wanted.window_bytes, needs, wanted)) {
      return Answer::later;
    }
    if (occupy(needs, wanted, lodging)) {
      return Answer::granted;
    }
    leave(lodging);
  }
}

/// True if there is room now.
bool Residency::make_room(std::uint64_t bytes, std::span<const Need> needs, const Plan& plan) {
  if (used_ + bytes > capacity()) {
    free_spare_windows();
  }
  while (used_ - leaving_bytes_ + bytes > capacity()) {
    Mirror* victim = choose_victim(needs, plan);
    if (victim == nullptr) {
      break;
    }
    send_away(*victim);
  }
  return used_ + bytes <= capacity();
}

Residency::Mirror* Residency::choose_victim(std::span<const Need> needs, const Plan& plan) {
  Mirror* victim = nullptr;
  std::uint64_t furthest = 0;
  auto next = mirrors_.upper_bound(hand_);
  for (std::size_t seen = 0, candidates = 0; seen < mirrors_.size() && candidates < most_candidates; ++seen, ++next) {
    next = next == mirrors_.end() ? mirrors_.begin() : next;
    Mirror& mirror = next->second;
    hand_ = mirror.allocation;
    const auto need = std::ranges::lower_bound(needs, mirror.allocation, {}, &Need::allocation);
    const bool needed = need != needs.end() && need->allocation == mirror.allocation &&
                        plan.places[need - needs.begin()] == Place::old_mirror;
    if (mirror.pins > 0 || mirror.leaving || needed) {
      continue;
    }
    ++candidates;
    if (const std::uint64_t distance = distance_to_next_use(mirror.allocation); distance >= furthest) {
      furthest = distance;
      victim = &mirror;
    }
  }
  return victim;
}

/// By the shortest of its gaps that has not passed yet. If all have, it is taken to stay unused as long again.
std::uint64_t Residency::distance_to_next_use(std::uint64_t allocation) const {
  const auto history = histories_.find(allocation);
  if (history == histories_.end()) {
    return UINT64_MAX;
  }
  const std::uint64_t age = uses_ - history->second.last_use;
  std::uint64_t distance = UINT64_MAX;
  for (const std::uint64_t gap : history->second.gaps) {
    distance = gap > 0 && gap >= age ? std::min(distance, gap - age) : distance;
  }
  return distance == UINT64_MAX ? age : distance;
}

void Residency::note_use(std::uint64_t allocation) {
  History& history = histories_[allocation];
  const std::uint64_t gap = history.last_use == 0 ? 0 : uses_ - history.last_use;
  history.last_use = uses_;
  if (gap > 0 && std::ranges::count(history.gaps, gap) == 0) {
    std::shift_right(history.gaps.begin(), history.gaps.end(), 1);
    history.gaps[0] = gap;
  }
}

void Residency::send_away(Mirror& mirror) {
  if (!std::exchange(mirror.leaving, true)) {
    leaving_bytes_ += mirror.pages.size();
    to_evict_.push_back(mirror.allocation);
  }
}

/// False if the device had less room than was thought.
bool Residency::occupy(std::span<const Need> needs, const Plan& plan, Lodging& lodging) {
  if (plan.window_bytes > 0 && lodging.window.bytes == 0) {
    // Tiles differ a little in size, and should fit each other's windows.
    const std::uint64_t roomy = whole_pages({0, plan.window_bytes + plan.window_bytes / 8}).size();
    const std::uint64_t bytes = used_ + plan.new_bytes + roomy <= capacity() ? roomy : plan.window_bytes;
    const std::optional<std::uint64_t> address = allocate(bytes);
    if (!address) {
      return false;
    }
    lodging.window = {*address, bytes};
  }
  lodging.displacements.assign(needs.size(), 0);
  lodging.in_window.assign(needs.size(), false);
  std::uint64_t in_window = lodging.window.address;
  for (std::size_t index = 0; index < needs.size(); ++index) {
    const Need& need = needs[index];
    if (plan.places[index] == Place::window) {
      lodging.displacements[index] = std::exchange(in_window, in_window + need.pages.size()) - need.pages.begin;
      lodging.in_window[index] = true;
    } else if (plan.places[index] != Place::nowhere) {
      if (plan.places[index] == Place::new_mirror) {
        const std::optional<std::uint64_t> address = allocate(need.keep.size());
        if (!address) {
          return false;
        }
        mirrors_.emplace(need.allocation, Mirror{need.allocation, need.keep, *address});
      }
      lodging.displacements[index] = pin(need.pages.begin) - need.pages.begin;
      lodging.pinned.push_back(need.pages.begin);
      note_use(need.allocation);
    }
  }
  return true;
}

std::optional<std::uint64_t> Residency::allocate(std::uint64_t bytes) {
  const std::optional<std::uint64_t> address = machine_->allocate(device_, bytes);
  if (address) {
    used_ += bytes;
  } else {
    found_ = used_ + bytes / 4 * 3;
  }
  return address;
}

void Residency::leave(Lodging& lodging) {
  for (const std::uint64_t address : lodging.pinned) {
    unpin(address);
  }
  if (lodging.window.bytes > 0) {
    spare_windows_.push_back(lodging.window);
  }
  lodging = {};
}

void Residency::free_spare_windows() {
  for (const Block& window : std::exchange(spare_windows_, {})) {
    machine_->release(device_, window.address, window.bytes);
    used_ -= window.bytes;
  }
}

std::uint64_t Residency::pin(std::uint64_t address) {
  Mirror& mirror = holding(address)->second;
  ++mirror.pins;
  return mirror.address + (address - mirror.pages.begin);
}

void Residency::unpin(std::uint64_t address) {
  Mirror& mirror = holding(address)->second;
  if (--mirror.pins == 0 && mirror.leaving) {
    to_evict_.push_back(mirror.allocation);
  }
}

std::optional<Range> Residency::next_to_evict() {
  if (to_evict_.empty() && used_ > capacity()) {
    make_room(0, {}, {});
  }
  while (const std::optional<std::uint64_t> allocation = take_first(to_evict_)) {
    const auto mirror = mirrors_.find(*allocation);
    if (mirror != mirrors_.end() && mirror->second.leaving && mirror->second.pins == 0) {
      return mirror->second.pages;
    }
  }
  return std::nullopt;
}

void Residency::evict(Range pages) {
  evicted_ += pages.size();
  remove(holding(pages.begin));
}

void Residency::release(std::uint64_t allocation) {
  histories_.erase(allocation);
  if (const auto mirror = mirrors_.find(allocation); mirror != mirrors_.end()) {
    remove(mirror);
  }
  found_ = UINT64_MAX;
}

void Residency::remove(Mirrors::iterator mirror) {
  const std::uint64_t bytes = mirror->second.pages.size();
  machine_->release(device_, mirror->second.address, bytes);
  used_ -= bytes;
  leaving_bytes_ -= mirror->second.leaving ? bytes : 0;
  mirrors_.erase(mirror);
}

}  // namespace tandem::scheduler

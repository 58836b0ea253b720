#include "scheduler/balancing/logistics.hpp"

#include <algorithm>
#include <bit>

#include "scheduler/queue.hpp"

namespace tandem::scheduler {
namespace {

std::size_t need_index(const Logistics::Cargo& cargo, std::uint64_t address) {
  return std::ranges::upper_bound(cargo.needs, address, {}, &Residency::Need::allocation) - cargo.needs.begin() - 1;
}

std::uint64_t least_bytes(const Logistics::Cargo& cargo) {
  std::uint64_t bytes = 0;
  for (const Residency::Need& need : cargo.needs) {
    bytes += need.pages.size();
  }
  return bytes;
}

/// The same bytes as runs that do not overlap.
std::vector<Range> merged(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<Range> runs;
  for (const Range range : ranges) {
    if (!runs.empty() && range.begin <= runs.back().end) {
      runs.back() = runs.back().joined_with(range);
    } else if (!range.empty()) {
      runs.push_back(range);
    }
  }
  return runs;
}

}  // namespace

Logistics::Logistics(Machine& machine, Forecast& forecast, Coherence& coherence)
    : machine_(machine), forecast_(forecast), coherence_(coherence) {
  for (std::uint32_t device = 0; device < forecast.size(); ++device) {
    sites_.push_back({Residency(machine, DeviceId{device})});
    set_permit(DeviceId{device}, {});
  }
}

bool Logistics::advance() {
  // Transfers come first, since they pin the mirrors that they read.
  if (const auto transfer = coherence_.next_transfer()) {
    start_transfer(*transfer);
  } else if (const auto ready = coherence_.next_supplied()) {
    supplied(ready->part, shipments_.at(ready->part), ready->intact);
  } else if (const auto parked = coherence_.next_to_retry()) {
    claim(*parked, shipments_.at(*parked));
  } else if (to_attend_ != 0) {
    const auto device = DeviceId(std::countr_zero(to_attend_));
    changed_ |= bit_of(device);
    to_attend_ &= attend(device) ? ~DeviceSet{0} : ~bit_of(device);
  } else {
    return false;
  }
  return true;
}

std::optional<Logistics::News> Logistics::next_news() { return take_first(news_); }

// ------------------------------------------------------------------------------------------------------------- Room

void Logistics::set_permit(DeviceId device, const Permit& permit) {
  Site& place = site(device);
  const Permit before = std::exchange(place.permit, permit);
  place.permit.most_memory_bytes = std::min(permit.most_memory_bytes, forecast_.model(device).memory_bytes);
  place.permit.memory_bytes = std::min(permit.memory_bytes, place.permit.most_memory_bytes);
  place.residency.set_limit(place.permit.memory_bytes);

  const bool satisfied = place.wanted_bytes <= place.permit.memory_bytes;
  const bool same = before.memory_bytes == place.permit.memory_bytes && before.held == permit.held;
  const bool answered = std::exchange(place.awaiting_answer, false);
  place.refused_more = !satisfied && (answered || (place.refused_more && same));
  place.wanted_bytes = place.refused_more ? place.wanted_bytes : 0;
  touch(device);
}

void Logistics::lose(DeviceId device) {
  site(device).lost = true;
  touch(device);
}

std::uint64_t Logistics::room(DeviceId device) const {
  return site(device).refused_more ? residency(device).capacity() : most_room(device);
}

std::uint64_t Logistics::most_room(DeviceId device) const {
  return std::min(permit(device).most_memory_bytes, residency(device).found());
}

Tenancy Logistics::tenancy(DeviceId device) const {
  const Site& place = site(device);
  return {place.kernels, place.running, place.wanted_bytes, place.residency.evicted()};
}

void Logistics::free_spare_windows(DeviceId device) {
  site(device).residency.free_spare_windows();
  touch(device);
}

void Logistics::release(const Allocation& allocation) {
  coherence_.forget(allocation.range);
  for (std::uint32_t device = 1; device < sites_.size(); ++device) {
    sites_[device].residency.release(allocation.range.begin);
    touch(DeviceId{device});
  }
}

void Logistics::touch(DeviceId device) { to_attend_ |= device == cpu_device ? 0 : bit_of(device); }

bool Logistics::attend(DeviceId device) {
  Site& place = site(device);
  const auto evict_next = [&] {
    const std::optional<Range> pages = place.lost ? std::nullopt : place.residency.next_to_evict();
    if (pages) {
      evict(device, *pages);
    }
    return pages.has_value();
  };
  // A part that must wait may have sent mirrors away.
  return evict_next() || admit_next(place) || evict_next();
}

bool Logistics::admit_next(Site& site) {
  if (site.queue.empty()) {
    return false;
  }
  const PartId part = site.queue.front();
  Shipment& shipment = shipments_.at(part);
  const Cargo& cargo = shipment.cargo;
  if (!in_service(cargo.device)) {
    site.queue.pop_front();
    end(part, News::Kind::no_device);
    return true;
  }
  const double longest = site.permit.longest_launch;
  const bool has_enough = longest > 0 && site.admitted > 1 && site.admitted_time + cargo.time > longest;
  if (cargo.is_kernel && (!site.permit.held || has_enough || must_ask_for_memory(site, cargo))) {
    return false;
  }

  const Residency::Answer answer = site.residency.lodge(cargo.node, cargo.needs, shipment.lodging);
  if (answer == Residency::Answer::later) {
    return false;
  }
  if (answer == Residency::Answer::never && cargo.insists && least_bytes(cargo) <= most_room(cargo.device)) {
    site.wanted_bytes = std::max(site.wanted_bytes, least_bytes(cargo));
    return false;
  }
  site.queue.pop_front();
  if (answer == Residency::Answer::never) {
    end(part, News::Kind::no_room);
    return true;
  }
  ++site.admitted;
  site.admitted_time += cargo.time;
  if (shipment.lodging.window.bytes > 0) {
    for (const Use& use : cargo.footprint) {
      const bool copied = !use.in_place && shipment.lodging.in_window[need_index(cargo, use.range.begin)];
      (copied ? shipment.copied : shipment.direct).push_back(use);
    }
  }
  claim(part, shipment);
  return true;
}

/// Asking for more costs a moment, and evicting costs transfers.
bool Logistics::must_ask_for_memory(Site& site, const Cargo& cargo) {
  if (!site.awaiting_answer && !site.refused_more && site.permit.memory_bytes < site.permit.most_memory_bytes) {
    if (const std::uint64_t bytes = site.residency.used_with(cargo.needs); bytes > site.permit.memory_bytes) {
      site.wanted_bytes = std::min(bytes, site.permit.most_memory_bytes);
      site.awaiting_answer = true;
    }
  }
  return site.awaiting_answer;
}

void Logistics::evict(DeviceId device, Range pages) {
  std::vector<Range> only_here = coherence_.only_in(pages, memory_of(device));
  if (only_here.empty() || !machine_.hold(pages.begin)) {
    coherence_.drop(pages, memory_of(device));
    return site(device).residency.evict(pages);
  }
  site(device).residency.pin(pages.begin);
  const PartId part{++parts_};
  Shipment& shipment = shipments_[part];
  shipment = {.cargo = {.device = device}, .awaited = std::move(only_here), .evicting = pages.begin};
  write_back(part, shipment);
}

// ------------------------------------------------------------------------------------------------------------- Data

PartId Logistics::bring(Cargo cargo) {
  const PartId part{++parts_};
  const DeviceId device = cargo.device;
  site(device).kernels += cargo.is_kernel ? 1 : 0;
  Shipment& shipment = shipments_.emplace(part, Shipment{std::move(cargo)}).first->second;
  if (device == cpu_device) {
    claim(part, shipment);
  } else {
    site(device).queue.push_back(part);
    touch(device);
  }
  return part;
}

void Logistics::claim(PartId part, Shipment& shipment) {
  if (shipment.step == Step::writing_back) {
    coherence_.try_claim(part, shipment.direct, host_memory);
    return;
  }
  shipment.step = Step::claiming;
  shipment.to_upload.clear();
  for (const Use& use : shipment.copied) {
    if (use.needs_content()) {
      std::ranges::copy(coherence_.written(use.range), std::back_inserter(shipment.to_upload));
    }
  }
  coherence_.try_claim(part, shipment.claimed(), memory_of(shipment.cargo.device), shipment.copied);
}

void Logistics::start_transfer(const Transfer& transfer) {
  const bool to_device = transfer.to != host_memory;
  const DeviceId device = owner_of(to_device ? transfer.to : transfer.from);
  start_move({.device = device,
              .to_device = to_device,
              .range = transfer.range,
              .address = site(device).residency.pin(transfer.range.begin),
              .node = shipments_.at(transfer.cause).cargo.node,
              .part = transfer.cause,
              .transfer = transfer.id});
}

void Logistics::start_move(const Move& move) {
  forecast_.transfer_started(move.device, move.to_device, move.range.size());
  machine_.move(move);
}

void Logistics::moved(const Move& move, bool succeeded, double started, double ended) {
  forecast_.transfer_ended(move.device, move.to_device, move.range.size(), started, succeeded ? ended : started);
  if (move.transfer != TransferId{}) {
    coherence_.transfer_ended(move.transfer, succeeded);
    site(move.device).residency.unpin(move.range.begin);
    return touch(move.device);
  }
  Shipment& shipment = shipments_.at(move.part);
  shipment.intact = shipment.intact && succeeded;
  if (--shipment.moves == 0) {
    windows_moved(move.part, shipment);
  }
}

void Logistics::supplied(PartId part, Shipment& shipment, bool intact) {
  if (shipment.step != Step::writing_back) {
    shipment.intact = intact;
    shipment.step = Step::filling_windows;
    return move_windows(part, shipment, true, intact ? merged(std::move(shipment.to_upload)) : std::vector<Range>());
  }
  coherence_.end_claim(shipment.direct, host_memory);
  if (!shipment.evicting) {
    // The device still has what did not arrive, and whoever reads it will try again.
    return end(part, News::Kind::done);
  }
  Site& place = site(shipment.cargo.device);
  place.lost = place.lost || !intact;
  place.residency.unpin(*shipment.evicting);
  machine_.let_go(*shipment.evicting);
  touch(shipment.cargo.device);
  shipments_.erase(part);
}

void Logistics::move_windows(PartId part, Shipment& shipment, bool to_device, std::span<const Range> ranges) {
  shipment.moves = ranges.size();
  for (const Range range : ranges) {
    start_move({.device = shipment.cargo.device,
                .to_device = to_device,
                .range = range,
                .address = range.begin + shipment.lodging.displacements[need_index(shipment.cargo, range.begin)],
                .node = shipment.cargo.node,
                .part = part});
  }
  if (ranges.empty()) {
    windows_moved(part, shipment);
  }
}

void Logistics::windows_moved(PartId part, Shipment& shipment) {
  Site& place = site(shipment.cargo.device);
  if (!shipment.intact) {
    vacate(shipment);
    end(part, News::Kind::transfer_failed);
  } else if (shipment.step == Step::emptying_windows) {
    vacate(shipment);
    write_back(part, shipment);
  } else if (shipment.cargo.is_kernel && !place.permit.held) {
    // The turn ended meanwhile. Its bytes and its room must not be tied up until the next.
    vacate(shipment);
    shipment = {std::move(shipment.cargo)};
    place.queue.push_front(part);
  } else {
    shipment.step = Step::running;
    place.running += shipment.cargo.is_kernel ? 1 : 0;
    news_.push_back({part, News::Kind::ready});
  }
}

std::span<const std::uint64_t> Logistics::displacements(PartId part) const {
  return shipments_.at(part).lodging.displacements;
}

void Logistics::finish(PartId part, bool ran, std::span<const Range> awaited) {
  Shipment& shipment = shipments_.at(part);
  site(shipment.cargo.device).running -= shipment.cargo.is_kernel ? 1 : 0;
  touch(shipment.cargo.device);
  shipment.step = Step::emptying_windows;
  shipment.awaited.assign(awaited.begin(), awaited.end());
  std::vector<Range> written;
  for (const Use& use : shipment.copied) {
    const auto holds_it = [&](Range temporary) { return temporary.contains(use.range); };
    if (ran && use.writes() && std::ranges::none_of(shipment.cargo.temporaries, holds_it)) {
      written.push_back(use.range);
    }
  }
  move_windows(part, shipment, false, merged(std::move(written)));
}

void Logistics::vacate(Shipment& shipment) {
  const DeviceId device = shipment.cargo.device;
  coherence_.end_claim(shipment.claimed(), memory_of(device), shipment.copied);
  if (device != cpu_device) {
    Site& place = site(device);
    place.residency.leave(shipment.lodging);
    place.admitted_time = --place.admitted == 0 ? 0 : place.admitted_time - shipment.cargo.time;
    touch(device);
  }
}

void Logistics::write_back(PartId part, Shipment& shipment) {
  if (shipment.awaited.empty()) {
    return end(part, News::Kind::done);
  }
  shipment.step = Step::writing_back;
  shipment.direct.clear();
  for (const Range range : shipment.awaited) {
    shipment.direct.push_back({range, true});
  }
  claim(part, shipment);
}

void Logistics::end(PartId part, News::Kind kind) {
  const auto ended = shipments_.extract(part);
  const Cargo& cargo = ended.mapped().cargo;
  site(cargo.device).kernels -= cargo.is_kernel ? 1 : 0;
  touch(cargo.device);
  news_.push_back({part, kind});
}

}  // namespace tandem::scheduler

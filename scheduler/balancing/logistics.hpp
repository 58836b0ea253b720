#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "scheduler/balancing/forecast.hpp"
#include "scheduler/balancing/machine.hpp"
#include "scheduler/balancing/residency.hpp"
#include "scheduler/coherence.hpp"

namespace tandem::scheduler {

/// What a job has on a device, and what it would like.
struct Tenancy {
  /// Kernels that are on their way to it or running there, and those that run.
  std::size_t kernels = 0;
  std::size_t running = 0;
  /// What it would hold in all, if that is more than it may. Else 0.
  std::uint64_t wanted_memory_bytes = 0;
  std::uint64_t evicted_bytes = 0;
};

/// Gets parts their data. A part waits its turn for room on its device, claims its bytes, and has the missing ones
/// brought. Once it has run, its windows are emptied into the host's memory. Evicted mirrors are written back.
class Logistics {
 public:
  struct Cargo {
    NodeId node = no_node;
    DeviceId device{};
    Footprint footprint = {};
    /// For each of the task's allocations. None on the CPU.
    std::vector<Residency::Need> needs = {};
    /// What is written there need not leave a window.
    std::span<const Range> temporaries = {};
    /// A kernel needs the job to hold its device, and keeps that busy for about `time`.
    bool is_kernel = false;
    double time = 0;
    /// Whether to wait for memory that the job may yet be granted, since no other device will do.
    bool insists = false;
  };
  struct News {
    enum class Kind : std::uint8_t {
      /// The part may run. Answer with finish().
      ready,
      // After the rest, the part is forgotten.
      done,
      no_room,
      no_device,
      transfer_failed,
    };

    PartId part;
    Kind kind;
  };

  Logistics(Machine& machine, Forecast& forecast, Coherence& coherence);

  PartId bring(Cargo cargo);
  [[nodiscard]] std::span<const std::uint64_t> displacements(PartId part) const;
  /// If the part ran, it is done once the `awaited` bytes are in the host's memory as well.
  void finish(PartId part, bool ran, std::span<const Range> awaited = {});
  void moved(const Move& move, bool succeeded, double started, double ended);

  /// Takes one step that has become possible. False if there is none.
  bool advance();
  std::optional<News> next_news();

  void set_permit(DeviceId device, const Permit& permit);
  [[nodiscard]] const Permit& permit(DeviceId device) const { return site(device).permit; }
  /// For a device that did not open. Its parts come back as `no_device`.
  void lose(DeviceId device);
  [[nodiscard]] bool in_service(DeviceId device) const { return !site(device).lost && permit(device).in_service; }
  /// The memory that the job has or can expect on a device, and the most that it could ever have.
  [[nodiscard]] std::uint64_t room(DeviceId device) const;
  [[nodiscard]] std::uint64_t most_room(DeviceId device) const;
  [[nodiscard]] const Residency& residency(DeviceId device) const { return site(device).residency; }
  [[nodiscard]] Tenancy tenancy(DeviceId device) const;
  /// The devices whose tenancy may have changed since the last call.
  DeviceSet take_changed() { return std::exchange(changed_, 0); }

  void free_spare_windows(DeviceId device);
  /// No part uses the allocation.
  void release(const Allocation& allocation);

 private:
  enum class Step : std::uint8_t { lodging, claiming, filling_windows, running, emptying_windows, writing_back };

  struct Shipment {
    Cargo cargo;
    Step step = Step::lodging;
    Residency::Lodging lodging = {};
    /// If it has a window: its footprint, parted by whether the uses lie there. A write-back has only `direct`.
    std::vector<Use> direct = {};
    std::vector<Use> copied = {};
    std::vector<Range> to_upload = {};
    std::vector<Range> awaited = {};
    std::size_t moves = 0;
    bool intact = true;
    /// For an eviction: an address in the mirror.
    std::optional<std::uint64_t> evicting = {};

    [[nodiscard]] Footprint claimed() const { return copied.empty() ? cargo.footprint : Footprint(direct); }
  };
  struct Site {
    Residency residency;
    Permit permit = {};
    bool lost = false;
    std::deque<PartId> queue = {};
    /// Of the parts that have left the queue and have yet to run.
    double admitted_time = 0;
    std::size_t admitted = 0;
    std::size_t kernels = 0;
    std::size_t running = 0;
    std::uint64_t wanted_bytes = 0;
    bool awaiting_answer = false;
    bool refused_more = false;
  };

  Site& site(DeviceId device) { return sites_[number(device)]; }
  [[nodiscard]] const Site& site(DeviceId device) const { return sites_[number(device)]; }
  void touch(DeviceId device);
  bool attend(DeviceId device);
  bool admit_next(Site& site);
  static bool must_ask_for_memory(Site& site, const Cargo& cargo);
  void evict(DeviceId device, Range pages);
  void claim(PartId part, Shipment& shipment);
  void start_transfer(const Transfer& transfer);
  void start_move(const Move& move);
  void supplied(PartId part, Shipment& shipment, bool intact);
  void move_windows(PartId part, Shipment& shipment, bool to_device, std::span<const Range> ranges);
  void windows_moved(PartId part, Shipment& shipment);
  void vacate(Shipment& shipment);
  void write_back(PartId part, Shipment& shipment);
  void end(PartId part, News::Kind kind);

  Machine& machine_;
  Forecast& forecast_;
  Coherence& coherence_;
  std::vector<Site> sites_;
  std::uint64_t parts_ = 0;
  std::unordered_map<PartId, Shipment> shipments_;
  DeviceSet to_attend_ = 0;
  DeviceSet changed_ = 0;
  std::deque<News> news_;
};

}  // namespace tandem::scheduler

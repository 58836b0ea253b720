#include "daemon/executor/balancing/speed_book.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "daemon/devices/libraries/routine.hpp"
#include "daemon/devices/variants.hpp"
#include "scheduler/queue.hpp"

namespace tandem::daemon {
namespace {

constexpr std::uint32_t note_version = 1;
constexpr std::size_t most_entries = 1 << 14;
/// A note is first written after this much running, and then at doubling intervals up to the longest.
constexpr double first_note_time = 5e6;
constexpr double longest_time_between_notes = 2e9;

std::uint64_t hash_of(std::span<const std::uint64_t> values) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

bool is_plausible(double time_per_item) { return time_per_item == 0 || (time_per_item > 1e-6 && time_per_item < 1e12); }

void adopt(const std::string& text, scheduler::Speeds& speeds) {
  kernels::SpeedNote note;
  const auto fits = [&](const auto& times) {
    return std::cmp_equal(times.size(), speeds.devices.size()) && std::ranges::all_of(times, is_plausible);
  };
  if (!note.ParseFromString(text) || note.version() != note_version || !fits(note.alone()) ||
      !fits(note.beside_others())) {
    return;
  }
  for (int index = 0; index < note.alone_size(); ++index) {
    const scheduler::DeviceId device{static_cast<std::uint32_t>(index)};
    if (scheduler::Speeds::OnDevice& known = speeds.devices[index]; !known.measured()) {
      known.alone = note.alone(index);
      known.beside_others = note.beside_others(index);
      speeds.correction = speeds.time_per_item(device, false) / known.guess;
    }
  }
}

}  // namespace

SpeedBook::SpeedBook(Fleet& fleet, Monitor& monitor, const scheduler::Forecast& forecast)
    : compiler_(fleet.compiler()), monitor_(monitor), forecast_(forecast) {
  for (std::uint32_t device = 0; device < fleet.size(); ++device) {
    const v1::Device& info = fleet.info(scheduler::DeviceId{device});
    machine_ += fmt::format("{} {} {}\n", info.name(), info.architecture(), info.compute_units());
  }
}

std::shared_ptr<KnownSpeeds> SpeedBook::find(Node& node, double work_items) {
  const Launches launches = node.launches();
  identities_.clear();
  for (const Launch& launch : launches) {
    std::uint64_t& identity = launch.kernel->costs.identity;
    identity = identity != 0 ? identity : std::hash<std::string>()(launch.call.kernel->bitcode());
    identities_.push_back(identity);
  }
  std::ranges::sort(identities_);
  identities_.erase(std::unique(identities_.begin(), identities_.end()), identities_.end());
  // A GPU is far slower on shared USM, which it reaches over its link.
  identities_.push_back(std::ranges::any_of(node.footprint, &scheduler::Use::in_place) ? 1 : 0);
  // What a library routine's work-item stands for depends on its arguments.
  const std::optional<Routine> routine = routine_of(launches[0].call);
  if (routine) {
    identities_.push_back(std::ilogb(operations_per_item(*routine)));
  }
  const std::uint64_t family = hash_of(identities_);
  const auto size_class = [](double count) { return static_cast<std::uint64_t>(std::ilogb(count) / 2); };
  const auto count = static_cast<double>(launches.size());
  const std::uint64_t key = hash_of(std::array{family, size_class(work_items / count), size_class(count)});
  if (const auto found = speeds_.find(key); found != speeds_.end()) {
    return found->second;
  }

  if (speeds_.size() >= most_entries) {
    speeds_.clear();
    latest_.clear();
  }
  double instructions = routine ? operations_per_item(*routine) : 0;
  for (const Launch& launch : launches) {
    instructions += launch.kernel->costs.instructions * daemon::work_items(launch.call) / work_items;
  }
  auto speeds = std::make_shared<KnownSpeeds>(KnownSpeeds{forecast_.guess(instructions), key});
  if (const auto other_size = std::exchange(latest_[family], speeds).lock()) {
    for (std::uint32_t device = 0; device < speeds->devices.size(); ++device) {
      speeds->devices[device].guess = other_size->time_per_item(scheduler::DeviceId{device}, false);
    }
  }
  speeds_.emplace(key, speeds);
  ask_for_note(speeds);
  return speeds;
}

kernels::CompileRequest SpeedBook::request_about(const KnownSpeeds& speeds) const {
  kernels::CompileRequest request;
  request.mutable_note()->set_topic(fmt::format("speeds of {:x} on\n{}", speeds.key, machine_));
  return request;
}

void SpeedBook::ask_for_note(const std::shared_ptr<KnownSpeeds>& speeds) {
  compiler_.request(request_about(*speeds), [this, speeds](const kernels::CompileResponse& response) {
    monitor_.enter([&] {
      adopt(response.note(), *speeds);
      informed_.insert(informed_.end(), speeds->waiting->begin(), speeds->waiting->end());
      speeds->waiting.reset();
    });
  });
}

std::optional<scheduler::NodeId> SpeedBook::next_informed() { return scheduler::take_first(informed_); }

void SpeedBook::note_run(KnownSpeeds& speeds, double time) {
  speeds.time_run += time;
  if (speeds.time_run < std::max(speeds.time_between_notes, first_note_time)) {
    return;
  }
  speeds.time_between_notes =
      std::min(2 * std::max(speeds.time_between_notes, first_note_time), longest_time_between_notes);
  speeds.time_run = 0;
  kernels::SpeedNote note;
  note.set_version(note_version);
  for (const scheduler::Speeds::OnDevice& known : speeds.devices) {
    note.add_alone(known.alone);
    note.add_beside_others(known.beside_others);
  }
  kernels::CompileRequest request = request_about(speeds);
  request.mutable_note()->set_content(note.SerializeAsString());
  compiler_.request(std::move(request), [](const kernels::CompileResponse&) {});
}

}  // namespace tandem::daemon

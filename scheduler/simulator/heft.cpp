#include "scheduler/simulator/heft.hpp"

#include <algorithm>
#include <numeric>

namespace tandem::scheduler {
namespace {

/// When a device, or one direction of a link, is taken.
class Timetable {
 public:
  /// Takes the first gap from `earliest` on that is long enough, and returns when the work would start.
  double book(double earliest, double duration) {
    auto next = booked_.upper_bound(earliest);
    double start = next == booked_.begin() ? earliest : std::max(earliest, std::prev(next)->second);
    for (; next != booked_.end() && next->first < start + duration; ++next) {
      start = next->second;
    }
    booked_.emplace(start, start + duration);
    return start;
  }
  void cancel(double start) { booked_.erase(start); }

 private:
  std::map<double, double> booked_;
};

/// The content of an allocation between two writes.
struct Version {
  std::uint64_t bytes = 0;
  std::optional<std::size_t> producer = {};
  std::vector<std::size_t> readers = {};
  /// By device: when it is there.
  std::map<std::uint32_t, double> arrivals = {};
};

struct Vertex {
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  /// With the bytes that pass along each edge.
  std::vector<std::pair<std::size_t, std::uint64_t>> predecessors;
  double rank = 0;
  double end = 0;
};

class Heft {
 public:
  Heft(std::span<const SimulatedDevice> devices, std::span<const Command> commands)
      : devices_(devices), commands_(commands), vertices_(commands.size()), resources_(devices.size()) {
    connect();
    rank();
  }

  double schedule() {
    std::vector<std::size_t> order(vertices_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) { return std::pair(-vertices_[index].rank, index); });
    std::vector<std::uint32_t> all(devices_.size());
    std::iota(all.begin(), all.end(), 0);
    for (const std::size_t index : order) {
      place(index, std::ranges::min(all, {}, [&](std::uint32_t device) { return place(index, device, false); }), true);
    }
    return std::ranges::max(vertices_, {}, &Vertex::end).end;
  }

 private:
  struct Resources {
    Timetable compute;
    Timetable up;
    Timetable down;
  };

  void connect() {
    std::map<std::uint64_t, std::size_t> current;
    const auto version_of = [&](Range range) -> std::size_t& {
      const auto [found, added] = current.try_emplace(range.begin, versions_.size());
      if (added) {
        versions_.push_back({.bytes = range.size(), .arrivals = {{0, 0}}});
      }
      return found->second;
    };
    for (std::size_t index = 0; index < commands_.size(); ++index) {
      Vertex& vertex = vertices_[index];
      const std::vector<Sweep>& sweeps = commands_[index].stages.front().sweeps;
      for (const Sweep& sweep : sweeps) {
        const std::size_t version = version_of(sweep.hull);
        if (const auto producer = versions_[version].producer) {
          vertex.predecessors.emplace_back(*producer, sweep.reads ? sweep.hull.size() : 0);
        }
        if (sweep.reads) {
          vertex.inputs.push_back(version);
          versions_[version].readers.push_back(index);
        }
      }
      for (const Sweep& sweep : sweeps) {
        if (sweep.writes()) {
          for (const std::size_t reader : versions_[version_of(sweep.hull)].readers) {
            if (reader != index) {
              vertex.predecessors.emplace_back(reader, 0);
            }
          }
          vertex.outputs.push_back(version_of(sweep.hull) = versions_.size());
          versions_.push_back({sweep.hull.size(), index});
        }
      }
    }
  }

  [[nodiscard]] double run_time(std::size_t index, std::uint32_t device) const {
    const Command& command = commands_[index];
    return true_run_time(devices_[device].truth, DeviceId{device}, *command.kernel, command.stages.front().work_items);
  }

  /// The longest path to the end, at the devices' and links' mean times.
  void rank() {
    const auto count = static_cast<double>(devices_.size());
    for (std::size_t index = vertices_.size(); index-- > 0;) {
      Vertex& vertex = vertices_[index];
      for (std::uint32_t device = 0; device < devices_.size(); ++device) {
        vertex.rank += run_time(index, device) / count;
      }
      for (const auto& [earlier, bytes] : vertex.predecessors) {
        double edge = 0;
        for (std::uint32_t device = 1; device < devices_.size() && bytes > 0; ++device) {
          edge += 2 * true_link_time(devices_[device].truth, bytes) / count;
        }
        vertices_[earlier].rank = std::max(vertices_[earlier].rank, vertex.rank + edge);
      }
    }
  }

  /// Returns when the command would end there. Unless `for_good`, it leaves no trace.
  double place(std::size_t index, std::uint32_t device, bool for_good) {
    std::vector<std::pair<Timetable*, double>> bookings;
    const auto book = [&](Timetable& timetable, double earliest, double duration) {
      return bookings.emplace_back(&timetable, timetable.book(earliest, duration)).second + duration;
    };
    Vertex& vertex = vertices_[index];
    double ready = 0;
    for (const auto& predecessor : vertex.predecessors) {
      ready = std::max(ready, vertices_[predecessor.first].end);
    }
    for (const std::size_t input : vertex.inputs) {
      Version& version = versions_[input];
      std::map<std::uint32_t, double> arrivals = version.arrivals;
      if (!arrivals.contains(device) && !arrivals.contains(0)) {
        const auto [source, made] = *arrivals.begin();
        arrivals[0] = book(resources_[source].down, made, true_link_time(devices_[source].truth, version.bytes));
      }
      if (!arrivals.contains(device)) {
        arrivals[device] =
            book(resources_[device].up, arrivals[0], true_link_time(devices_[device].truth, version.bytes));
      }
      ready = std::max(ready, arrivals[device]);
      if (for_good) {
        version.arrivals = std::move(arrivals);
      }
    }
    const double end = book(resources_[device].compute, ready, run_time(index, device));
    if (for_good) {
      vertex.end = end;
      for (const std::size_t output : vertex.outputs) {
        versions_[output].arrivals = {{device, end}};
      }
    } else {
      for (const auto& [timetable, start] : bookings) {
        timetable->cancel(start);
      }
    }
    return end;
  }

  std::span<const SimulatedDevice> devices_;
  std::span<const Command> commands_;
  std::vector<Vertex> vertices_;
  std::vector<Version> versions_;
  std::vector<Resources> resources_;
};

}  // namespace

double heft_time(std::span<const SimulatedDevice> devices, std::span<const Command> commands) {
  return Heft(devices, commands).schedule();
}

}  // namespace tandem::scheduler

#include "client/cpp/core/trace/wording.hpp"

#include <fmt/format.h>

#include <initializer_list>

namespace tandem::client {
namespace {

std::string in_largest_unit(double amount, double step, std::initializer_list<const char*> units) {
  const char* const* unit = units.begin();
  for (; amount >= step && unit + 1 != units.end(); ++unit) {
    amount /= step;
  }
  return amount < 100 ? fmt::format("{:.3g} {}", amount, *unit) : fmt::format("{:.0f} {}", amount, *unit);
}

}  // namespace

std::string name_of(const v1::WorkSummary& work) {
  switch (work.kind()) {
    case v1::WORK_KIND_KERNEL:
      return work.kernel().empty() ? "kernel" : work.kernel();
    case v1::WORK_KIND_COPY:
      return "copy";
    case v1::WORK_KIND_UPLOAD:
      return "upload";
    case v1::WORK_KIND_DOWNLOAD:
      return "download";
    case v1::WORK_KIND_FILL:
      return "fill";
    case v1::WORK_KIND_GATE:
      return "step in the client";
    case v1::WORK_KIND_REPLAY:
      return "end of a replay";
    case v1::WORK_KIND_DECISION:
      return "decision";
    default:
      return "marker";
  }
}

std::string place_of(const v1::NodeAdmitted& node) {
  if (node.replay() == 0) {
    return fmt::format("node {}", node.node());
  }
  return node.step() == 0 ? fmt::format("node {}", node.replay())
                          : fmt::format("step {} of node {}", node.step(), node.replay());
}

std::string size_of(const v1::WorkSummary& work) {
  if (work.kind() == v1::WORK_KIND_KERNEL) {
    const std::string size = fmt::format("{}", fmt::join(work.global_size(), " × "));
    return size + (size == "1" ? " work-item" : " work-items");
  }
  return work.bytes() != 0 ? bytes_in_words(work.bytes()) : "";
}

std::string name_of_device(const v1::TraceStart& start, std::uint32_t device) {
  const bool listed = device < static_cast<std::uint32_t>(start.devices_size());
  return fmt::format("device {}: {}", device, listed ? start.devices(static_cast<int>(device)) : "unknown");
}

std::string bytes_in_words(std::uint64_t bytes) {
  return in_largest_unit(static_cast<double>(bytes), 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string nanoseconds_in_words(std::uint64_t nanoseconds) {
  return in_largest_unit(static_cast<double>(nanoseconds), 1000, {"ns", "µs", "ms", "s"});
}

bool takes_time(v1::WorkKind kind) {
  return runs_on_device(kind) || kind == v1::WORK_KIND_UPLOAD || kind == v1::WORK_KIND_DOWNLOAD ||
         kind == v1::WORK_KIND_GATE;
}

bool runs_on_device(v1::WorkKind kind) {
  return kind == v1::WORK_KIND_KERNEL || kind == v1::WORK_KIND_COPY || kind == v1::WORK_KIND_FILL;
}

}  // namespace tandem::client

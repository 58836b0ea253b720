#include "client/cpp/core/trace/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/cpp/core/trace/wording.hpp"

namespace tandem::client {
namespace {

using Json = nlohmann::json;

constexpr std::uint32_t client_process = 1;
constexpr std::uint32_t compiler_process = 2;
constexpr std::uint32_t first_device_process = 3;
/// Above every process, as a thread with a process's number would be taken for its main thread.
constexpr int first_thread = 1000;
/// A track shows no more slices at once.
constexpr std::size_t most_threads = 64;

void append(std::string& text, const Json& event) {
  text += ",\n";
  text += event.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json naming(const char* what, std::uint32_t process, int thread, const std::string& name) {
  return {{"ph", "M"}, {"name", what}, {"pid", process}, {"tid", thread}, {"args", {{"name", name}}}};
}

std::pair<std::uint32_t, std::string> track_of(v1::WorkKind kind, const v1::WorkSpan& span) {
  const std::uint32_t device = first_device_process + span.device();
  if (span.track() != v1::WorkSpan::TRACK_RUN) {
    return {device, span.track() == v1::WorkSpan::TRACK_TO_DEVICE ? "link to the device" : "link from the device"};
  }
  if (runs_on_device(kind)) {
    return {device, "commands"};
  }
  return {client_process, kind == v1::WORK_KIND_UPLOAD     ? "uploads"
                          : kind == v1::WORK_KIND_DOWNLOAD ? "downloads"
                                                           : "steps"};
}

}  // namespace

Timeline::Timeline()
    : last_thread_(first_thread),
      text_(R"({"displayTimeUnit":"ns","traceEvents":[)" + naming("process_name", client_process, 0, "client").dump()) {
  append(text_, naming("process_name", compiler_process, 0, "compiler"));
}

void Timeline::add(const v1::NodeAdmitted& node, const v1::NodeEnded& ended) {
  const v1::WorkSummary& work = node.work();
  for (const v1::WorkSpan& span : ended.spans()) {
    if (span.track() == v1::WorkSpan::TRACK_RUN && !takes_time(work.kind())) {
      continue;
    }
    Slice slice{name_of(work), span.started(), span.started() + length_of(span)};
    if (ended.chain() != 0) {
      slice.name = "chain from " + slice.name;
    }
    if (spans_ < most_exact_slices) {
      slice.details = {{"command", place_of(node)},
                       {"size", size_of(work)},
                       {"part", span.part()},
                       {"decisions", fmt::format("{}", fmt::join(ended.remarks(), "; "))},
                       {"failure", ended.failure()}};
      std::erase_if(slice.details, [](const auto& detail) { return detail.second.empty(); });
    }
    add(track_of(work.kind(), span), slice);
  }
}

void Timeline::add(const v1::Compilation& compilation) {
  add({compiler_process, compilation.background() ? "in the background" : "awaited"},
      {compilation.name(),
       compilation.started(),
       std::max(compilation.started(), compilation.ended()),
       {{"cache", compilation.from_cache() ? "hit" : "miss"}}});
}

void Timeline::add_ending(const std::string& reason) {
  const TrackName name{client_process, "steps"};
  write(name, tracks_[name], {"the job ended: " + reason, latest_, latest_});
}

void Timeline::add(const TrackName& name, const Slice& slice) {
  Track& track = tracks_[name];
  latest_ = std::max(latest_, slice.ended);
  if (++spans_ <= most_exact_slices) {
    return write(name, track, slice);
  }
  track.folded_start = track.folded++ == 0 ? slice.started : std::min(track.folded_start, slice.started);
  track.folded_end = std::max(track.folded_end, slice.ended);
  track.folded_time += slice.ended - slice.started;
  // So the file grows with the logarithm of the job.
  if (track.folded >= spans_ / 1000) {
    write_folded(name, track);
  }
}

void Timeline::write_folded(const TrackName& name, Track& track) {
  const std::string busy = nanoseconds_in_words(std::exchange(track.folded_time, 0));
  const std::uint64_t count = std::exchange(track.folded, 0);
  write(name, track,
        {fmt::format("{} spans", count),
         track.folded_start,
         track.folded_end,
         {{"spans", std::to_string(count)}, {"busy", busy}}});
}

void Timeline::write(const TrackName& name, Track& track, const Slice& slice) {
  if (const int thread = free_thread(name, track, slice); thread != 0) {
    append(text_, {{"ph", "X"},
                   {"name", slice.name},
                   {"pid", name.first},
                   {"tid", thread},
                   {"ts", microseconds_at(slice.started)},
                   {"dur", static_cast<double>(slice.ended - slice.started) / 1000},
                   {"args", slice.details}});
  }
}

/// 0 if there is none.
int Timeline::free_thread(const TrackName& name, Track& track, const Slice& slice) {
  // Slices that merely touch could overlap once a reader has rounded their times.
  auto thread = std::ranges::find_if(track.threads, [&](const auto& each) { return each.second + 1 < slice.started; });
  if (thread == track.threads.end()) {
    if (track.threads.size() == most_threads) {
      return 0;
    }
    if (track.threads.empty() && name.first >= first_device_process) {
      append(text_, naming("process_name", name.first, 0, name_of_device(start_, name.first - first_device_process)));
    }
    thread = track.threads.emplace(thread, ++last_thread_, 0);
    append(text_, naming("thread_name", name.first, last_thread_, name.second));
  }
  thread->second = slice.ended;
  return thread->first;
}

double Timeline::microseconds_at(std::uint64_t time) const {
  return static_cast<double>(time - std::min(time, start_.time())) / 1000;
}

std::string Timeline::take_text() { return std::exchange(text_, {}); }

std::string Timeline::closing_text() const {
  Timeline ending = *this;
  ending.text_.clear();
  for (auto& [name, track] : ending.tracks_) {
    if (track.folded != 0) {
      ending.write_folded(name, track);
    }
  }
  return ending.text_ + "\n]}\n";
}

}  // namespace tandem::client

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tandem/v1/trace.pb.h"

namespace tandem::client {

/// A job's timeline in the Trace Event Format, which Perfetto opens. The client, the compiler and each device are a
/// process there. Slices of one thread must not overlap, so a track takes as many threads as it has slices at once.
class Timeline {
 public:
  /// Beyond this many slices, each stands for a run of spans, and the runs grow with the job.
  static constexpr std::uint64_t most_exact_slices = 100'000;

  Timeline();

  void start(const v1::TraceStart& start) { start_ = start; }
  void add(const v1::NodeAdmitted& node, const v1::NodeEnded& ended);
  void add(const v1::Compilation& compilation);
  void add_ending(const std::string& reason);

  /// What is new since the last call. All of it so far and closing_text() make a JSON document.
  std::string take_text();
  [[nodiscard]] std::string closing_text() const;

 private:
  struct Slice {
    std::string name;
    std::uint64_t started = 0;
    std::uint64_t ended = 0;
    std::map<std::string, std::string> details = {};
  };

  struct Track {
    /// For each thread: its number, and when its latest slice ended.
    std::vector<std::pair<int, std::uint64_t>> threads;
    /// The spans that are being folded into one slice.
    std::uint64_t folded = 0;
    std::uint64_t folded_time = 0;
    std::uint64_t folded_start = 0;
    std::uint64_t folded_end = 0;
  };

  /// The process's number and the track's name.
  using TrackName = std::pair<std::uint32_t, std::string>;

  void add(const TrackName& name, const Slice& slice);
  void write(const TrackName& name, Track& track, const Slice& slice);
  void write_folded(const TrackName& name, Track& track);
  int free_thread(const TrackName& name, Track& track, const Slice& slice);
  [[nodiscard]] double microseconds_at(std::uint64_t time) const;

  v1::TraceStart start_;
  std::map<TrackName, Track> tracks_;
  std::uint64_t spans_ = 0;
  std::uint64_t latest_ = 0;
  int last_thread_ = 0;
  std::string text_;
};

}  // namespace tandem::client

// Small programs over a few images, run on a real executor either one command at a time or all at once.
#pragma once

#include <map>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "tests/executor/rig.hpp"

namespace tandem::daemon {

/// `name` is a kernel of pipeline.cpp, "copy" or "fill". The numbers name images.
struct Call {
  std::string name;
  int out = 0;
  int first = 0;
  int second = 0;
  std::uint64_t value = 0;
};

struct Pipeline {
  std::vector<Call> calls;
  /// Released before the wait.
  std::set<int> temporaries = {};
};

std::ostream& operator<<(std::ostream& stream, const Pipeline& pipeline);

class Pipelines {
 public:
  static constexpr int images = 6;
  static constexpr std::uint64_t width = 48;
  static constexpr std::uint64_t height = 160;
  static constexpr std::uint64_t pixels = width * height;

  struct Run {
    /// The content of each image that is kept.
    std::vector<std::string> results;
    std::uint64_t chained = 0;
    std::uint64_t fused = 0;
    std::vector<std::uint64_t> nodes = {};
  };

  /// On a device with a memory of its own, or else on the CPU with no other device.
  explicit Pipelines(bool on_accelerator);

  static std::vector<std::string> names();
  /// Whether a work-item reads only the pixels that it writes, so that the output may be an input.
  static bool works_in_place(const std::string& name);

  Run one_by_one(const Pipeline& pipeline) { return run(pipeline, false); }
  Run at_once(const Pipeline& pipeline) { return run(pipeline, true); }
  Rig& rig() { return rig_; }

 private:
  Run run(const Pipeline& pipeline, bool at_once);
  Step step_for(const Call& call);

  Rig rig_;
  std::uint32_t device_;
  std::map<std::string, std::uint64_t> kernels_;
};

}  // namespace tandem::daemon

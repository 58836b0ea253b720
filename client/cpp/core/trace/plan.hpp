// A job's graph, folded until it is small enough to look at.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tandem/v1/trace.pb.h"

namespace tandem::client {

/// Which commands share a box.
enum class Folding : std::uint8_t { none, same_work_and_memory, same_kernel };

/// The commands of a job as boxes and arrows.
struct Diagram {
  /// A chain, or the commands that became one kernel. 0 is none.
  using Group = std::size_t;

  /// Counts a few distinct texts, and no more.
  struct Tally {
    void add(const std::string& text);
    std::vector<std::pair<std::string, std::uint64_t>> counts;
    bool overflowed = false;
  };

  struct Box {
    v1::WorkKind kind = v1::WORK_KIND_MARKER;
    std::string name = {};
    Group chain = 0;
    Group fusion = 0;
    std::string first_place = {};
    std::uint64_t commands = 0;
    std::uint64_t unfinished = 0;
    std::uint64_t failures = 0;
    std::string first_failure = {};
    Tally sizes = {};
    Tally remarks = {};
    /// By device. Those of a chain are in its first command's box.
    std::map<std::uint32_t, std::uint64_t> run_times = {};
    std::uint64_t link_time = 0;
  };

  /// With neither kept nor temporary memory, it stands for an order that the program asked for.
  struct Arrow {
    /// Labels of the allocations that carry data along it.
    Tally kept;
    Tally temporary;
  };

  Folding folding = Folding::none;
  v1::TraceStart start;
  std::uint64_t commands = 0;
  std::vector<Box> boxes;
  std::map<std::pair<std::size_t, std::size_t>, Arrow> arrows;
};

/// Keeps a diagram for each Folding, and drops one when it outgrows `most_boxes`. So its memory depends on the job's
/// live allocations, and not on the number of commands.
class Plan {
 public:
  using Unfinished = std::map<std::uint64_t, v1::NodeAdmitted>;

  static constexpr std::size_t most_boxes = 60;

  Plan();

  void start(const v1::TraceStart& start);
  /// Takes nodes in the order in which they end. A chain's first node may still be among the `unfinished`.
  void add(const v1::NodeAdmitted& node, const v1::NodeEnded& ended, const Unfinished& unfinished);
  /// The least folded diagram that has room for these nodes too.
  [[nodiscard]] Diagram with_unfinished(const Unfinished& unfinished) const;

 private:
  static constexpr std::size_t foldings = 3;
  /// One number for each Folding.
  using PerFolding = std::array<std::size_t, foldings>;

  struct Folded {
    Diagram diagram;
    /// By the identities of the command, its chain and its fusion.
    std::map<std::array<std::size_t, 3>, std::size_t> boxes;
  };
  struct Remembered {
    PerFolding identities;
    PerFolding boxes;
    std::vector<std::uint64_t> temporaries;
  };
  struct Write {
    std::uint64_t begin;
    std::uint64_t end;
    std::uint64_t chain;
    PerFolding boxes;
  };
  struct Memory {
    std::string label;
    /// The latest last.
    std::vector<Write> writes;
  };

  void add(const v1::NodeAdmitted& node, const v1::NodeEnded& ended, const Unfinished& unfinished, bool finished);
  [[nodiscard]] PerFolding identities_of(std::uint64_t node, const Unfinished& unfinished) const;
  std::size_t box_for(std::size_t folding, const std::array<std::size_t, 3>& key, const v1::NodeAdmitted& node);
  void follow_data(const v1::MemoryUse& use, std::uint64_t chain, const PerFolding& boxes);
  template <typename Mark>
  void connect(const PerFolding& from, const PerFolding& to, Mark mark);

  std::array<std::optional<Folded>, foldings> folded_;
  /// The latest nodes to end, which are all that later ones name.
  std::unordered_map<std::uint64_t, Remembered> remembered_;
  std::deque<std::uint64_t> remembered_order_;
  /// By address.
  std::unordered_map<std::uint64_t, Memory> memories_;
  std::uint64_t memories_seen_ = 0;
};

}  // namespace tandem::client

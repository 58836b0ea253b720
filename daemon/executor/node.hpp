// A graph node as plain data, from the moment it is read until it ends.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "daemon/devices/device.hpp"
#include "daemon/executor/programs.hpp"
#include "daemon/executor/region.hpp"
#include "daemon/executor/story.hpp"
#include "scheduler/allocations.hpp"
#include "scheduler/footprint.hpp"
#include "scheduler/ids.hpp"

namespace tandem::daemon {

struct KnownSpeeds;

struct Launch {
  /// Null if the number was not defined.
  std::shared_ptr<Kernel> kernel;
  bool has_group_size = false;
  /// Its kernel, box and chosen group size are set once the kernel is analysed, and its mappings once it is placed.
  KernelLaunch call;
  /// Along which its box is cut, if it runs in tiles.
  std::uint32_t slab_dimension = 0;

  [[nodiscard]] bool empty() const { return std::ranges::count(call.geometry.global_size, 0) > 0; }
  /// Once it is bound. The arguments of a kernel that prints are not complete until it is launched.
  [[nodiscard]] bool prints() const { return !call.kernel->facts().print_calls().empty(); }
};

struct KernelWork {
  Launch launch;
  std::unique_ptr<Launch> combine;
  std::vector<scheduler::Range> partials;
  /// Kernels that are not analysed yet.
  int awaited_kernels = 0;
  /// What it may do to USM allocations beyond its arguments'.
  bool reads_anywhere = false;
  bool writes_anywhere = false;
  bool combining = false;

  [[nodiscard]] bool reaches_anywhere() const { return reads_anywhere || writes_anywhere; }
  Launch& current() { return combining ? *combine : launch; }
};

/// The launches of several nodes, which the first of those nodes carries out for all. Its footprint and allocations are
/// then those of the whole chain.
struct ChainWork {
  /// Bound and not empty, in an order in which they could run one by one. None prints or follows pointers of unknown
  /// origin.
  std::vector<Launch> launches;
  /// For each launch, the nodes that it stands for: several once it is fused.
  std::vector<std::vector<scheduler::NodeId>> origins;
  /// As in Chain.
  std::vector<scheduler::Range> temporaries;
  /// Once it has run: how the time divides among the launches, in any unit. Empty if that is not known.
  std::vector<double> shares;
  /// Whether any launch may have written anything.
  bool begun = false;
};

/// A view of the launches of a kernel node or a chain, in order.
class Launches {
 public:
  struct Iterator {
    const Launches* all;
    std::size_t index;

    Launch& operator*() const { return (*all)[index]; }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  Launches() = default;
  explicit Launches(std::span<Launch> first, Launch* last = nullptr) : first_(first), last_(last) {}

  [[nodiscard]] std::size_t size() const { return first_.size() + (last_ != nullptr ? 1 : 0); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  Launch& operator[](std::size_t index) const { return index < first_.size() ? first_[index] : *last_; }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }

 private:
  std::span<Launch> first_;
  Launch* last_ = nullptr;
};

struct CopyWork {
  Region destination;
  Region source;
};

struct UploadWork {
  Region destination;
  v1::UploadMode mode = v1::UPLOAD_MODE_INLINE;
  std::string data;
  /// For chunks: whether the client owes them and nobody has accepted them yet, and what the copy still waits for.
  bool owed = false;
  bool has_turn = false;
  bool arriving = false;
};

struct DownloadWork {
  Region source;
};

/// Brings its footprint to the host's memory, where the executor reads it once the node has ended.
struct PeekWork {};

/// A step that the executor takes itself, inside the Monitor, while the footprint is claimed in the host's memory.
struct HostWork {
  std::function<void()> step;
};

struct FillWork {
  scheduler::Range range;
  std::string pattern;
};

struct ReleaseWork {
  scheduler::Allocation* allocation = nullptr;
};

struct GateWork {
  bool opened = false;
  bool closed = false;
  std::string failure;
};

/// Also what a copy or fill of no bytes comes down to.
struct MarkerWork {};

struct Failure {
  v1::ErrorCode code;
  std::string message;
  /// The node that failed first.
  scheduler::NodeId cause;
};

struct Node {
  scheduler::NodeId id = scheduler::no_node;
  /// For a node that replays a recorded graph, and for the steps that it runs: that node. Steps are numbered from 1
  /// within their graph.
  scheduler::NodeId replay = scheduler::no_node;
  std::uint32_t step = 0;
  /// Of its command in the lane, counting from 1. A step has none.
  std::uint64_t position = 0;
  /// Nothing for the node device.
  std::optional<scheduler::DeviceId> requested_device;
  std::variant<MarkerWork, KernelWork, ChainWork, CopyWork, UploadWork, DownloadWork, PeekWork, HostWork, FillWork,
               ReleaseWork, GateWork>
      work;
  std::vector<scheduler::Use> footprint;
  /// Those that the footprint lies in, in order of address. They are not freed before the node ends.
  std::vector<scheduler::Allocation*> allocations;
  /// Whole allocations whose content is dead once it has ended. Every node that needs the content precedes it.
  std::vector<scheduler::Range> last_use_of;
  /// Null unless the job is being traced.
  std::unique_ptr<Story> story;
  /// A node that is found to be wrong still waits for its turn, and fails then.
  std::unique_ptr<Failure> failure;
  /// Roughly the memory that it takes here.
  std::size_t weight = 0;

  bool timed = false;
  std::uint64_t submitted = 0;
  std::uint64_t started = 0;
  std::uint64_t ended = 0;

  // From its turn onwards.
  scheduler::DeviceId device{};
  /// With several devices: what is known of its kernels' speed, and whether its launches have been fused.
  std::shared_ptr<KnownSpeeds> speeds;
  bool settled = false;

  /// Those that are not empty. None unless it is a kernel node or a chain.
  Launches launches();
  /// Its allocations as the CPU sees them.
  [[nodiscard]] std::vector<Mapping> host_mappings() const;
  /// Keeps the first failure only. The message gains the node's number, and its kernel's name.
  void fail(v1::ErrorCode code, std::string_view message, scheduler::NodeId cause = scheduler::no_node);
  /// Adds to `allocations` unless it is there, and counts the node as its user.
  void keep(scheduler::Allocation& allocation);
  void use(scheduler::Allocation& allocation, scheduler::Use use);
};

using Nodes = std::unordered_map<scheduler::NodeId, Node>;

}  // namespace tandem::daemon

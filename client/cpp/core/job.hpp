// The client core: one job on one server, as SYCL, OpenCL and the CLI all use it.
//
// Every call is thread-safe, and none waits for the server unless it says so. tandem/v1/commands.proto gives the
// meaning of nodes, accesses and failures.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cpp/core/error.hpp"
#include "tandem/v1/commands.pb.h"
#include "tandem/v1/node.pb.h"

namespace tandem::client {

class Graph;
class Ledger;
class Session;
struct Build;
struct Server;

/// The outcome of one node.
class Event {
 public:
  Event(Ledger& ledger, std::uint64_t node) : ledger_(&ledger), node_(node) {}

  [[nodiscard]] std::uint64_t node() const { return node_; }
  /// Whether it has ended, either way. For a copy to the client, the data has then arrived.
  [[nodiscard]] bool ended() const;
  /// Once ended: why it failed, if it did.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  /// Once ended, for a timed node that succeeded.
  [[nodiscard]] const v1::Timing& timing() const { return timing_ ? *timing_ : v1::Timing::default_instance(); }

 private:
  friend class Ledger;

  /// Followed only until the event has ended, which it does before its job goes.
  Ledger* ledger_;
  std::uint64_t node_;
  std::atomic<bool> ended_ = false;
  std::optional<Error> failure_;
  std::unique_ptr<v1::Timing> timing_;
  std::vector<std::function<void()>> callbacks_;
};
using EventPtr = std::shared_ptr<Event>;

/// An ordering domain on one device. Made by Job::make_queue.
class Queue;

/// A run of the CPU device's compute units.
struct ComputeUnits {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

struct QueueOptions {
  std::uint32_t device = 0;
  bool in_order = false;
  bool timed = false;
  /// Unless empty, the queue's kernels run on these only.
  ComputeUnits units = {};
};

struct Access {
  const void* address;
  std::size_t bytes;
  v1::AccessMode mode;
};

/// How a node is ordered in a queue that is in order.
enum class QueueRole : std::uint8_t {
  /// Behind all that came before.
  command,
  /// One of several nodes that make up a command or a frame, which a later node must join. It runs behind the commands.
  part,
  /// Like a command, except that later parts do not wait for it.
  end_of_frame,
};

/// Where a node goes and what it follows.
struct Placement {
  /// Null for a node outside any queue, such as a user event or a buffer's write-back.
  Queue* queue = nullptr;
  std::span<const EventPtr> after = {};
  std::span<const Access> accesses = {};
  /// For a queue that is not in order: whether the node runs behind all its earlier nodes, and whether all later ones
  /// run behind the node.
  bool behind_queue = false;
  bool holds_queue = false;
  QueueRole role = QueueRole::command;
  /// A node that must end first, however it ends.
  const Event* behind = nullptr;
  /// False keeps the node from being timed, whatever its queue.
  bool may_be_timed = true;
};

/// A program on the server, released with its last reference.
class Program {
 public:
  Program(std::shared_ptr<Session> session, v1::ProgramSource source);
  Program(const Program&) = delete;
  ~Program();

  /// Waits for the build. Throws Error if the job ends first.
  const v1::ProgramBuilt& built();
  [[nodiscard]] const std::shared_ptr<const v1::ProgramSource>& source() const { return source_; }

 private:
  friend class Kernel;

  std::shared_ptr<Session> session_;
  std::uint64_t id_;
  std::shared_ptr<Build> build_;
  std::shared_ptr<const v1::ProgramSource> source_;
  std::map<std::string, std::uint64_t> kernel_ids_;
};

/// Null if the build has no such kernel.
const v1::KernelSignature* find_signature(const v1::ProgramBuilt& built, const std::string& name);

/// One kernel of a program, which it keeps alive. Made by Job::kernel.
class Kernel;

/// Sizes have the fastest-moving dimension first.
struct Launch {
  [[nodiscard]] bool is_empty() const { return global_size[0] == 0 || global_size[1] == 0 || global_size[2] == 0; }

  const Kernel* kernel = nullptr;
  std::span<const std::byte> arguments = {};
  unsigned dimensions = 1;
  std::array<std::uint64_t, 3> global_size{1, 1, 1};
  std::optional<std::array<std::uint64_t, 3>> group_size = {};
  std::array<std::uint64_t, 3> global_offset{};
  std::size_t local_bytes = 0;
};

struct Reductions {
  std::span<const std::span<const std::byte>> partials;
  Launch combine;
};

/// Each end is either in an allocation of the job or in the client's own memory, which must then stay valid until the
/// copy ends. Both may be the client's. A pitch of 0 means that rows or slices lie back to back.
struct Copy {
  void* destination = nullptr;
  const void* source = nullptr;
  std::size_t row_bytes = 0;
  std::size_t rows = 1;
  std::size_t slices = 1;
  std::size_t destination_row_pitch = 0;
  std::size_t destination_slice_pitch = 0;
  std::size_t source_row_pitch = 0;
  std::size_t source_slice_pitch = 0;
};

struct Allocation {
  void* address;
  std::size_t bytes;
  v1::MemoryKind kind;
};

/// A gate that the caller closes itself: a host accessor, a map or a user event.
struct Gate {
  /// Ends when the gate's turn has come, or fails if the gate does. It is no node, so it cannot be a dependency.
  EventPtr opened;
  EventPtr closed;
};

/// A job that only builds programs has no memory, and need not wait for a place.
enum class Purpose : std::uint8_t { run, build };

/// What a kernel was made from.
struct KernelOrigin {
  std::shared_ptr<const v1::ProgramSource> source;
  std::string name;
};

/// After fork, the job stays the parent's: in the child every command fails, and nothing is sent or closed.
class Job {
 public:
  /// Opens a job of its own, which listings show under `name`. Waits; throws Error with the reason.
  Job(const Server& server, const std::string& name, Purpose purpose = Purpose::run);
  Job(const Job&) = delete;
  /// Fails the gates that are still open, waits for all other work, and closes the job.
  ~Job();

  /// The process's job, opened on first use on the server that the environment selects. Waits; throws Error with the
  /// reason. At exit, submitted work is finished and the job is closed.
  static std::shared_ptr<Job> shared();

  [[nodiscard]] std::uint64_t id() const;
  [[nodiscard]] const v1::NodeInfo& node() const;
  /// How many bytes may be allocated at once.
  [[nodiscard]] std::uint64_t memory_credit() const;
  /// Whether MEMORY_KIND_SHARED can be allocated.
  [[nodiscard]] bool shares_memory() const;

  /// Aligned to at least a page. Waits only if the credit is used up and releases are under way; throws Error if
  /// there is no room even then.
  void* allocate(std::size_t bytes, v1::MemoryKind kind, std::size_t alignment = 0);
  /// Frees an allocation once the nodes submitted so far are done with it.
  EventPtr release(void* address);
  /// The live allocation that holds `address`.
  [[nodiscard]] std::optional<Allocation> find_allocation(const void* address) const;
  /// All the live ones, by address.
  [[nodiscard]] std::vector<Allocation> allocations() const;
  /// The range that they are taken from.
  [[nodiscard]] std::span<const std::byte> addresses() const;

  std::shared_ptr<Program> build(v1::ProgramSource source);
  /// Builds a program whose #include lines may also name files under its -I folders and the working directory, and no
  /// others. Waits, once more for each level of inclusion.
  std::shared_ptr<Program> build_with_files(v1::ProgramSource source);
  std::shared_ptr<Kernel> kernel(const std::shared_ptr<Program>& program, const std::string& name);
  /// For a kernel's number in a message. Throws Error if its program has been released.
  [[nodiscard]] KernelOrigin origin_of(std::uint64_t kernel) const;

  std::shared_ptr<Queue> make_queue(QueueOptions options);

  // These throw Error, and submit nothing, if the command breaks the device's limits or leaves its allocation.
  EventPtr launch(const Placement& placement, const Launch& launch, const Reductions* reductions = nullptr);
  EventPtr copy(const Placement& placement, const Copy& copy);
  EventPtr fill(const Placement& placement, void* address, std::size_t bytes, std::span<const std::byte> pattern);
  /// Its timing begins with that of `timed_from`, if given, which must precede it.
  EventPtr marker(const Placement& placement, const EventPtr& timed_from = nullptr);
  EventPtr replay(const Placement& placement, const Graph& graph, std::uint32_t slot = 0);
  /// Runs `task` on a thread of the client when its turn comes. If it throws, the node fails.
  EventPtr host_task(const Placement& placement, std::function<void()> task);
  Gate gate(const Placement& placement);
  /// A non-empty `failure` fails the gate.
  void close_gate(const Gate& gate, const std::string& failure = {});

  /// Tells the server to start what it has gathered.
  void flush();
  /// Waits until the event has ended. If the job ends, every event ends, failed with ERROR_CODE_CONNECTION.
  void wait(const Event& event);
  /// Waits for all that was submitted to the queue.
  void wait(Queue& queue);
  /// Calls `callback` on a thread of the client, or at once if the event has ended.
  void when_ended(const EventPtr& event, std::function<void()> callback);
  /// The queue's failed events that no earlier call returned, oldest first.
  std::vector<EventPtr> take_failures(Queue& queue);

 private:
  friend class Graph;
  friend class Recorder;

  std::shared_ptr<Session> session_;
};

}  // namespace tandem::client

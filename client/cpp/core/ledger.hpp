// What the client has asked of its job and not yet seen answered, and the reading of the answers.
//
// Replies are read by whoever needs them. One waiting thread listens on the reply ring itself, and further ones wait
// for it, so a result reaches its waiter with no thread in between. The ledger's own thread listens only while a reply
// would start something in the client (a host task, an upload, a callback), and otherwise just empties the ring now and
// then.
//
// Replies take effect strictly in order, and a download's Completed holds up all later ones until its data has landed.
// Chunks bound for bytes that an earlier download may write wait for their Opened. So whatever followed a download on
// the server follows it in the client's memory too.
#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>
#include <variant>

#include "client/cpp/core/address_space.hpp"
#include "client/cpp/core/job.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "client/cpp/core/progress.hpp"
#include "client/cpp/core/task_pool.hpp"
#include "client/cpp/core/trace/trace.hpp"
#include "client/cpp/core/transfers.hpp"

namespace tandem::client {

class Mirrors;

class Queue : public std::enable_shared_from_this<Queue> {
 public:
  explicit Queue(QueueOptions options) : options_(options) {}
  [[nodiscard]] const QueueOptions& options() const { return options_; }

 private:
  friend class Ledger;

  const QueueOptions options_;
  std::list<std::uint64_t> unfinished_;
  /// The latest node that held the queue, and the latest that ran behind all of it. They may have ended. In a queue
  /// that is in order, each command does both.
  std::uint64_t last_holder_ = 0;
  std::uint64_t last_join_ = 0;
  std::vector<EventPtr> failures_;
};

struct Build {
  /// Once set, `result` no longer changes.
  std::atomic<bool> done = false;
  v1::ProgramBuilt result;
};

// What the client does for a node, beyond waiting for it.
struct ReleaseDuty {
  Allocation allocation;
};
struct UploadDuty {
  std::shared_ptr<Transfer> transfer;
  bool on_request;
};
struct DownloadDuty {
  std::shared_ptr<Transfer> transfer;
};
/// Has either an event to end or a task to run when its turn comes.
struct GateDuty {
  EventPtr opened = {};
  std::function<void(std::uint64_t node)> task = {};
  bool running = false;
  bool closed = false;
};
/// The node's timing begins with an earlier one's.
struct TimingDuty {
  EventPtr first;
};
using Duty = std::variant<std::monostate, ReleaseDuty, UploadDuty, DownloadDuty, GateDuty, TimingDuty>;

/// Thread-safe. It never sends a command and never runs the application's code under its lock, so reading replies
/// cannot be held up by a sender that waits for room.
class Ledger {
 public:
  Ledger(wire::Lanes& lanes, AddressSpace& addresses, Trace* trace = nullptr, Mirrors* mirrors = nullptr);

  /// Numbers the node, adds its dependencies and returns its event. The caller then sends it, in the order of the
  /// calls. If the job has ended, so has the event.
  EventPtr enter(v1::GraphNode& node, const Placement& placement, Duty duty);
  void enter_build(std::uint64_t program, std::shared_ptr<Build> build);
  /// The fastest way that reads the bytes only when no unfinished node can change them.
  v1::UploadMode upload_mode(const Region& source);
  /// Notes that the client is done with a gate. False if there is no need to send CloseGate.
  bool close_gate(std::uint64_t node);
  /// The unfinished gates that only the application can close.
  std::vector<std::uint64_t> held_gates();

  /// Takes in the replies that have arrived.
  void poll();
  void wait(const Event& event);
  void wait(Queue& queue);
  /// Throws Error if the job ends first.
  void wait(const Build& build);
  /// For all nodes entered so far, and for the callbacks that they cause.
  void wait_for_all();
  /// Back-pressure: waits while very many nodes are unfinished, unless they might be waiting for the caller.
  void wait_for_room();
  /// Repeats `attempt` as releases complete, until it returns true. False if it gives up.
  bool wait_for_releases(const std::function<bool()>& attempt);

  void when_ended(Event& event, std::function<void()> callback);
  std::vector<EventPtr> take_failures(Queue& queue);

  /// The job has ended: closes the lanes and fails all that is unfinished. The first reason stands.
  void end(const std::string& reason);
  /// Call after `end`.
  void join();

  /// In a forked child, which has none of the threads and must not touch the lanes or any lock, the job counts as
  /// ended.
  [[nodiscard]] bool inherited() const { return platform::fork_depth() != fork_depth_; }
  [[nodiscard]] EventPtr inherited_event();
  [[nodiscard]] static bool has_ended(const Event& event) { return event.ended_.load(std::memory_order_acquire); }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;
  using Extent = std::pair<const std::byte*, const std::byte*>;

  struct Entry {
    EventPtr event;
    std::shared_ptr<Queue> queue;
    std::list<std::uint64_t>::iterator place_in_queue;
    Duty duty;
    /// Whether the ledger's thread must listen for its Opened.
    bool awaits_opening = false;
  };

  // All of these need the lock.
  template <typename Condition>
  bool wait_until(Lock& lock, const Condition& condition, Deadline deadline = {});
  [[nodiscard]] WaitProgress::Unfinished unfinished_work() const;
  void listen(Lock& lock, Deadline deadline);
  bool take_replies();
  bool apply(v1::Reply& reply);
  void store(const v1::Downloaded& reply);
  Mirrors& mirrors();
  bool complete(v1::Completed& range);
  void open(std::uint64_t node);
  Entry& entry_of(std::uint64_t node);
  void order_in_queue(v1::GraphNode& node, const Placement& placement);
  void begin_duty(std::uint64_t node, Entry& entry);
  void end_duty(std::uint64_t node, Entry& entry, const std::optional<Error>& failure);
  void finish(std::uint64_t node, const std::optional<Error>& failure);
  void end_event(Event& event, const std::optional<Error>& failure);
  void fail_all(const std::string& reason);
  void add_interest();
  void rouse_watcher();
  [[nodiscard]] bool may_be_downloading_to(const Region& region) const;

  void watch();

  wire::Lanes& lanes_;
  AddressSpace& addresses_;
  Trace* const trace_;
  Mirrors* const mirrors_;
  const unsigned fork_depth_ = platform::fork_depth();
  TaskPool pool_;
  Transfers transfers_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Error> end_;
  std::uint64_t last_node_ = 0;
  std::unordered_map<std::uint64_t, Entry> unfinished_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Build>> builds_;
  /// Whether `unfinished_` is very large. Read without the lock.
  std::atomic<bool> crowded_ = false;

  /// Whether a thread is waiting on the reply ring, which no other may then touch.
  bool listening_ = false;
  v1::Reply reply_;
  /// Whether `reply_` is waiting for a download's data.
  bool stalled_ = false;

  std::size_t unclosed_gates_ = 0;
  /// Unfinished gates and uploads on request.
  std::size_t eager_blockers_ = 0;
  std::multiset<Extent> download_extents_;
  std::size_t longest_download_ = 0;

  /// How many things in the client wait to be started by a reply.
  std::size_t interests_ = 0;
  bool watcher_asleep_ = false;
  std::condition_variable watcher_roused_;
  std::thread::id watcher_id_;
  std::thread watcher_;
};

}  // namespace tandem::client

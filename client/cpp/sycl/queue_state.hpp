#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <sycl/queue.hpp>

#include "client/cpp/sycl/runtime.hpp"

namespace sycl::detail {

/// What a queue's host tasks threw. The client core carries only the message.
struct ThrownExceptions {
  std::mutex mutex;
  std::deque<std::exception_ptr> oldest_first;
};

/// Memory for the partial results of a launch's reductions.
struct Partials {
  void* address = nullptr;
  size_t bytes = 0;
  client::EventPtr last_use;
};

/// The events that a command was told to follow. They are held weakly, or a chain of commands would never be freed.
struct WaitList {
  struct Entry {
    std::weak_ptr<void> outcome;
    std::weak_ptr<QueueState> origin;
    std::weak_ptr<const WaitList> wait_list;
  };

  void add(const event& earlier) { entries.push_back({earlier.state(), earlier.origin_, earlier.wait_list_}); }

  std::vector<Entry> entries;
};

/// Shared by the copies of a queue and by its events. Thread-safe.
struct QueueState {
  QueueState(context scope, const device& member, async_handler handler, const property_list& properties);
  /// Hands on the failures that are known by then, but does not wait.
  ~QueueState();

  /// Takes the failures that have come in. If no handler will see them, the first is printed.
  void collect_failures();
  /// Gives the failures to the handler. With none, ends the program as the standard asks.
  void throw_asynchronous();

  /// Reuses memory where that holds up nothing, as allocating costs more than a small reduction.
  Partials take_partials(size_t bytes);
  void return_partials(Partials partials);

  const context owner;
  const device target;
  const client::QueueOptions options;
  const std::shared_ptr<client::Queue> core;
  const std::shared_ptr<ThrownExceptions> thrown = std::make_shared<ThrownExceptions>();
  /// A recorder whose vectors have grown already, so that most submissions allocate nothing.
  std::atomic<CommandGroup*> spare_commands = nullptr;
  /// Guarded by graph_mutex(). The flag spares other queues that lock, and may stay set after the graph has gone.
  std::weak_ptr<GraphState> recording_into;
  std::atomic<bool> may_be_recording = false;

 private:
  std::exception_ptr exception_for(const client::Error& failure);

  const async_handler handler_;
  std::mutex mutex_;
  std::vector<std::exception_ptr> failures_;
  std::vector<Partials> spare_partials_;
};

}  // namespace sycl::detail

#pragma once

#include <functional>
#include <memory>

#include "daemon/front/detached/journal.hpp"
#include "daemon/front/detached/reply_listener.hpp"

namespace tandem::daemon {

/// Takes a client's place at one executor, and runs detached jobs there that are kin, one after another.
class Driver {
 public:
  /// Puts pieces of results in the journal.
  using Store = std::function<void(std::span<const UnstoredPiece>)>;

  Driver(std::shared_ptr<Job> executor, JournalFile& journal);
  ~Driver();

  [[nodiscard]] Job& executor() const { return *executor_; }

  /// Returns a success, or nothing if the executor has ended. It is of no further use then, or if this throws.
  std::optional<RunOutcome> run(const ReadyJob& job, const Store& store);

  // Of the present or latest run. Any thread may ask.
  [[nodiscard]] v1::Progress progress() const;
  [[nodiscard]] std::string log(std::size_t offset = 0) const { return listener_.log(offset); }
  /// Starts the count of these, and of the executor's time limits.
  void begin(const ReadyJob& job);

 private:
  /// Thrown when a lane closes.
  struct Ended {};

  void send(const v1::Command& command);
  /// Sends a node that runs after the previous one, and returns its id.
  std::uint64_t send_node(const std::function<void(v1::GraphNode&)>& describe);
  void flush();
  void send_commands(const StoredContent& commands);
  void upload(std::uint64_t address, const StoredContent& content);
  void replay(const v1::Submission& submission);
  std::uint64_t ask_for(const v1::Range& range);
  void release(const v1::Submission& submission);
  std::string collect(std::uint64_t node, const StoredContent& result, RunOutcome& outcome, const Store& store);
  std::string read_chunks(std::uint64_t node, std::size_t bytes);

  const std::shared_ptr<Job> executor_;
  JournalFile& journal_;
  wire::Lanes& lanes_;
  bool has_programs_ = false;
  std::uint64_t last_node_ = 0;
  /// What is left of the download chunk that is being read.
  std::uint64_t chunk_left_ = 0;

  mutable std::mutex mutex_;
  v1::JobInfo at_beginning_;
  std::uint64_t replays_ = 0;
  std::uint64_t first_replay_ = UINT64_MAX;

  ReplyListener listener_;
};

}  // namespace tandem::daemon

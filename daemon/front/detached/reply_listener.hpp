#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "daemon/front/jobs/job.hpp"
#include "tandem/v1/commands.pb.h"

namespace tandem::daemon {

/// Reads the replies of an executor whose nodes each run after the one before, on a thread of its own. The executor is
/// not trusted, so what is kept of them is bounded. The first failure ends the job. Thread-safe.
class ReplyListener {
 public:
  /// The job must have ended before this is destroyed.
  ReplyListener(Job& job, wire::Ring& replies);

  /// These waits return nothing if the job ends first.
  bool await_completion(std::uint64_t node);
  /// Before the node is sent: it copies so few bytes to the client that they come in a reply.
  void expect_download(std::uint64_t node, std::size_t bytes);
  std::optional<std::string> await_download(std::uint64_t node);

  /// The nodes up to this one have succeeded.
  [[nodiscard]] std::uint64_t completed() const;
  /// What kernels have printed, from an offset on.
  [[nodiscard]] std::string log(std::size_t offset = 0) const;
  void clear_log();

 private:
  struct Download {
    std::size_t bytes;
    std::optional<std::string> data = {};
  };

  bool read_reply();
  void hear(int kind, const std::string& body);

  Job& job_;
  wire::Ring& replies_;
  mutable std::mutex mutex_;
  std::condition_variable heard_;
  bool ended_ = false;
  std::uint64_t completed_ = 0;
  std::uint64_t awaited_ = 0;
  std::map<std::uint64_t, Download> downloads_;
  std::string log_;
  std::jthread thread_;
};

}  // namespace tandem::daemon

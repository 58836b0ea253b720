#pragma once

#include <atomic>

#include "daemon/front/detached/job_queue.hpp"

namespace tandem::daemon {

/// What users can ask about detached jobs; detached.proto has the contracts. Requests that are not granted throw
/// Refusal or DatabaseError. Thread-safe.
class DetachedJobs {
 public:
  DetachedJobs(const JobContext& context, JobTable& jobs, Arbiter& arbiter, const std::filesystem::path& journal_file);

  v1::SubmitResponse submit(const User& user, const v1::SubmitRequest& request);
  /// Takes pieces for as long as `next` gives them.
  void upload(const User& user, const std::function<bool(v1::Piece&)>& next);
  v1::DetachedJobs get(const User& user, const v1::GetRequest& request);
  v1::DetachedJobs list(const User& user, const v1::ListRequest& request);
  v1::LogPart read_log(const User& user, const v1::ReadLogRequest& request);
  /// Gives pieces for as long as `take` takes them.
  void download(const User& user, const v1::DownloadRequest& request,
                const std::function<bool(const v1::Piece&)>& take);
  void remove(const User& user, const v1::RemoveRequest& request);
  /// False if the user has no such detached job. One that has ended stays as it is.
  bool cancel(const User& user, std::uint64_t id);
  /// Why the journal can take no job; empty if it can.
  std::string trouble();

  Journal& journal() { return journal_; }
  JobQueue& queue() { return queue_; }
  /// When data last came or went; nothing while any job has yet to end.
  std::optional<Clock::time_point> idle_since();

 private:
  void complete(v1::DetachedJob& job) const;

  const JobContext& context_;
  JobTable& jobs_;
  Journal journal_;
  std::atomic<Clock::time_point> last_transfer_ = Clock::now();
  JobQueue queue_;
};

}  // namespace tandem::daemon

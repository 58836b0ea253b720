// The record of detached jobs: what was submitted, and what became of it.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "daemon/front/detached/contents.hpp"
#include "daemon/front/identity/user.hpp"

namespace tandem::daemon {

/// A job that is ready to run.
struct ReadyJob {
  std::uint64_t id;
  /// Enough for Directory::again.
  User owner;
  std::string kin;
  v1::Submission submission;
  /// By Places.
  std::vector<StoredContent> contents;
};

/// How one run of a job ended.
struct RunOutcome {
  enum Kind : std::uint8_t {
    succeeded,
    /// Another run would end the same way.
    failed,
    /// Its executor died, which is likely to be the job's fault.
    crashed,
    /// A device failed, the machine went down or the executor was killed, which is not.
    mishap,
    /// The daemon is stopping, or cannot go on with it for now.
    interrupted,
  };

  Kind kind;
  std::string reason = {};
  /// For a mishap: whether a device has to come back first.
  bool awaits_device = false;
  /// These two only if it was started.
  std::optional<v1::Progress> progress = {};
  std::string log = {};
  /// On success: the hash of each output, and the pieces that are not in the journal yet.
  std::vector<std::string> hashes = {};
  std::vector<UnstoredPiece> pieces = {};
};

/// Thread-safe. Calls throw DatabaseError, and Refusal for what a user may not do.
class Journal {
 public:
  static constexpr std::uint64_t most_crashes = 3;
  static constexpr std::uint64_t most_mishaps = 10;

  /// Queues again the jobs that were running. `boot` differs each time that the machine starts.
  Journal(const std::filesystem::path& file, const std::string& boot);

  JournalFile& file() { return file_; }
  /// Above that of every job that it has ever held.
  std::uint64_t next_id();

  // For users.

  /// The submissions must have been checked. `new_id` gives ascending ids.
  v1::SubmitResponse submit(const User& user, const v1::SubmitRequest& request,
                            const std::function<std::uint64_t()>& new_id);
  v1::DetachedJob get(const User& user, std::uint64_t id);
  /// Nothing if there is no such job that the user may see.
  std::optional<v1::JobState> state(const User& user, std::uint64_t id);
  /// 0 if the user has none.
  std::uint64_t find_key(const User& user, const std::string& key);
  v1::DetachedJobs list(const User& user, const v1::ListRequest& request);
  std::string log(std::uint64_t id);
  /// Of a job that has succeeded.
  StoredContent result(const User& user, const v1::ResultOf& result);
  void cancel(std::uint64_t id, const std::string& reason);
  void remove(const User& user, std::span<const std::uint64_t> ids);

  // For running jobs.

  /// Those who have jobs queued.
  std::vector<std::string> queued_owners();
  /// The owner's most urgent, or the oldest of the kin. Never one of `taken`.
  std::optional<ReadyJob> next_of_owner(const std::string& owner, const std::set<std::uint64_t>& taken);
  std::optional<ReadyJob> next_of_kin(const std::string& kin, const std::set<std::uint64_t>& taken);
  /// False if it has been cancelled.
  bool start(std::uint64_t id);
  /// Ends the job, or queues it again. One that has been cancelled keeps only the run's log and progress.
  void finish(const ReadyJob& job, const RunOutcome& outcome);

  /// All users' jobs, by state.
  std::map<v1::JobState, std::uint64_t> counts();
  /// Does a little of forgetting what is past its time and freeing the disk. Returns whether more is to be done now.
  bool tidy(std::chrono::seconds keep_time);
  /// When the earliest of the ended jobs ended; 0 if there is none.
  std::int64_t earliest_end();

 private:
  JournalFile file_;
};

}  // namespace tandem::daemon

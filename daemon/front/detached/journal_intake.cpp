// Entering submissions in the journal.
#include <fmt/core.h>

#include <map>

#include "daemon/front/detached/records.hpp"
#include "daemon/front/detached/submission.hpp"
#include "daemon/front/jobs/job.hpp"
#include "wire/detached_limits.hpp"

namespace tandem::daemon {
namespace {

/// An upload that has stood still for this long gives way to others of its owner, if the quota is short.
constexpr std::int64_t upload_patience_seconds = 60;

/// One call to Submit, inside its transaction.
class Intake {
 public:
  Intake(Database& database, const JournalFile& file, const User& user, const v1::SubmitRequest& request)
      : database_(database), file_(file), user_(user), request_(request) {
    for (const std::string& content : request.contents()) {
      enclosed_.emplace(support::sha256(content), content);
    }
  }

  v1::SubmitResponse take(const std::function<std::uint64_t()>& new_id) {
    const std::uint64_t used_before = used_bytes();
    std::uint64_t promised_bytes = 0;
    for (const v1::Submission& submission : request_.submissions()) {
      if (find_earlier(submission) == 0) {
        promised_bytes += claim_contents(submission);
      }
    }
    // A refusal should come before the uploads.
    require_room(used_before, promised_bytes);
    if (response_.missing().empty()) {
      for (const v1::Submission& submission : request_.submissions()) {
        const std::uint64_t earlier = find_earlier(submission);
        response_.add_jobs(earlier != 0 ? earlier : add_job(submission, new_id()));
      }
    }
    return std::move(response_);
  }

 private:
  std::uint64_t used_bytes() { return records::used_bytes(database_, user_); }

  std::uint64_t find_earlier(const v1::Submission& submission) {
    const std::uint64_t id = records::find_key(database_, user_, submission.key());
    if (id != 0 && records::submission(database_, id).SerializeAsString() != submission.SerializeAsString()) {
      throw Refusal(grpc::ALREADY_EXISTS,
                    fmt::format("job {} has the key {:?}, but is another job", id, submission.key()));
    }
    return id;
  }

  /// Returns what else the job will take.
  std::uint64_t claim_contents(const v1::Submission& submission) {
    claim(submission.programs());
    claim(submission.graphs());
    for (const v1::JobInput& input : submission.inputs()) {
      if (input.has_result()) {
        require_allocated(submission, input.address(), own_result(input.result()).bytes);
      } else {
        claim(input.content());
      }
    }
    std::uint64_t bytes = 1024 + submission.ByteSizeLong();
    for (const v1::JobOutput& output : submission.outputs()) {
      bytes += 256 + output.range().bytes();
    }
    return bytes;
  }

  /// An administrator's job would otherwise keep data on another's quota.
  StoredContent own_result(const v1::ResultOf& result) {
    return records::result(database_, {.key = user_.key, .name = {}, .label = {}}, result);
  }

  void claim(const v1::Content& content) {
    const auto [entry, is_new] = claimed_.try_emplace({content.sha256(), content.bytes()});
    if (!is_new) {
      return;
    }
    const StoredContent stored = contents::claim_upload(database_, user_.key, content);
    entry->second = stored.id;
    if (stored.is_whole()) {
      return;
    }
    const auto enclosed = enclosed_.find(content.sha256());
    if (content.bytes() == 0) {
      contents::seal(database_, stored.id, content.sha256());
    } else if (enclosed != enclosed_.end() && enclosed->second.size() == content.bytes() &&
               content.bytes() <= wire::piece_bytes) {
      contents::store(database_, std::array{UnstoredPiece{stored.id, 0, std::string(enclosed->second)}});
      contents::seal(database_, stored.id, content.sha256());
    } else {
      v1::Missing& missing = *response_.add_missing();
      missing.set_sha256(content.sha256());
      missing.set_offset(contents::resume_offset(database_, stored));
      missing_bytes_ += content.bytes() - missing.offset();
    }
  }

  void require_room(std::uint64_t used_before, std::uint64_t promised_bytes) {
    const std::uint64_t needed = used_bytes() - used_before + promised_bytes;
    if (needed == 0) {
      return;
    }
    const std::uint64_t quota = user_.limits.stored_bytes();
    if (used_before + needed > quota) {
      contents::give_up_idle(database_, user_.key, std::time(nullptr) - upload_patience_seconds);
    }
    if (const std::uint64_t used = used_bytes() + promised_bytes - needed; used + needed > quota) {
      const auto in_mib = [](std::uint64_t bytes) { return static_cast<double>(bytes) / mebibyte; };
      throw Refusal(grpc::RESOURCE_EXHAUSTED,
                    fmt::format("the submission needs {:.1f} MiB of disk, and your jobs have {:.1f} of the {:.1f} "
                                "allowed (disk_mib); `tandem remove` frees what ended jobs hold",
                                in_mib(needed), in_mib(used), in_mib(quota)));
    }
    file_.require_room(missing_bytes_ + promised_bytes);
  }

  std::uint64_t add_job(const v1::Submission& submission, std::uint64_t id) {
    std::size_t place = 0;
    const auto use = [&](std::uint64_t content) {
      database_.change("INSERT INTO uses VALUES (?, ?, ?)", id, place++, content);
    };
    const auto use_upload = [&](const v1::Content& content) { use(claimed_.at({content.sha256(), content.bytes()})); };
    std::uint64_t awaited = 0;
    use_upload(submission.programs());
    use_upload(submission.graphs());
    for (const v1::JobInput& input : submission.inputs()) {
      if (!input.has_result()) {
        use_upload(input.content());
        continue;
      }
      const StoredContent result = own_result(input.result());
      use(result.id);
      if (!result.is_whole() &&
          database_.change("INSERT OR IGNORE INTO awaits VALUES (?, ?)", input.result().job(), id)) {
        ++awaited;
      }
    }
    for (const v1::JobOutput& output : submission.outputs()) {
      use(contents::add_result(database_, user_.key, output.range().bytes()));
    }

    v1::Progress progress;
    progress.set_replays(total_replays(submission));
    database_.change(
        "INSERT INTO jobs (id, owner, key, credential, uid, label, name, rank, kin, state, awaited, submitted, "
        "progress, submission) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, unixepoch(), ?, ?)",
        id, user_.key, submission.key(), user_.credential, user_.uid.value_or(0), user_.label,
        printable(submission.name()), rank_of(submission.priority()), kin_of(user_.key, submission), awaited,
        Bytes{progress.SerializeAsString()}, Bytes{submission.SerializeAsString()});
    database_.change("UPDATE node SET next_job = ?", id + 1);
    return id;
  }

  Database& database_;
  const JournalFile& file_;
  const User& user_;
  const v1::SubmitRequest& request_;
  /// By hash.
  std::map<std::string, std::string_view> enclosed_;
  /// Contents' ids, by hash and size.
  std::map<std::pair<std::string, std::uint64_t>, std::uint64_t> claimed_;
  std::uint64_t missing_bytes_ = 0;
  v1::SubmitResponse response_;
};

}  // namespace

v1::SubmitResponse Journal::submit(const User& user, const v1::SubmitRequest& request,
                                   const std::function<std::uint64_t()>& new_id) {
  v1::SubmitResponse response;
  file_.write(Database::Outlasts::power_cut, [&](Database& database) {
    response = Intake(database, file_, user, request).take(new_id);
    // A repeated call changes nothing else, yet the daemon may have died before the first was safe on disk.
    database.change("UPDATE node SET submissions = submissions + 1");
  });
  file_.settle();
  return response;
}

}  // namespace tandem::daemon

#include "daemon/front/detached/journal.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/front/detached/records.hpp"
#include "daemon/front/detached/submission.hpp"
#include "wire/detached_limits.hpp"
#include "wire/job_states.hpp"

namespace tandem::daemon {
namespace {

using enum Database::Outlasts;

constexpr std::int64_t idle_upload_seconds = 7 * 24 * 3600;

v1::DetachedJob read_job(Database& database, std::uint64_t id) {
  Rows row = database.query(
      "SELECT name, label, rank, state, reason, submitted, started, ended, starts, progress, awaited FROM jobs "
      "WHERE id = ?",
      id);
  if (!row.next()) {
    throw records::no_such_job(id);
  }
  v1::DetachedJob job;
  job.set_job(id);
  job.set_name(row.bytes(0));
  job.set_user(row.bytes(1));
  job.set_priority(std::array{v1::PRIORITY_LOW, v1::PRIORITY_NORMAL, v1::PRIORITY_HIGH}.at(row.number(2)));
  job.set_state(static_cast<v1::JobState>(row.number(3)));
  const bool awaits = job.state() == v1::JOB_STATE_QUEUED && row.number(10) > 0;
  job.set_reason(awaits ? "it needs the results of a job that has not ended" : row.bytes(4));
  job.set_submitted(static_cast<std::int64_t>(row.number(5)));
  job.set_started(static_cast<std::int64_t>(row.number(6)));
  job.set_ended(static_cast<std::int64_t>(row.number(7)));
  job.set_starts(row.number(8));
  job.mutable_progress()->ParseFromString(row.bytes(9));
  return job;
}

std::optional<ReadyJob> first_free(Database& database, Rows ids, const std::set<std::uint64_t>& taken) {
  while (ids.next()) {
    const std::uint64_t id = ids.number(0);
    if (taken.contains(id)) {
      continue;
    }
    Rows row = database.query("SELECT owner, label, credential, uid, kin FROM jobs WHERE id = ?", id);
    row.next();
    User owner{.key = row.bytes(0), .name = {}, .label = row.bytes(1), .credential = row.bytes(2)};
    if (owner.credential.empty()) {
      owner.uid = row.number(3);
    }
    return ReadyJob{id, owner, row.bytes(4), records::submission(database, id), records::contents(database, id)};
  }
  return std::nullopt;
}

/// After a run that might go better next time.
void queue_again(Database& database, std::uint64_t id, RunOutcome::Kind kind, const std::string& reason) {
  database.change("UPDATE jobs SET state = 1, reason = ?, crashes = crashes + ?, mishaps = mishaps + ? WHERE id = ?",
                  kind == RunOutcome::interrupted ? reason : "it is to run again: " + reason,
                  kind == RunOutcome::crashed, kind == RunOutcome::mishap, id);
  if (database.number("SELECT crashes FROM jobs WHERE id = ?", id) >= Journal::most_crashes) {
    records::end_badly(database, id, v1::JOB_STATE_FAILED,
                       fmt::format("it crashed {} times, and is not tried again: {}", Journal::most_crashes, reason));
  } else if (database.number("SELECT mishaps FROM jobs WHERE id = ?", id) >= Journal::most_mishaps) {
    records::end_badly(
        database, id, v1::JOB_STATE_FAILED,
        fmt::format("it was taken down {} times, and is not tried again: {}", Journal::most_mishaps, reason));
  }
}

void succeed(Database& database, const ReadyJob& job, const RunOutcome& outcome) {
  contents::store(database, outcome.pieces);
  for (std::size_t place = Places::first_output(job.submission); const std::string& hash : outcome.hashes) {
    contents::seal(database, job.contents.at(place++).id, hash);
  }
  database.change("UPDATE jobs SET state = 3, reason = '', ended = unixepoch() WHERE id = ?", job.id);
  database.change("UPDATE jobs SET awaited = awaited - 1 WHERE id IN (SELECT job FROM awaits WHERE producer = ?)",
                  job.id);
  database.change("DELETE FROM awaits WHERE producer = ?", job.id);
}

std::vector<std::uint64_t> numbers(Rows rows) {
  std::vector<std::uint64_t> found;
  while (rows.next()) {
    found.push_back(rows.number(0));
  }
  return found;
}

}  // namespace

Journal::Journal(const std::filesystem::path& file, const std::string& boot) : file_(file) {
  bool same_boot = false;
  std::vector<std::uint64_t> running;
  file_.read([&](Database& database) {
    same_boot = database.number("SELECT boot = ? FROM node", boot) != 0;
    if (database.number("SELECT sum(jobs) FROM counts WHERE state = 2") > 0) {
      running = numbers(database.query("SELECT id FROM jobs WHERE state = 2"));
    }
  });
  if (same_boot && running.empty()) {
    return;
  }
  // A confined job cannot kill the daemon, but one that hangs a GPU may take the machine down each time.
  file_.write_in_need(power_cut, [&](Database& database) {
    for (const std::uint64_t id : running) {
      same_boot ? queue_again(database, id, RunOutcome::interrupted, "it is to run again: the daemon died")
                : queue_again(database, id, RunOutcome::mishap, "the machine went down");
    }
    database.change("UPDATE node SET boot = ?", boot);
  });
}

std::uint64_t Journal::next_id() {
  return file_.read([&](Database& database) { return database.number("SELECT next_job FROM node"); });
}

// -------------------------------------------------------------------------------------------------------- For users

v1::DetachedJob Journal::get(const User& user, std::uint64_t id) {
  v1::DetachedJob job;
  file_.read([&](Database& database) {
    const bool has_results = records::state(database, user, id) == v1::JOB_STATE_SUCCEEDED;
    job = read_job(database, id);
    const v1::Submission submission = records::submission(database, id);
    job.set_key(submission.key());
    const auto contents = has_results ? records::contents(database, id) : std::vector<StoredContent>();
    for (std::size_t place = Places::first_output(submission); const v1::JobOutput& output : submission.outputs()) {
      v1::Result& result = *job.add_results();
      *result.mutable_output() = output;
      result.set_sha256(has_results ? contents.at(place++).sha256 : "");
    }
  });
  return job;
}

std::optional<v1::JobState> Journal::state(const User& user, std::uint64_t id) {
  return file_.read([&](Database& database) { return records::find_state(database, user, id); });
}

std::uint64_t Journal::find_key(const User& user, const std::string& key) {
  return file_.read([&](Database& database) { return records::find_key(database, user, key); });
}

v1::DetachedJobs Journal::list(const User& user, const v1::ListRequest& request) {
  const std::uint64_t before = request.before() != 0 ? std::min<std::uint64_t>(request.before(), INT64_MAX) : INT64_MAX;
  const std::uint64_t limit = std::min<std::uint64_t>(request.limit(), wire::max_jobs_per_call);
  v1::DetachedJobs listing;
  file_.read([&](Database& database) {
    for (const std::uint64_t id :
         numbers(user.administrator
                     ? database.query("SELECT id FROM jobs WHERE id < ? ORDER BY id DESC LIMIT ?", before, limit)
                     : database.query("SELECT id FROM jobs WHERE owner = ? AND id < ? ORDER BY id DESC LIMIT ?",
                                      user.key, before, limit))) {
      *listing.add_detached() = read_job(database, id);
    }
    if (request.before() != 0) {
      return;
    }
    Rows counts = database.query("SELECT state, sum(jobs) FROM counts WHERE jobs > 0 AND (owner = ? OR ?) GROUP BY 1",
                                 user.key, user.administrator);
    while (counts.next()) {
      (*listing.mutable_counts())[wire::state_name(static_cast<v1::JobState>(counts.number(0)))] = counts.number(1);
    }
    listing.mutable_storage()->set_used_bytes(records::used_bytes(database, user));
    listing.mutable_storage()->set_quota_bytes(user.limits.stored_bytes());
  });
  return listing;
}

std::string Journal::log(std::uint64_t id) {
  return file_.read([&](Database& database) {
    Rows row = database.query("SELECT text FROM logs WHERE job = ?", id);
    return row.next() ? row.bytes(0) : "";
  });
}

StoredContent Journal::result(const User& user, const v1::ResultOf& result) {
  StoredContent content = file_.read([&](Database& database) { return records::result(database, user, result); });
  if (!content.is_whole()) {
    throw Refusal(grpc::FAILED_PRECONDITION, fmt::format("job {} has not ended yet", result.job()));
  }
  return content;
}

void Journal::cancel(std::uint64_t id, const std::string& reason) {
  file_.write_in_need(power_cut,
                      [&](Database& database) { records::end_badly(database, id, v1::JOB_STATE_CANCELLED, reason); });
}

void Journal::remove(const User& user, std::span<const std::uint64_t> ids) {
  file_.write_in_need(power_cut, [&](Database& database) {
    for (const std::uint64_t id : ids) {
      if (const auto state = records::find_state(database, user, id); state && wire::has_ended(*state)) {
        database.change("DELETE FROM jobs WHERE id = ?", id);
      } else if (state) {
        throw Refusal(grpc::FAILED_PRECONDITION, fmt::format("job {} has not ended; cancel it first", id));
      }
    }
  });
}

// ------------------------------------------------------------------------------------------------- For running jobs

std::vector<std::string> Journal::queued_owners() {
  std::vector<std::string> owners;
  file_.read([&](Database& database) {
    for (Rows rows = database.query("SELECT owner FROM counts WHERE state = 1 AND jobs > 0"); rows.next();) {
      owners.push_back(rows.bytes(0));
    }
  });
  return owners;
}

std::optional<ReadyJob> Journal::next_of_owner(const std::string& owner, const std::set<std::uint64_t>& taken) {
  return file_.read([&](Database& database) {
    return first_free(database,
                      database.query("SELECT id FROM jobs INDEXED BY ready_jobs WHERE owner = ? AND state = 1 AND "
                                     "awaited = 0 ORDER BY rank DESC, id",
                                     owner),
                      taken);
  });
}

std::optional<ReadyJob> Journal::next_of_kin(const std::string& kin, const std::set<std::uint64_t>& taken) {
  return file_.read([&](Database& database) {
    return first_free(
        database,
        database.query(
            "SELECT id FROM jobs INDEXED BY ready_kin WHERE kin = ? AND state = 1 AND awaited = 0 ORDER BY id", kin),
        taken);
  });
}

bool Journal::start(std::uint64_t id) {
  bool started = false;
  file_.write(crash, [&](Database& database) {
    started = database.change(
        "UPDATE jobs SET state = 2, started = unixepoch(), starts = starts + 1, reason = '' WHERE id = ? AND ended = 0",
        id);
  });
  return started;
}

void Journal::finish(const ReadyJob& job, const RunOutcome& outcome) {
  const auto record = [&](Database& database) {
    if (outcome.progress && database.change("UPDATE jobs SET progress = ? WHERE id = ?",
                                            Bytes{outcome.progress->SerializeAsString()}, job.id)) {
      database.change("DELETE FROM logs WHERE job = ?", job.id);
      if (!outcome.log.empty()) {
        database.change("INSERT INTO logs VALUES (?, ?, ?)", job.id, job.owner.key, Bytes{outcome.log});
      }
    }
    if (database.number("SELECT ended = 0 FROM jobs WHERE id = ?", job.id) == 0) {
      return;
    }
    if (outcome.kind == RunOutcome::succeeded) {
      succeed(database, job, outcome);
    } else if (outcome.kind == RunOutcome::failed) {
      records::end_badly(database, job.id, v1::JOB_STATE_FAILED, outcome.reason);
    } else {
      queue_again(database, job.id, outcome.kind, outcome.reason);
    }
  };
  // If a power cut takes the record, the job runs again.
  file_.write(crash, record);
  file_.settle();
}

// ----------------------------------------------------------------------------------------------------------- Upkeep

std::map<v1::JobState, std::uint64_t> Journal::counts() {
  std::map<v1::JobState, std::uint64_t> counts;
  file_.read([&](Database& database) {
    for (Rows rows = database.query("SELECT state, sum(jobs) FROM counts GROUP BY 1"); rows.next();) {
      counts[static_cast<v1::JobState>(rows.number(0))] = rows.number(1);
    }
  });
  return counts;
}

bool Journal::tidy(std::chrono::seconds keep_time) {
  const std::int64_t now = std::time(nullptr);
  bool busy = false;
  file_.write_in_need(crash, [&](Database& database) {
    contents::give_up_idle(database, "", now - idle_upload_seconds);
    busy = contents::sweep(database) ||
           database.change("DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE ended > 0 AND ended <= ? LIMIT 64)",
                           now - keep_time.count());
  });
  return busy || file_.shrink();
}

std::int64_t Journal::earliest_end() {
  return static_cast<std::int64_t>(
      file_.read([](Database& database) { return database.number("SELECT min(ended) FROM jobs WHERE ended > 0"); }));
}

}  // namespace tandem::daemon

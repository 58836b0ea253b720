#include "daemon/front/detached/records.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/front/detached/submission.hpp"
#include "daemon/front/log.hpp"

namespace tandem::daemon::records {

Refusal no_such_job(std::uint64_t id) {
  return {grpc::NOT_FOUND, fmt::format("you have no detached job {} on this daemon", id)};
}

std::optional<v1::JobState> find_state(Database& database, const User& user, std::uint64_t id) {
  const std::uint64_t state =
      database.number("SELECT state FROM jobs WHERE id = ? AND (owner = ? OR ?)", id, user.key, user.administrator);
  return state != 0 ? std::optional(static_cast<v1::JobState>(state)) : std::nullopt;
}

v1::JobState state(Database& database, const User& user, std::uint64_t id) {
  const auto found = find_state(database, user, id);
  if (!found) {
    throw no_such_job(id);
  }
  return *found;
}

std::uint64_t find_key(Database& database, const User& user, const std::string& key) {
  return database.number("SELECT id FROM jobs WHERE owner = ? AND key = ?", user.key, key);
}

std::uint64_t used_bytes(Database& database, const User& user) {
  return database.number("SELECT bytes FROM accounts WHERE owner = ?", user.key);
}

v1::Submission submission(Database& database, std::uint64_t id) {
  Rows row = database.query("SELECT submission FROM jobs WHERE id = ?", id);
  v1::Submission submission;
  if (!row.next() || !submission.ParseFromString(row.bytes(0))) {
    throw DatabaseError(fmt::format("the journal's record of job {} is damaged", id), false);
  }
  return submission;
}

std::vector<StoredContent> contents(Database& database, std::uint64_t id) {
  std::vector<StoredContent> found;
  Rows rows = database.query(
      "SELECT id, bytes, sha256 FROM uses JOIN contents ON id = content WHERE job = ? ORDER BY place", id);
  while (rows.next()) {
    found.push_back({rows.number(0), rows.number(1), rows.bytes(2)});
  }
  return found;
}

StoredContent result(Database& database, const User& user, const v1::ResultOf& result) {
  if (const v1::JobState now = state(database, user, result.job()); now > v1::JOB_STATE_SUCCEEDED) {
    throw Refusal(grpc::FAILED_PRECONDITION, fmt::format("job {} has no results: it {}", result.job(),
                                                         now == v1::JOB_STATE_FAILED ? "failed" : "was cancelled"));
  }
  const v1::Submission producer = submission(database, result.job());
  const auto output = std::ranges::find(producer.outputs(), result.name(), &v1::JobOutput::name);
  if (output == producer.outputs().end()) {
    throw Refusal(grpc::NOT_FOUND,
                  fmt::format("job {} has no result called \"{}\"", result.job(), printable(result.name())));
  }
  return contents(database, result.job()).at(Places::first_output(producer) + (output - producer.outputs().begin()));
}

void end_badly(Database& database, std::uint64_t id, v1::JobState state, const std::string& reason) {
  // All that fail in turn name the first, so that a long chain makes no long message.
  const std::string consequence = fmt::format("it needs what job {} was to give, which {}", id,
                                              state == v1::JOB_STATE_FAILED ? "failed" : "was cancelled");
  for (std::vector<std::uint64_t> doomed{id}; !doomed.empty();) {
    const std::uint64_t job = doomed.back();
    doomed.pop_back();
    if (!database.change("UPDATE jobs SET state = ?, reason = ?, ended = unixepoch() WHERE id = ? AND ended = 0",
                         job == id ? state : v1::JOB_STATE_FAILED, job == id ? reason : consequence, job)) {
      continue;
    }
    database.change("DELETE FROM uses WHERE job = ? AND (SELECT sha256 IS NULL FROM contents WHERE id = content)", job);
    for (Rows rows = database.query("DELETE FROM awaits WHERE producer = ? RETURNING job", job); rows.next();) {
      doomed.push_back(rows.number(0));
    }
  }
}

}  // namespace tandem::daemon::records

// Steps on the journal's table of jobs that several of its calls share. They take part in the caller's transaction.
#pragma once

#include "daemon/front/detached/journal.hpp"
#include "daemon/front/refusal.hpp"

namespace tandem::daemon::records {

Refusal no_such_job(std::uint64_t id);
/// Nothing unless the user may see the job.
std::optional<v1::JobState> find_state(Database& database, const User& user, std::uint64_t id);
/// Throws Refusal instead.
v1::JobState state(Database& database, const User& user, std::uint64_t id);
/// 0 if the user has none.
std::uint64_t find_key(Database& database, const User& user, const std::string& key);
/// What counts against the user's quota.
std::uint64_t used_bytes(Database& database, const User& user);
v1::Submission submission(Database& database, std::uint64_t id);
/// By Places. A job that has ended badly keeps only those that are whole.
std::vector<StoredContent> contents(Database& database, std::uint64_t id);
/// Whole or not. Throws Refusal if the user's job has no such result, or never will.
StoredContent result(Database& database, const User& user, const v1::ResultOf& result);

/// Gives up the outputs of a job that has not ended, and fails all that wait for them.
void end_badly(Database& database, std::uint64_t id, v1::JobState state, const std::string& reason);

}  // namespace tandem::daemon::records

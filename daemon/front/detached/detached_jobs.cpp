#include "daemon/front/detached/detached_jobs.hpp"

#include <fmt/core.h>

#include "daemon/front/detached/submission.hpp"
#include "daemon/front/identity/audit.hpp"
#include "support/files.hpp"
#include "wire/detached_limits.hpp"
#include "wire/job_states.hpp"

namespace tandem::daemon {
namespace {

constexpr std::uint32_t longest_wait_ms = 10'000;

void require_few(std::size_t count) {
  if (count > wire::max_jobs_per_call) {
    throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("one call may name at most {} jobs", wire::max_jobs_per_call));
  }
}

}  // namespace

DetachedJobs::DetachedJobs(const JobContext& context, JobTable& jobs, Arbiter& arbiter,
                           const std::filesystem::path& journal_file)
    : context_(context),
      jobs_(jobs),
      journal_(journal_file, support::read_file("/proc/sys/kernel/random/boot_id")),
      queue_(context, jobs, arbiter, journal_) {
  jobs.number_from(journal_.next_id());
}

v1::SubmitResponse DetachedJobs::submit(const User& user, const v1::SubmitRequest& request) {
  require_few(request.submissions_size());
  const auto config = context_.config.get();
  for (const v1::Submission& submission : request.submissions()) {
    check_submission(submission);
    Occupancy(*config, false).require_possible(user, executor_request(submission));
  }
  // A submission that was taken before a drain is answered again, or its client would think that there is no job.
  if (std::ranges::any_of(request.submissions(),
                          [&](auto& each) { return journal_.find_key(user, each.key()) == 0; })) {
    jobs_.require_admitting(user);
  }
  last_transfer_ = Clock::now();
  v1::SubmitResponse response = journal_.submit(user, request, [this] { return jobs_.take_id(); });
  for (int index = 0; index < response.jobs_size(); ++index) {
    Audit::record("allow", "submit_job", user.label,
                  fmt::format("job={} name={:?}", response.jobs(index), request.submissions(index).name()));
  }
  // Earlier uploads may have been given up, and their room is needed before more come.
  response.missing().empty() ? queue_.reconsider() : queue_.reconsider_and_tidy();
  return response;
}

void DetachedJobs::upload(const User& user, const std::function<bool(v1::Piece&)>& next) {
  UploadIntake intake(journal_.file(), user.key);
  for (v1::Piece piece; next(piece); last_transfer_ = Clock::now()) {
    intake.take(std::exchange(piece, {}));
  }
}

void DetachedJobs::complete(v1::DetachedJob& job) const {
  if (wire::has_ended(job.state())) {
    job.set_kept_until(job.ended() + context_.config->keep_time.count());
  } else {
    queue_.describe(job);
  }
}

v1::DetachedJobs DetachedJobs::get(const User& user, const v1::GetRequest& request) {
  require_few(request.jobs_size() + request.keys_size());
  std::vector<std::uint64_t> ids(request.jobs().begin(), request.jobs().end());
  for (const std::string& key : request.keys()) {
    if (const std::uint64_t id = journal_.find_key(user, key)) {
      ids.push_back(id);
    }
  }
  const std::chrono::milliseconds patience(std::min(request.wait_milliseconds(), longest_wait_ms));
  auto unended = ids.begin();
  queue_.wait_until(Clock::now() + patience, [&] {
    unended = std::find_if(unended, ids.end(), [&](std::uint64_t id) {
      return !wire::has_ended(journal_.state(user, id).value_or(v1::JOB_STATE_FAILED));
    });
    return unended == ids.end();
  });
  v1::DetachedJobs found;
  for (const std::uint64_t id : ids) {
    complete(*found.add_detached() = journal_.get(user, id));
  }
  return found;
}

v1::DetachedJobs DetachedJobs::list(const User& user, const v1::ListRequest& request) {
  v1::DetachedJobs listing = journal_.list(user, request);
  for (v1::DetachedJob& job : *listing.mutable_detached()) {
    complete(job);
  }
  return listing;
}

v1::LogPart DetachedJobs::read_log(const User& user, const v1::ReadLogRequest& request) {
  for (;;) {
    const v1::DetachedJob job = journal_.get(user, request.job());
    std::optional<std::string> text = queue_.live_log(job.job(), request.offset());
    v1::LogPart part;
    part.set_starts(job.starts());
    // A job that is cancelled has its log stored a little later.
    part.set_ended(wire::has_ended(job.state()) && !text);
    if (!text && job.state() != v1::JOB_STATE_RUNNING) {
      text = journal_.log(job.job());
      text->erase(0, request.offset());
    }
    part.set_text(text.value_or(""));
    if (journal_.get(user, job.job()).starts() == job.starts()) {
      return part;
    }
  }
}

void DetachedJobs::download(const User& user, const v1::DownloadRequest& request,
                            const std::function<bool(const v1::Piece&)>& take) {
  const StoredContent content = journal_.result(user, request.result());
  if (request.offset() % wire::piece_bytes != 0) {
    throw Refusal(grpc::INVALID_ARGUMENT, "a download starts at a multiple of 1 MiB");
  }
  v1::Piece piece;
  piece.set_sha256(content.sha256);
  for (std::uint64_t number = request.offset() / wire::piece_bytes; number < content.piece_count(); ++number) {
    piece.set_offset(number * wire::piece_bytes);
    piece.set_data(read_piece(journal_.file(), content.id, number));
    last_transfer_ = Clock::now();
    if (!take(piece)) {
      return;
    }
  }
}

void DetachedJobs::remove(const User& user, const v1::RemoveRequest& request) {
  require_few(request.jobs_size());
  journal_.remove(user, std::span(request.jobs().data(), request.jobs_size()));
  for (const std::uint64_t id : request.jobs()) {
    Audit::record("allow", "remove_job", user.label, fmt::format("job={}", id));
  }
  queue_.reconsider_and_tidy();
}

bool DetachedJobs::cancel(const User& user, std::uint64_t id) {
  const std::optional<v1::JobState> state = journal_.state(user, id);
  if (state && !wire::has_ended(*state)) {
    const std::string reason = "it was cancelled by " + user.label;
    journal_.cancel(id, reason);
    queue_.call_off(id, reason);
    Audit::record("allow", "close_job", user.label, fmt::format("job={}", id));
  }
  return state.has_value();
}

std::string DetachedJobs::trouble() {
  try {
    journal_.file().require_room(0);
    return {};
  } catch (const DatabaseError& error) {
    return error.what();
  }
}

std::optional<Clock::time_point> DetachedJobs::idle_since() {
  auto counts = journal_.counts();
  const bool has_work = counts[v1::JOB_STATE_QUEUED] + counts[v1::JOB_STATE_RUNNING] > 0;
  return has_work ? std::nullopt : std::optional(last_transfer_.load());
}

}  // namespace tandem::daemon

#include "client/cpp/core/detached/depot.hpp"

#include <map>
#include <set>
#include <thread>

#include "client/cpp/core/channel.hpp"
#include "client/cpp/core/job_terms.hpp"
#include "client/cpp/core/progress.hpp"
#include "client/cpp/core/refuse.hpp"
#include "support/hash.hpp"
#include "tandem/v1/detached.grpc.pb.h"
#include "wire/detached_limits.hpp"
#include "wire/job_states.hpp"
#include "wire/limits.hpp"

namespace tandem::client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Stub = v1::Detached::Stub;

/// A link that has died is found by its pings.
constexpr std::chrono::hours transfer_patience{24};
constexpr std::size_t most_request_bytes = std::size_t{960} << 10;
/// A node may give up an upload that has stood still, but not again and again.
constexpr int most_upload_rounds = 8;

/// Shows a transfer once it has lasted a second.
class TransferProgress {
 public:
  TransferProgress(const char* verb, std::uint64_t total) : verb_(verb), total_(total) {}

  void show(std::uint64_t done) {
    if (Clock::now() >= next_) {
      next_ = Clock::now() + 200ms;
      line_.draw(fmt::format("tandem: {} {} {} of {}", verb_,
                             format_bar(static_cast<double>(done) / static_cast<double>(total_)), format_bytes(done),
                             format_bytes(total_)));
    }
  }

 private:
  const char* verb_;
  std::uint64_t total_;
  Clock::time_point next_ = Clock::now() + 1s;
  ProgressLine line_;
};

/// As many of the parcels as fit, at least one.
v1::SubmitRequest request_for(std::span<const Parcel* const> parcels) {
  constexpr std::size_t field_bytes = 8;
  v1::SubmitRequest request;
  request.set_revision(v1::REVISION_CURRENT);
  std::set<std::string_view> enclosed;
  std::size_t bytes = 0;
  for (const Parcel* parcel : parcels.first(std::min(parcels.size(), wire::max_jobs_per_call))) {
    bytes += parcel->submission.ByteSizeLong() + field_bytes;
    if (bytes > most_request_bytes) {
      break;
    }
    *request.add_submissions() = parcel->submission;
    for (const Payload& payload : parcel->payloads) {
      const std::size_t size = payload.bytes().size();
      if (size <= wire::max_inline_bytes && bytes + size < most_request_bytes &&
          enclosed.insert(payload.content().sha256()).second) {
        request.add_contents(payload.bytes().data(), size);
        bytes += size + field_bytes;
      }
    }
  }
  return request;
}

template <typename Value, typename Action>
void in_batches(std::span<const Value> values, const Action& action) {
  for (std::size_t first = 0; first < values.size(); first += wire::max_jobs_per_call) {
    action(values.subspan(first, std::min(values.size() - first, wire::max_jobs_per_call)));
  }
}

}  // namespace

void Depot::persist(const std::function<void()>& action) {
  std::optional<Clock::time_point> failing_since;
  for (ProgressLine line;;) {
    try {
      action();
      return note_contact();
    } catch (const Unreachable& error) {
      if (!last_contact_) {
        throw;
      }
      // The time starts anew whenever a transfer has got further, and not before a sleeping laptop has woken.
      if (!failing_since || *failing_since < *last_contact_) {
        failing_since = Clock::now();
      }
      const auto failing = Clock::now() - *failing_since;
      if (failing >= std::chrono::seconds(retry_seconds())) {
        throw;
      }
      if (failing > 2s) {
        line.draw(fmt::format("tandem: trying again: {}", error.what()));
      }
      std::this_thread::sleep_for(std::clamp<Clock::duration>(failing / 4, 20ms, 1s));
    }
  }
}

template <typename Response, typename Method, typename Request>
Response Depot::ask(Method method, const Request& request) {
  Response response;
  persist([&] { response = client::ask(connection_, method, request); });
  return response;
}

v1::Load Depot::load(std::chrono::seconds patience) {
  v1::Load load = client::ask(connection_, &Stub::GetLoad, {}, patience);
  note_contact();
  return load;
}

void Depot::submit(std::span<const Parcel* const> parcels, const std::function<void(std::uint64_t)>& taken) {
  while (!parcels.empty()) {
    parcels = parcels.subspan(submit_some(parcels, taken));
  }
}

std::size_t Depot::submit_some(std::span<const Parcel* const> parcels,
                               const std::function<void(std::uint64_t)>& taken) {
  const v1::SubmitRequest request = request_for(parcels);
  parcels = parcels.first(request.submissions_size());
  v1::SubmitResponse response;
  persist([&] {
    for (int round = 0; !(response = ask<v1::SubmitResponse>(&Stub::Submit, request)).missing().empty(); ++round) {
      if (round == most_upload_rounds) {
        refuse(v1::ERROR_CODE_CONNECTION, "{} keeps asking for the same inputs", server().description());
      }
      upload(response, parcels);
    }
  });
  if (std::cmp_not_equal(response.jobs_size(), parcels.size())) {
    refuse(v1::ERROR_CODE_CONNECTION, "{} gave {} ids for {} jobs", server().description(), response.jobs_size(),
           parcels.size());
  }
  std::ranges::for_each(response.jobs(), taken);
  return parcels.size();
}

void Depot::upload(const v1::SubmitResponse& response, std::span<const Parcel* const> parcels) {
  std::map<std::string_view, std::string_view> by_hash;
  for (const Parcel* parcel : parcels) {
    for (const Payload& payload : parcel->payloads) {
      by_hash.emplace(payload.content().sha256(), payload.bytes());
    }
  }
  std::uint64_t total = 0;
  std::uint64_t done = 0;
  for (const v1::Missing& missing : response.missing()) {
    total += by_hash[missing.sha256()].size();
    done += missing.offset();
  }
  TransferProgress progress("uploading", total);
  const auto send_all = [&](grpc::ClientWriter<v1::Piece>& writer) {
    v1::Piece piece;
    for (const v1::Missing& missing : response.missing()) {
      const std::string_view bytes = by_hash[missing.sha256()];
      piece.set_sha256(missing.sha256());
      for (std::uint64_t offset = missing.offset(); offset < bytes.size(); offset += wire::piece_bytes) {
        piece.set_offset(offset);
        piece.mutable_data()->assign(bytes.substr(offset, wire::piece_bytes));
        if (!writer.Write(piece)) {
          return;
        }
        progress.show(done += piece.data().size());
      }
    }
    writer.WritesDone();
  };
  connection_.call(
      [&](const Channel& channel, grpc::ClientContext& context) {
        v1::UploadResponse nothing;
        const auto writer = Stub(channel.grpc_channel()).Upload(&context, &nothing);
        send_all(*writer);
        return writer->Finish();
      },
      transfer_patience);
}

std::vector<v1::DetachedJob> Depot::get(std::span<const std::uint64_t> jobs, std::chrono::milliseconds patience) {
  std::vector<v1::DetachedJob> found;
  in_batches(jobs, [&](std::span<const std::uint64_t> batch) {
    v1::GetRequest request;
    request.mutable_jobs()->Add(batch.begin(), batch.end());
    request.set_wait_milliseconds(std::exchange(patience, {}).count());
    auto answer = ask<v1::DetachedJobs>(&Stub::Get, request);
    std::ranges::move(*answer.mutable_detached(), std::back_inserter(found));
  });
  if (found.size() != jobs.size()) {
    refuse(v1::ERROR_CODE_CONNECTION, "{} described {} of {} jobs", server().description(), found.size(), jobs.size());
  }
  return found;
}

std::vector<v1::DetachedJob> Depot::find(std::span<const std::string> keys) {
  std::vector<v1::DetachedJob> found;
  in_batches(keys, [&](std::span<const std::string> batch) {
    v1::GetRequest request;
    request.mutable_keys()->Add(batch.begin(), batch.end());
    auto answer = ask<v1::DetachedJobs>(&Stub::Get, request);
    std::ranges::move(*answer.mutable_detached(), std::back_inserter(found));
  });
  return found;
}

v1::DetachedJobs Depot::list(std::uint32_t limit, std::uint64_t before) {
  v1::ListRequest request;
  request.set_limit(limit);
  request.set_before(before);
  return ask<v1::DetachedJobs>(&Stub::List, request);
}

v1::LogPart Depot::read_log(std::uint64_t job, std::uint64_t offset) {
  v1::ReadLogRequest request;
  request.set_job(job);
  request.set_offset(offset);
  return ask<v1::LogPart>(&Stub::ReadLog, request);
}

void Depot::download(std::uint64_t job, const v1::Result& result, std::string_view have,
                     const std::function<void(std::string_view)>& take) {
  const std::uint64_t bytes = result.output().range().bytes();
  v1::DownloadRequest request;
  request.mutable_result()->set_job(job);
  request.mutable_result()->set_name(result.output().name());
  request.set_offset(have.size());
  support::Sha256 hash;
  hash.add(have);
  TransferProgress progress("downloading", bytes);
  const auto receive = [&](const Channel& channel, grpc::ClientContext& context) {
    const auto reader = Stub(channel.grpc_channel()).Download(&context, request);
    for (v1::Piece piece; reader->Read(&piece);) {
      if (piece.data().size() > bytes - request.offset()) {
        refuse(v1::ERROR_CODE_CONNECTION, "{} sent more of a result than there is", server().description());
      }
      note_contact();
      hash.add(piece.data());
      take(piece.data());
      request.set_offset(request.offset() + piece.data().size());
      progress.show(request.offset());
    }
    const grpc::Status status = reader->Finish();
    return request.offset() == bytes ? grpc::Status::OK : status;
  };
  persist([&] { connection_.call(receive, transfer_patience); });
  if (hash.finish() != result.sha256()) {
    throw WrongHash(v1::ERROR_CODE_CONNECTION,
                    fmt::format("the result {} of job {} does not have the SHA-256 that it was stored with",
                                result.output().name(), job));
  }
}

void Depot::cancel(std::uint64_t job) {
  persist([&] { connection_.close_job(job); });
}

void Depot::remove(std::span<const std::uint64_t> jobs) {
  in_batches(jobs, [&](std::span<const std::uint64_t> batch) {
    v1::RemoveRequest request;
    request.mutable_jobs()->Add(batch.begin(), batch.end());
    ask<v1::RemoveResponse>(&Stub::Remove, request);
  });
}

const v1::Result& result_of(const v1::DetachedJob& job, const std::string& name) {
  std::string names;
  for (const v1::Result& result : job.results()) {
    if (result.output().name() == name) {
      return result;
    }
    names += (names.empty() ? "; it has " : ", ") + result.output().name();
  }
  refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "job {} has no result called {:?}{}", job.job(), name, names);
}

std::string describe_progress(const v1::DetachedJob& job) {
  const v1::Progress& progress = job.progress();
  std::string text = wire::state_name(job.state());
  if (job.state() == v1::JOB_STATE_RUNNING) {
    text += fmt::format(" {} {} of {} replays, {} kernels",
                        format_bar(static_cast<double>(progress.replays_done()) /
                                   static_cast<double>(std::max<std::uint64_t>(progress.replays(), 1))),
                        progress.replays_done(), progress.replays(), progress.kernels_launched());
  }
  return job.reason().empty() ? text : text + ": " + job.reason().substr(0, job.reason().find('\n'));
}

}  // namespace tandem::client

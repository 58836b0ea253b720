// One node's detached jobs, as a client sees them.
#pragma once

#include <functional>
#include <span>

#include "client/cpp/core/connection.hpp"
#include "client/cpp/core/detached/parcel.hpp"
#include "client/cpp/core/error.hpp"

namespace tandem::client {

/// Every call waits, and throws Error. If the node has answered before and then goes, a call tries again for
/// TANDEM_RETRY_SECONDS, and transfers go on where they stopped. Not thread-safe.
class Depot {
 public:
  explicit Depot(Server server) : connection_(std::move(server)) {}

  [[nodiscard]] const Server& server() const { return connection_.server(); }
  Connection& connection() { return connection_; }

  v1::Load load(std::chrono::seconds patience);
  /// Uploads what the node lacks, and tells `taken` each parcel's id, in order, once its job is on the node's disk.
  void submit(std::span<const Parcel* const> parcels, const std::function<void(std::uint64_t)>& taken);
  /// Returns once the jobs have ended, or after `patience`.
  std::vector<v1::DetachedJob> get(std::span<const std::uint64_t> jobs, std::chrono::milliseconds patience = {});
  /// Those of the keys that name a job.
  std::vector<v1::DetachedJob> find(std::span<const std::string> keys);
  /// The newest first.
  v1::DetachedJobs list(std::uint32_t limit, std::uint64_t before = 0);
  v1::LogPart read_log(std::uint64_t job, std::uint64_t offset);
  /// `have` is the start of the result, from an earlier download, in whole pieces. `take` gets the rest in order.
  /// Throws if the two together do not have the result's hash.
  void download(std::uint64_t job, const v1::Result& result, std::string_view have,
                const std::function<void(std::string_view)>& take);
  void cancel(std::uint64_t job);
  void remove(std::span<const std::uint64_t> jobs);

 private:
  template <typename Response, typename Method, typename Request>
  Response ask(Method method, const Request& request);
  /// Calls `action` again for as long as the node is unreachable.
  void persist(const std::function<void()>& action);
  /// Returns how many of the parcels it took.
  std::size_t submit_some(std::span<const Parcel* const> parcels, const std::function<void(std::uint64_t)>& taken);
  void upload(const v1::SubmitResponse& response, std::span<const Parcel* const> parcels);
  void note_contact() { last_contact_ = std::chrono::steady_clock::now(); }

  Connection connection_;
  std::optional<std::chrono::steady_clock::time_point> last_contact_;
};

/// Thrown by Depot::download.
class WrongHash : public Error {
 public:
  using Error::Error;
};

/// Throws Error, naming those that there are, if the job has no such result.
const v1::Result& result_of(const v1::DetachedJob& job, const std::string& name);
/// Such as "running [###-------] 3 of 10 replays, 12 kernels".
std::string describe_progress(const v1::DetachedJob& job);

}  // namespace tandem::client

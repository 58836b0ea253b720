// The nodes that a client may give detached jobs to: its server, and the others that its profile names.
#pragma once

#include <deque>
#include <functional>

#include "client/cpp/core/detached/depot.hpp"

namespace tandem::client {

/// Calls throw Error. Not thread-safe.
class Depots {
 public:
  explicit Depots(const Server& server);

  [[nodiscard]] std::size_t size() const { return depots_.size(); }
  Depot& operator[](std::size_t node) { return depots_.at(node); }

  /// ID, or with several nodes ID@HOST:PORT. A bare ID is on the first.
  [[nodiscard]] std::string spell(JobName job) const;
  [[nodiscard]] JobName parse(std::string_view text) const;
  /// The first of the nodes that are up and healthy, by their load; else the first of those that are up.
  std::size_t least_loaded();

  /// Each parcel that may go anywhere goes to the least loaded healthy node, unless some node has a job with its key
  /// already. That is looked for only if `keys_may_be_old`. `taken` is told each parcel's place and job.
  void submit(std::span<const Parcel> parcels, bool keys_may_be_old,
              const std::function<void(std::size_t, JobName)>& taken);

 private:
  struct Standing {
    std::optional<v1::Load> load;
    /// Why it has none.
    std::string failure;
  };

  void survey();
  std::vector<std::optional<std::size_t>> find_keys(std::span<const Parcel> parcels);

  std::deque<Depot> depots_;
  std::vector<Standing> standings_;
};

/// For a submission that has none of the user's choosing.
std::string random_key();

}  // namespace tandem::client

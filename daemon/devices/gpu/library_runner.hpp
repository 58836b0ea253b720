#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "daemon/devices/gpu/library_table.hpp"
#include "daemon/devices/gpu/memory_pool.hpp"
#include "daemon/devices/gpu/streams.hpp"
#include "daemon/devices/gpu/workers.hpp"
#include "daemon/devices/libraries/routine.hpp"

namespace tandem::daemon::gpu {

/// Whether the device is a GPU whose vendor's library is installed and takes the call. It may load that library.
bool has_library_for(const Routine& routine, const v1::Device& device);

/// Puts the calls of the vendor's libraries on a GPU's streams. Handles and plans take long to make, so a call that
/// lacks its own goes through another thread.
class LibraryRunner {
 public:
  LibraryRunner(const v1::Device& info, Context& context, MemoryPool& memory, Streams& streams)
      : info_(info), context_(context), memory_(memory), streams_(streams) {}

  /// Nothing unless the launch is a routine that has_library_for this GPU.
  [[nodiscard]] std::optional<Routine> accept(const KernelLaunch& launch) const;
  void run(const Routine& routine, bool timed, Completion done);

 private:
  /// Enqueues one call. A stream's batches hold it until they end.
  using Performer = std::function<void(Batch&, const Routine&)>;
  /// All that a performer depends on: nothing for BLAS, and a transform's shape.
  using Key = std::vector<long long>;

  static Key key_of(const Routine& routine);
  std::shared_ptr<Performer> find(const Key& key);
  std::shared_ptr<Performer> find_or_make(const Routine& routine);
  [[nodiscard]] Performer make_blas() const;
  [[nodiscard]] Performer make_fft(const FourierCall& call) const;
  void submit(const std::shared_ptr<Performer>& performer, const Routine& routine, bool timed, Completion done);

  struct Kept {
    std::shared_ptr<Performer> performer;
    std::uint64_t last_use;
  };

  const v1::Device& info_;
  Context& context_;
  MemoryPool& memory_;
  Streams& streams_;
  std::mutex mutex_;
  std::map<Key, Kept> kept_;
  std::uint64_t uses_ = 0;
  /// A handle or a plan serves one caller at a time.
  std::mutex calling_;
  Workers maker_{1};
};

}  // namespace tandem::daemon::gpu

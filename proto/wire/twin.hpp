// Finds and applies the patches of mirrored memory, for the client and the executor alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>

#include "tandem/v1/commands.pb.h"

namespace tandem::wire {

using Patches = google::protobuf::RepeatedPtrField<v1::Patch>;

/// What the other side is known to hold of one mirrored allocation.
///
/// Thread-safe. Other threads may write the allocation at any time: a byte that a comparison misses still differs at
/// the next, and a patch stores no byte but its own.
class Twin {
 public:
  static constexpr std::size_t block_bytes = 64;
  enum class Instructions : std::uint8_t { fastest, baseline };

  /// For zeroed memory that starts and ends at a page. Throws std::bad_alloc.
  Twin(std::uint64_t address, std::size_t bytes, Instructions instructions = Instructions::fastest);

  /// Adds the changes in the blocks that hold any address from `begin` up to `end`, which then count as sent. Returns
  /// roughly how many bytes that adds to the message.
  std::size_t take_changes(std::uint64_t begin, std::uint64_t end, Patches& patches);
  /// Whether the patch lies within the allocation and has the bytes that its masks promise.
  [[nodiscard]] bool fits(const v1::Patch& patch) const;
  /// The patch must fit.
  void apply(const v1::Patch& patch);

 private:
  std::uint64_t address_;
  std::size_t bytes_;
  bool has_avx512_;
  std::mutex mutex_;
  std::unique_ptr<char, void (*)(void*)> known_;
};

/// Cuts the changes of any number of ranges into messages that pass through a lane without holding it up for long.
class PatchWriter {
 public:
  /// `send` is called, with no twin locked, whenever `patches` are enough for a message; they are then cleared. What is
  /// left in the end is the caller's to send.
  PatchWriter(Patches& patches, std::function<void()> send) : patches_(patches), send_(std::move(send)) {}

  void add_changes(Twin& twin, std::uint64_t begin, std::uint64_t end);

 private:
  Patches& patches_;
  std::function<void()> send_;
  std::size_t bytes_ = 0;
};

}  // namespace tandem::wire

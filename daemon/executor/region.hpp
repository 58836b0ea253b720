#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "scheduler/footprint.hpp"

namespace tandem::daemon {

/// One end of a copy in the host's memory: slices of rows. Offsets count its bytes as if the rows lay back to back.
struct Region {
  std::uint64_t address = 0;
  std::uint64_t row_bytes = 0;
  std::uint64_t rows = 1;
  std::uint64_t slices = 1;
  std::uint64_t row_pitch = 0;
  std::uint64_t slice_pitch = 0;

  [[nodiscard]] std::uint64_t bytes() const { return row_bytes * rows * slices; }
  [[nodiscard]] bool contiguous() const { return rows * slices == 1; }
  [[nodiscard]] scheduler::Range extent() const {
    return {address, address + (slices - 1) * slice_pitch + (rows - 1) * row_pitch + row_bytes};
  }

  /// Calls `look(offset, memory)` for each contiguous run of the bytes from `begin` to `end`.
  template <typename Look>
  void visit(std::uint64_t begin, std::uint64_t end, Look look) const {
    while (begin < end) {
      const std::uint64_t row = begin / row_bytes;
      const std::uint64_t column = begin % row_bytes;
      const std::uint64_t count = std::min(row_bytes - column, end - begin);
      const std::uint64_t start = address + row / rows * slice_pitch + row % rows * row_pitch + column;
      look(begin, std::span(reinterpret_cast<std::byte*>(start), count));
      begin += count;
    }
  }

  void read(std::uint64_t offset, std::span<std::byte> into) const {
    visit(offset, offset + into.size(), [&](std::uint64_t at, std::span<std::byte> run) {
      std::memmove(&into[at - offset], run.data(), run.size());
    });
  }

  void write(std::uint64_t offset, std::span<const std::byte> from) const {
    visit(offset, offset + from.size(),
          [&](std::uint64_t at, std::span<std::byte> run) { std::memcpy(run.data(), &from[at - offset], run.size()); });
  }
};

}  // namespace tandem::daemon

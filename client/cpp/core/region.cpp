#include "client/cpp/core/region.hpp"

#include "client/cpp/core/refuse.hpp"
#include "support/stream_copy.hpp"

namespace tandem::client {
namespace {

/// Checks the pitch between `count` parts of `part_bytes` each, and returns the bytes that they span.
std::size_t settle_pitch(std::size_t& pitch, std::size_t count, std::size_t dense_pitch, std::size_t part_bytes,
                         const char* end, const char* part) {
  if (pitch == 0 || count == 1) {
    pitch = dense_pitch;
  }
  if (count > 1 && pitch < part_bytes) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "the copy's {} has a {} pitch of {}, less than the {} bytes of a {}", end,
           part, pitch, part_bytes, part);
  }
  constexpr std::size_t all_addresses = std::size_t{1} << 56;
  if (pitch > all_addresses / count) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "the copy's {} is larger than any memory", end);
  }
  return (count - 1) * pitch + part_bytes;
}

Region settle(const void* start, const Copy& copy, std::size_t row_pitch, std::size_t slice_pitch, const char* end) {
  if (start == nullptr) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "the copy's {} is a null pointer", end);
  }
  const std::size_t slice_bytes = settle_pitch(row_pitch, copy.rows, copy.row_bytes, copy.row_bytes, end, "row");
  settle_pitch(slice_pitch, copy.slices, copy.rows * row_pitch, slice_bytes, end, "slice");
  return {static_cast<std::byte*>(const_cast<void*>(start)),
          copy.row_bytes,
          copy.rows,
          copy.slices,
          row_pitch,
          slice_pitch};
}

template <typename Byte, typename Visit>
void for_each_run(const Region& region, std::size_t offset, std::span<Byte> packed, Visit visit) {
  std::size_t column = offset % region.row_bytes;
  for (std::size_t row = offset / region.row_bytes; !packed.empty(); ++row) {
    const std::size_t bytes = std::min(packed.size(), region.row_bytes - column);
    visit(region.row(row) + column, packed.data(), bytes);
    packed = packed.subspan(bytes);
    column = 0;
  }
}

}  // namespace

Region Region::source_of(const Copy& copy) {
  return settle(copy.source, copy, copy.source_row_pitch, copy.source_slice_pitch, "source");
}

Region Region::destination_of(const Copy& copy) {
  return settle(copy.destination, copy, copy.destination_row_pitch, copy.destination_slice_pitch, "destination");
}

void Region::gather(std::size_t offset, std::span<std::byte> packed) const {
  for_each_run(*this, offset, packed, [](const std::byte* run, std::byte* part, std::size_t bytes) {
    support::stream_copy(part, run, bytes);
  });
}

void Region::scatter(std::size_t offset, std::span<const std::byte> packed) const {
  for_each_run(*this, offset, packed, [this](std::byte* run, const std::byte* part, std::size_t count) {
    support::stream_copy(run, part, count, support::stores_for(bytes()));
  });
}

}  // namespace tandem::client

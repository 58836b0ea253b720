#include "wire/twin.hpp"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>
#include <span>

#include "support/platform/platform.hpp"
#include "support/rounding.hpp"
#include "wire/limits.hpp"

namespace tandem::wire {
namespace {

constexpr std::size_t block_bytes = Twin::block_bytes;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
constexpr std::size_t message_bytes = std::size_t{128} << 10;
constexpr std::size_t bytes_per_patch = 16;

using Mask = std::uint64_t;
constexpr Mask whole_block = ~Mask{0};

using support::round_up;

// These fill in a mask for each block, bring the twin up to date, and return the end of the changed bytes in `data`.
// Memory is read once, by volatile loads, so that the twin and the patch agree even if another thread writes it.

char* take_blocks(const char* memory, char* known, std::span<Mask> masks, char* data) {
  for (Mask& mask : masks) {
    mask = 0;
    for (std::size_t at = 0; at < block_bytes; at += sizeof(__m128i)) {
      const __m128i now = *reinterpret_cast<const volatile __m128i*>(memory + at);
      auto* const before = reinterpret_cast<__m128i*>(known + at);
      mask |= Mask{static_cast<std::uint16_t>(~_mm_movemask_epi8(_mm_cmpeq_epi8(now, _mm_loadu_si128(before))))} << at;
      _mm_storeu_si128(before, now);
    }
    if (mask == whole_block) {
      data = std::copy_n(known, block_bytes, data);
    } else {
      for (Mask left = mask; left != 0; left &= left - 1) {
        *data++ = known[std::countr_zero(left)];
      }
    }
    memory += block_bytes;
    known += block_bytes;
  }
  return data;
}

/// May write up to a block beyond the end that it returns.
[[gnu::target("avx512bw,avx512vbmi2,popcnt")]] char* take_blocks_avx512(const char* memory, char* known,
                                                                        std::span<Mask> masks, char* data) {
  for (Mask& mask : masks) {
    const __m512i now = *reinterpret_cast<const volatile __m512i*>(memory);
    mask = _mm512_cmpneq_epi8_mask(now, _mm512_loadu_si512(known));
    _mm512_storeu_si512(known, now);
    _mm512_storeu_si512(data, _mm512_maskz_compress_epi8(mask, now));
    data += std::popcount(mask);
    memory += block_bytes;
    known += block_bytes;
  }
  return data;
}

void store_blocks(char* memory, char* known, std::span<const Mask> masks, const char* data) {
  for (const Mask mask : masks) {
    if (mask == whole_block) {
      std::memcpy(memory, data, block_bytes);
      std::memcpy(known, data, block_bytes);
      data += block_bytes;
    } else {
      for (Mask left = mask; left != 0; left &= left - 1) {
        const int at = std::countr_zero(left);
        memory[at] = known[at] = *data++;
      }
    }
    memory += block_bytes;
    known += block_bytes;
  }
}

[[gnu::target("avx512bw,avx512vbmi2,popcnt")]] void store_blocks_avx512(char* memory, char* known,
                                                                        std::span<const Mask> masks, const char* data) {
  for (const Mask mask : masks) {
    const __m512i changed = _mm512_maskz_expandloadu_epi8(mask, data);
    _mm512_mask_storeu_epi8(memory, mask, changed);
    _mm512_mask_storeu_epi8(known, mask, changed);
    data += std::popcount(mask);
    memory += block_bytes;
    known += block_bytes;
  }
}

/// The patch that blocks from `address` on belong in.
v1::Patch& patch_for(std::uint64_t address, Patches& patches) {
  if (patches.empty() || patches.rbegin()->address() + block_bytes * patches.rbegin()->masks_size() != address) {
    patches.Add()->set_address(address);
  }
  return *patches.rbegin();
}

}  // namespace

Twin::Twin(std::uint64_t address, std::size_t bytes, Instructions instructions)
    : address_(address),
      bytes_(round_up(bytes, block_bytes)),
      has_avx512_(instructions == Instructions::fastest && __builtin_cpu_supports("avx512vbmi2")),
      // calloc leaves the pages of a large twin unused until something changes in them.
      known_(static_cast<char*>(std::calloc(std::max(bytes_, block_bytes), 1)), std::free) {
  if (!known_) {
    throw std::bad_alloc();
  }
  if (bytes_ >= 2 * huge_page_bytes) {
    const std::uint64_t first_page = round_up(reinterpret_cast<std::uint64_t>(known_.get()), page_bytes);
    support::prefer_huge_pages(reinterpret_cast<void*>(first_page), bytes_ - 2 * page_bytes);
  }
}

std::size_t Twin::take_changes(std::uint64_t begin, std::uint64_t end, Patches& patches) {
  begin = std::max(begin, address_) / block_bytes * block_bytes;
  end = round_up(std::min(end, address_ + bytes_), block_bytes);
  std::size_t added = 0;
  const std::scoped_lock lock(mutex_);
  for (; begin < end; begin += page_bytes) {
    const std::size_t bytes = std::min(page_bytes, end - begin);
    const auto* const memory = reinterpret_cast<const char*>(begin);
    char* const known = known_.get() + (begin - address_);
    if (std::memcmp(memory, known, bytes) == 0) {
      continue;
    }
    std::array<Mask, page_bytes / block_bytes> all_masks;
    std::array<char, page_bytes + block_bytes> data;
    std::span masks(all_masks.data(), bytes / block_bytes);
    const std::size_t changed =
        (has_avx512_ ? take_blocks_avx512 : take_blocks)(memory, known, masks, data.data()) - data.data();
    if (changed == 0) {
      continue;
    }
    while (masks.front() == 0) {
      masks = masks.subspan(1);
    }
    while (masks.back() == 0) {
      masks = masks.first(masks.size() - 1);
    }
    v1::Patch& patch = patch_for(begin + block_bytes * (masks.data() - all_masks.data()), patches);
    patch.mutable_masks()->Add(masks.begin(), masks.end());
    patch.mutable_data()->append(data.data(), changed);
    added += bytes_per_patch + masks.size_bytes() + changed;
  }
  return added;
}

bool Twin::fits(const v1::Patch& patch) const {
  const std::uint64_t offset = patch.address() - address_;
  std::size_t promised = 0;
  for (const Mask mask : patch.masks()) {
    promised += std::popcount(mask);
  }
  return offset % block_bytes == 0 && offset <= bytes_ && block_bytes * patch.masks_size() <= bytes_ - offset &&
         promised == patch.data().size();
}

void Twin::apply(const v1::Patch& patch) {
  const std::scoped_lock lock(mutex_);
  (has_avx512_ ? store_blocks_avx512 : store_blocks)(
      reinterpret_cast<char*>(patch.address()), known_.get() + (patch.address() - address_),
      {patch.masks().data(), static_cast<std::size_t>(patch.masks_size())}, patch.data().data());
}

void PatchWriter::add_changes(Twin& twin, std::uint64_t begin, std::uint64_t end) {
  while (begin < end) {
    const std::uint64_t next = std::min(end, round_up(begin + 1, message_bytes));
    bytes_ += twin.take_changes(std::exchange(begin, next), next, patches_);
    if (bytes_ >= message_bytes) {
      send_();
      patches_.Clear();
      bytes_ = 0;
    }
  }
}

}  // namespace tandem::wire

// How the device library is stored. Merely listing its ten thousand functions would take longer than compiling a
// kernel, so they are dealt by the hash of their names into small modules, and only those needed are read.
#pragma once

#include <llvm/Support/xxhash.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace tandem::kernels {

inline constexpr std::size_t shard_count = 256;

/// The archive starts with this, and each shard's bitcode runs from its offset to the next.
using ShardOffsets = std::array<std::uint32_t, shard_count + 1>;

inline std::size_t shard_of(llvm::StringRef symbol) { return llvm::xxh3_64bits(symbol) % shard_count; }

}  // namespace tandem::kernels

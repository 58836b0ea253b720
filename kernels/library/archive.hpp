// How the device library is stored. Merely listing its ten thousand functions would take longer than compiling a
// kernel, so they are dealt by the hash of their names into small modules, and only those needed are read.
#pragma once

#include <llvm/Support/xxhash.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace tandem::kernels {

inline constexpr std::size_t shard_count = 256;

/// The archive starts with this, and each shard's bitcode runs from its offset to the next. Before the first come the
/// hashes of all the names defined, in ascending order.
using ShardOffsets = std::array<std::uint64_t, shard_count + 1>;

inline std::uint64_t hash_of(llvm::StringRef name) { return llvm::xxh3_64bits(name); }
inline std::size_t shard_of(llvm::StringRef name) { return hash_of(name) % shard_count; }

}  // namespace tandem::kernels

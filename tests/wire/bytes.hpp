#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "wire/ring.hpp"

namespace tandem::test {

inline std::size_t pick(std::mt19937_64& random, std::size_t least, std::size_t most) {
  return std::uniform_int_distribution<std::size_t>(least, most)(random);
}

inline std::vector<std::uint64_t> random_words(std::mt19937_64& random, std::size_t count) {
  std::vector<std::uint64_t> words(count);
  for (std::uint64_t& word : words) {
    word = random();
  }
  return words;
}

/// Passes `bytes` to `move` in pieces, from single bytes to more than a ring holds. False if `move` ever was.
template <typename Byte, typename Move>
bool in_random_pieces(std::uint64_t seed, std::span<Byte> bytes, Move move) {
  std::mt19937_64 random(seed);
  while (!bytes.empty()) {
    const std::size_t piece = std::min(bytes.size(), pick(random, 1, std::size_t{1} << pick(random, 0, 21)));
    if (!move(bytes.first(piece))) {
      return false;
    }
    bytes = bytes.subspan(piece);
  }
  return true;
}

inline bool write_words(wire::Ring& ring, std::uint64_t seed, const std::vector<std::uint64_t>& words) {
  return in_random_pieces(seed, std::as_bytes(std::span(words)), [&](auto piece) { return ring.write(piece); });
}

inline std::vector<std::uint64_t> read_words(wire::Ring& ring, std::uint64_t seed, std::size_t count) {
  std::vector<std::uint64_t> words(count);
  in_random_pieces(seed, std::as_writable_bytes(std::span(words)), [&](auto piece) { return ring.read(piece); });
  return words;
}

}  // namespace tandem::test

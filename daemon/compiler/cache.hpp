#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tandem::daemon {

/// Compiled results on disk, which any number of processes may share. An entry that is damaged counts as missing,
/// and those that have gone unused longest make room for new ones.
class Cache {
 public:
  Cache(std::filesystem::path folder, std::uint64_t max_bytes);

  /// A key is a hash in hexadecimal.
  [[nodiscard]] std::optional<std::string> find(const std::string& key) const;

  /// Keeps the cache near its size, after `bytes` were stored under `key`. Now and then it lists a folder, so call it
  /// when nobody waits.
  void make_room(const std::string& key, std::uint64_t bytes) const;

  /// Throws std::system_error if the disk refuses.
  void store(const std::string& key, std::string_view content) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;
  std::uint64_t max_bytes_per_subfolder_;
};

}  // namespace tandem::daemon

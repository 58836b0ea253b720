#include "daemon/compiler/cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "support/files.hpp"
#include "support/hash.hpp"

namespace tandem::daemon {
namespace {

/// One for each first digit of a key. Each keeps to its share of the size, so that making room lists only one.
constexpr std::uint64_t subfolder_count = 16;

/// An entry is this and then its content. It covers the key, so an entry under a wrong name is damaged too.
std::string checksum(const std::string& key, std::string_view content) {
  return support::sha256(key + support::sha256(content));
}

void evict_down_to(const std::filesystem::path& subfolder, std::uint64_t max_bytes) {
  struct Entry {
    timespec used;
    std::uint64_t bytes;
    std::filesystem::path path;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;
  std::error_code missing;
  for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator(subfolder, missing)) {
    struct stat status{};
    if (stat(file.path().c_str(), &status) == 0) {
      entries.push_back({status.st_mtim, static_cast<std::uint64_t>(status.st_size), file.path()});
      total += status.st_size;
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::tie(entry.used.tv_sec, entry.used.tv_nsec); });
  for (auto oldest = entries.begin(); total > max_bytes; ++oldest) {
    unlink(oldest->path.c_str());
    total -= oldest->bytes;
  }
}

}  // namespace

Cache::Cache(std::filesystem::path folder, std::uint64_t max_bytes)
    : folder_(std::move(folder)), max_bytes_per_subfolder_(max_bytes / subfolder_count) {}

std::filesystem::path Cache::path_of(const std::string& key) const { return folder_ / key.substr(0, 1) / key; }

std::optional<std::string> Cache::find(const std::string& key) const {
  constexpr std::size_t checksum_bytes = 64;
  const std::filesystem::path path = path_of(key);
  std::string entry;
  try {
    entry = support::read_file(path);
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  if (entry.size() < checksum_bytes ||
      !entry.starts_with(checksum(key, std::string_view(entry).substr(checksum_bytes)))) {
    return std::nullopt;
  }
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  entry.erase(0, checksum_bytes);
  return entry;
}

// Processes share no count of what they have stored, so the key draws lots: a subfolder is listed about once for each
// sixteenth of its share.
void Cache::make_room(const std::string& key, std::uint64_t bytes) const {
  constexpr std::uint64_t disk_block_bytes = 4096;
  const std::uint64_t bytes_between_listings = max_bytes_per_subfolder_ / 16 + 1;
  if (std::hash<std::string>()(key) % bytes_between_listings < bytes + disk_block_bytes) {
    evict_down_to(path_of(key).parent_path(), max_bytes_per_subfolder_);
  }
}

void Cache::store(const std::string& key, std::string_view content) const {
  const std::string entry = checksum(key, content).append(content);
  if (entry.size() > max_bytes_per_subfolder_) {
    return;
  }
  const std::filesystem::path path = path_of(key);
  std::filesystem::create_directories(path.parent_path());
  support::replace_file(path, entry, 0600, /*durable=*/false);
}

}  // namespace tandem::daemon

// The journal's file: its format, and the room that it has on its disk.
#pragma once

#include <concepts>
#include <mutex>
#include <optional>

#include "daemon/front/detached/database.hpp"

namespace tandem::daemon {

/// Thread-safe: one call runs at a time. Calls throw DatabaseError, and whatever their bodies do.
class JournalFile {
 public:
  static constexpr std::uint64_t format_version = 1;
  using Body = std::function<void(Database&)>;

  /// Creates it if it is missing. Throws, naming the file, if it is no journal or one of a later version.
  explicit JournalFile(std::filesystem::path file);

  /// Returns what `body` does.
  auto read(const std::invocable<Database&> auto& body) {
    const std::scoped_lock lock(mutex_);
    return body(*database_);
  }
  void write(Database::Outlasts outlasts, const Body& body);
  /// For a small write that frees room, or that a user needs in order to. It succeeds even on a full disk, by giving
  /// up a file that is kept for that purpose. `body` may be called twice.
  void write_in_need(Database::Outlasts outlasts, const Body& body);

  /// Throws unless the disk has room for so many more bytes, and a margin. Call it inside a body or outside.
  void require_room(std::uint64_t bytes) const;
  /// After much has been written: takes the room that the file is going to need, before something else does.
  void settle();
  /// Gives some unused pages back to the file system. Returns whether more are left.
  bool shrink();
  std::uint64_t bytes();
  [[nodiscard]] std::uint64_t free_bytes() const { return std::filesystem::space(file_).available; }

 private:
  void open();
  void checkpoint();
  bool give_up_reserve() const;

  const std::filesystem::path file_;
  const std::filesystem::path reserve_;
  std::mutex mutex_;
  std::optional<Database> database_;
};

}  // namespace tandem::daemon

// Limits that the kernel enforces on workers, through version 2 of its control groups or else version 1.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::daemon {

struct CgroupUsage {
  std::chrono::nanoseconds processor_time{0};
  /// With cached files, which the kernel gives up before it kills anything.
  std::uint64_t memory_bytes = 0;
};

/// Names a cgroup. Its settings cover all the cgroups below it. Thread-safe.
///
/// Where the daemon has no cgroups, it names none: setters then return false, and usage is zero. They return false too
/// for a controller that is missing, and throw std::system_error for any other failure.
class Cgroup {
 public:
  enum Controller : std::uint8_t { memory, pids, cpu, cpuacct, freezer, cpuset, controller_count };
  /// In version 2 all are the same folder. That of a missing controller is empty.
  using Folders = std::array<std::filesystem::path, controller_count>;

  Cgroup() = default;
  Cgroup(int version, Folders folders) : version_(version), folders_(std::move(folders)) {}

  /// 1 or 2, or 0 for none.
  [[nodiscard]] int version() const { return version_; }
  explicit operator bool() const { return version_ != 0; }

  /// Whether it has the controllers for memory and tasks.
  [[nodiscard]] bool can_limit() const;
  /// Past it, the kernel kills the largest process; nothing is swapped out instead. Version 1 refuses a limit below
  /// what is in use, and version 2 kills to reach it.
  bool limit_memory(std::uint64_t bytes) const;
  /// Threads count.
  bool limit_tasks(std::uint32_t count) const;
  /// Siblings that want the same processor share it by weight: 1 to 10,000, at first 100.
  bool set_weight(std::uint32_t weight) const;
  /// By the operating system's numbers. Only for a cgroup with none below it.
  bool set_processors(std::span<const std::uint32_t> processors) const;
  /// Stops every thread; the last may take a moment. Work that is already queued on a GPU goes on.
  bool freeze() const;
  bool thaw() const;
  [[nodiscard]] bool is_frozen() const;

  [[nodiscard]] CgroupUsage usage() const;
  /// Whether the kernel has killed a process here for lack of memory, under whichever limit.
  [[nodiscard]] bool ran_out_of_memory() const;
  /// Whether this cgroup's own limit of memory was ever reached.
  [[nodiscard]] bool reached_memory_limit() const;
  [[nodiscard]] std::uint64_t memory_limit() const;
  /// The least of its own and those of the cgroups above it. UINT64_MAX if none has one.
  [[nodiscard]] std::uint64_t inherited_memory_limit() const;

  /// Throws unless `name` is a plain file name.
  [[nodiscard]] Cgroup child(std::string_view name) const;
  [[nodiscard]] std::vector<Cgroup> children() const;
  /// The distinct ones.
  [[nodiscard]] std::vector<std::filesystem::path> folders() const;
  void create() const;
  /// Lets the cgroups below have limits of their own. No process may be in this one.
  void share_controllers() const;
  /// Gives a new cgroup of version 1 the settings that version 2 starts with, and passes them on to those below.
  void inherit_from(const Cgroup& parent) const;
  /// Waits a moment for processes that are still dying. False if it stays.
  bool remove() const;
  // These also act on all the cgroups below.
  void thaw_all() const;
  bool remove_all() const;
  /// Moves the calling process here. It must have one thread.
  void join() const;

 private:
  /// In version 1 and in version 2; null if that has no such file.
  struct FileName {
    const char* first;
    const char* second;
  };

  [[nodiscard]] std::filesystem::path path_of(Controller controller, FileName name) const;
  bool write(Controller controller, FileName name, const std::string& value) const;
  [[nodiscard]] std::string read(Controller controller, FileName name) const;
  /// The one after the word `key`, or else the first.
  [[nodiscard]] std::uint64_t read_number(Controller controller, FileName name, std::string_view key = {}) const;

  int version_ = 0;
  Folders folders_;
};

/// Throws unless `name` is fit to be one step of a path, and no hidden file's name.
void require_plain_name(std::string_view name);

}  // namespace tandem::daemon

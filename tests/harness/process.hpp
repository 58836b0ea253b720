// Child processes and scratch folders for tests.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.hpp"
#include "support/temporary_folder.hpp"

namespace tandem::test {

/// How long a test waits for something that should happen. Generous, since machines may be busy.
inline constexpr std::chrono::seconds default_patience{120};

/// Asks every few milliseconds until `condition` holds. False if it never did.
bool eventually(const std::function<bool()>& condition, std::chrono::seconds patience = default_patience);

/// A path in the build folder, such as "bin/tandem".
std::filesystem::path built(const std::filesystem::path& relative);

class TemporaryFolder : public support::TemporaryFolder {
 public:
  TemporaryFolder() : support::TemporaryFolder("tandem-test") {}

  /// Writes a file into the folder and returns its path.
  [[nodiscard]] std::filesystem::path write(const std::string& name, std::string_view content) const;
};

/// Changes to this process's environment. An entry without a value removes the variable.
using Environment = std::map<std::string, std::optional<std::string>>;

/// Applies the changes to this process, for tests that are clients themselves.
void set_environment(const Environment& environment);

struct Outcome {
  /// The exit status, or 128 plus the number of the signal that ended the process.
  int status = 0;
  std::string output;
  std::string errors;
};

/// A running program, found on PATH. It is killed with this object, or if the thread that started it ends.
class Process {
 public:
  /// With `capture`, standard input is empty and the other two streams are kept; without, all three are inherited.
  explicit Process(const std::vector<std::string>& command, const Environment& environment = {}, bool capture = true);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  bool running();
  void signal(int number);
  /// What it has written so far.
  [[nodiscard]] std::string output() const;
  [[nodiscard]] std::string errors() const;
  /// Throws, quoting the process's errors, if it is still running after `patience`. Nothing means no limit.
  Outcome wait(std::optional<std::chrono::seconds> patience = default_patience);

 private:
  void collect_status(int wait_options);

  support::Descriptor output_;
  support::Descriptor errors_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

/// Runs a program to its end.
Outcome run(const std::vector<std::string>& command, const Environment& environment = {});

}  // namespace tandem::test

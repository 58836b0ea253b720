// Slurm's job arrays, through its own commands. All that fails throws std::runtime_error, after the command has
// printed its reason.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::client::cli {

/// As one word for /bin/sh, whatever it holds.
std::string shell_word(std::string_view text);

/// The most tasks that one array may have.
std::size_t largest_array();

struct ArrayRequest {
  std::filesystem::path script;
  /// Takes each task's output, as ARRAY_TASK.log.
  std::filesystem::path log_folder;
  std::size_t tasks = 0;
  /// 0 for any number.
  std::size_t at_once = 0;
  /// The user's own, which override Tandem's.
  std::vector<std::string> options;
};

/// Throws for an option of sbatch that would replace the array or its script.
void check_array_options(const std::vector<std::string>& options);

class Array {
 public:
  /// As `sbatch --parsable` prints it: ID, or ID;CLUSTER.
  explicit Array(std::string name);
  /// Its tasks are requeued if their node is lost.
  static Array submit(const ArrayRequest& request);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string id() const { return name_.substr(0, name_.find(';')); }
  /// Those that wait or run.
  [[nodiscard]] std::size_t tasks_left() const;

 private:
  std::string name_;
};

}  // namespace tandem::client::cli

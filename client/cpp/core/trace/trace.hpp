#pragma once

#include <memory>
#include <optional>
#include <string>

namespace tandem::client {

/// Turns the records of trace.proto into a job's plan and timeline. Thread-safe.
///
/// The files are whole at all times and at most a moment old, so they are of use even if this process is killed.
class Trace {
 public:
  /// Empties the files. Throws Error if one cannot be written.
  Trace(const std::optional<std::string>& plan_file, const std::optional<std::string>& timeline_file);
  ~Trace();

  /// For TANDEM_PLAN and TANDEM_TRACE. Null if neither is set.
  static std::unique_ptr<Trace> from_environment();

  /// Throws if the record is damaged.
  void take(const std::string& record);
  /// The job has ended, for this reason. The files are up to date on return.
  void finish(const std::string& reason);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tandem::client

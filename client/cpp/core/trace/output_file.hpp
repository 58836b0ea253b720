#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/descriptor.hpp"

namespace tandem::client {

/// A file that grows, and whose tail is written anew each time.
class OutputFile {
 public:
  /// Throws Error naming `variable` unless the path can be a regular file.
  OutputFile(const char* variable, std::string path);

  [[nodiscard]] bool is(const OutputFile& other) const;
  /// Replaces the last call's tail. A failure is reported on standard error and ends the writing, but not the job.
  void write(std::string lasting, std::string_view tail);

 private:
  const char* variable_;
  std::string path_;
  support::Descriptor file_;
  std::int64_t lasting_bytes_ = 0;
};

}  // namespace tandem::client

#include "client/cpp/core/trace/output_file.hpp"

#include <cstdio>

#include "client/cpp/core/refuse.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tandem::client {

OutputFile::OutputFile(const char* variable, std::string path)
    : variable_(variable),
      path_(std::move(path)),
      file_(support::open_file(path_, {.purpose = support::Opening::For::writing, .waits = false})) {
  if (!file_) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "{}: cannot write {}: {}", variable_, path_,
           std::generic_category().message(errno));
  }
  if (!std::filesystem::is_regular_file(path_)) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "{}: {} is not a regular file", variable_, path_);
  }
}

bool OutputFile::is(const OutputFile& other) const { return std::filesystem::equivalent(path_, other.path_); }

void OutputFile::write(std::string lasting, std::string_view tail) {
  if (!file_) {
    return;
  }
  const std::int64_t offset = std::exchange(lasting_bytes_, lasting_bytes_ + std::ssize(lasting));
  try {
    support::check_errno(lseek(file_.get(), offset, SEEK_SET), path_);
    support::write_all(file_.get(), lasting.append(tail), path_);
    support::check_errno(support::resize_file(file_.get(), offset + lasting.size()), path_);
  } catch (const std::system_error& error) {
    std::fputs(fmt::format("tandem: {}: cannot write {}\n", variable_, error.what()).c_str(), stderr);
    file_ = {};
  }
}

}  // namespace tandem::client

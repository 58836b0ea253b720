#include "client/cpp/core/trace/output_file.hpp"

#include <fcntl.h>

#include <cstdio>

#include "client/cpp/core/refuse.hpp"
#include "support/error.hpp"

namespace tandem::client {

// Without O_NONBLOCK, opening a FIFO would wait for its reader.
OutputFile::OutputFile(const char* variable, std::string path)
    : variable_(variable),
      path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666)) {
  if (!file_ || fstat(file_.get(), &identity_) != 0) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "{}: cannot write {}: {}", variable_, path_,
           std::generic_category().message(errno));
  }
  if (!S_ISREG(identity_.st_mode)) {
    refuse(v1::ERROR_CODE_INVALID_ARGUMENT, "{}: {} is not a regular file", variable_, path_);
  }
}

bool OutputFile::is(const OutputFile& other) const {
  return identity_.st_dev == other.identity_.st_dev && identity_.st_ino == other.identity_.st_ino;
}

void OutputFile::write(std::string lasting, std::string_view tail) {
  if (!file_) {
    return;
  }
  off_t offset = std::exchange(lasting_bytes_, lasting_bytes_ + static_cast<off_t>(lasting.size()));
  try {
    for (std::string_view left = lasting.append(tail); !left.empty();) {
      const ssize_t written = support::check_errno(pwrite(file_.get(), left.data(), left.size(), offset), path_);
      left.remove_prefix(written);
      offset += written;
    }
    support::check_errno(ftruncate(file_.get(), offset), path_);
  } catch (const std::system_error& error) {
    std::fputs(fmt::format("tandem: {}: cannot write {}\n", variable_, error.what()).c_str(), stderr);
    file_ = {};
  }
}

}  // namespace tandem::client

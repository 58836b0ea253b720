#include "support/files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace tandem::support {

bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

std::string read_file(const std::filesystem::path& path) {
  const std::string action = "cannot read " + path.string();
  const Descriptor file(check_errno(open_file(path, {}), action));
  std::string content;
  std::array<char, 65536> piece;
  while (const ssize_t bytes = check_errno(read(file.get(), piece.data(), piece.size()), action)) {
    content.append(piece.data(), bytes);
  }
  return content;
}

MappedFile::MappedFile(const std::filesystem::path& file) {
  const std::string action = "cannot read " + file.string();
  const Descriptor opened(check_errno(open_file(file, {.waits = false}), action));
  struct stat status{};
  check_errno(fstat(opened.get(), &status), action);
  if (!S_ISREG(status.st_mode)) {
    throw std::runtime_error(action + ": it is not a plain file");
  }
  if (status.st_size > 0) {
    size_ = status.st_size;
    pages_ = map_file(opened.get(), size_);
  }
}

void write_all(int file, std::string_view bytes, const std::string& action) {
  while (!bytes.empty()) {
    bytes.remove_prefix(check_errno(write(file, bytes.data(), std::min<std::size_t>(bytes.size(), INT_MAX)), action));
  }
}

void replace_file(const std::filesystem::path& path, std::string_view content, mode_t mode, bool durable) {
  const std::string action = "cannot write " + path.string();
  std::string draft = path.string() + ".XXXXXX";
  const Descriptor file(check_errno(create_unique_file(draft, mode), action));
  try {
    write_all(file.get(), content, action);
    if (durable) {
      check_errno(flush_file(file.get()), action);
    }
    check_errno(rename_file(draft, path, durable), action);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
    throw;
  }
}

std::filesystem::path installation_root() { return own_binary().parent_path().parent_path(); }

}  // namespace tandem::support

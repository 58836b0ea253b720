#include "support/files.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace tandem::support {

std::string read_file(const std::filesystem::path& path) {
  const std::string action = "cannot read " + path.string();
  const Descriptor file(check_errno(open(path.c_str(), O_RDONLY | O_CLOEXEC), action));
  std::string content;
  std::array<char, 65536> piece;
  while (const ssize_t bytes = check_errno(read(file.get(), piece.data(), piece.size()), action)) {
    content.append(piece.data(), bytes);
  }
  return content;
}

MappedFile::MappedFile(const std::filesystem::path& file) {
  const std::string action = "cannot read " + file.string();
  const Descriptor opened(check_errno(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), action));
  struct stat status{};
  check_errno(fstat(opened.get(), &status), action);
  if (!S_ISREG(status.st_mode)) {
    throw std::runtime_error(action + ": it is not a plain file");
  }
  if (status.st_size > 0) {
    mapping_ = Mapping(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, opened.get());
  }
}

void write_all(int file, std::string_view bytes, const std::string& action) {
  while (!bytes.empty()) {
    bytes.remove_prefix(check_errno(write(file, bytes.data(), bytes.size()), action));
  }
}

void replace_file(const std::filesystem::path& path, std::string_view content, mode_t mode, bool durable) {
  const std::string action = "cannot write " + path.string();
  std::string draft = path.string() + ".XXXXXX";
  const Descriptor file(check_errno(mkostemp(draft.data(), O_CLOEXEC), action));
  try {
    check_errno(fchmod(file.get(), mode), action);
    write_all(file.get(), content, action);
    if (durable) {
      check_errno(fsync(file.get()), action);
    }
    check_errno(rename(draft.c_str(), path.c_str()), action);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
  if (durable) {
    const auto parent = std::filesystem::absolute(path).parent_path();
    const Descriptor folder(check_errno(open(parent.c_str(), O_RDONLY | O_CLOEXEC), action));
    check_errno(fsync(folder.get()), action);
  }
}

std::filesystem::path installation_root() {
  static const char anchor = 0;
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(&anchor, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool in_program = *object->l_name == '\0';
  return std::filesystem::canonical(in_program ? "/proc/self/exe" : object->l_name).parent_path().parent_path();
}

}  // namespace tandem::support

#include "support/shared_object.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <atomic>

#include "support/descriptor.hpp"
#include "support/files.hpp"

namespace tandem::support {
namespace {

/// dlopen takes a path that it has seen for the library that it loaded then, and descriptors' numbers recur. Keeping
/// them open would use one up for each object, so each path spells a serial number in steps that lead nowhere.
std::string fresh_path(int descriptor) {
  static std::atomic<std::uint64_t> serial{0};
  std::string path = "/proc/self/fd/";
  for (std::uint64_t digits = ++serial; digits != 0; digits /= 2) {
    path += digits % 2 != 0 ? "./" : "/";
  }
  return path + std::to_string(descriptor);
}

}  // namespace

SharedObject::SharedObject(void* handle) : handle_(handle, dlclose) {
  if (handle == nullptr) {
    throw std::runtime_error(fmt::format("cannot load code: {}", dlerror()));
  }
}

SharedObject SharedObject::from_file(const std::filesystem::path& path) {
  return SharedObject(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
}

SharedObject SharedObject::from_bytes(std::string_view binary) {
  const Descriptor file = sealed_memory("tandem-code", binary.size());
  write_all(file.get(), binary, "cannot store code");
  return from_file(fresh_path(file.get()));
}

void* SharedObject::symbol(const char* name) const {
  void* address = dlsym(handle_.get(), name);
  if (address == nullptr) {
    throw std::runtime_error(fmt::format("the loaded code has no '{}'", name));
  }
  return address;
}

}  // namespace tandem::support

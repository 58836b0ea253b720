#include "client/cpp/cli/doctor/platform.hpp"

#include <fmt/core.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <cstring>

namespace tandem::client::cli {

Platform this_platform() {
  utsname system{};
  uname(&system);
  return {.kernel = system.release, .glibc = gnu_get_libc_version()};
}

std::vector<Problem> problems_of(const Platform& platform) {
  std::vector<Problem> problems;
  const auto require = [&](const char* part, const std::string& release, const char* oldest) {
    if (strverscmp(release.c_str(), oldest) < 0) {
      problems.push_back({fmt::format("Tandem needs {} {} or later, and this machine has {}", part, oldest, release)});
    }
  };
  require("Linux", platform.kernel, "4.17");
  require("glibc", platform.glibc, "2.28");
  return problems;
}

}  // namespace tandem::client::cli

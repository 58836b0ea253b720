// Runs a command against a daemon of its own, and exits with the command's status.
#include <cstdio>
#include <exception>

#include "tests/harness/daemon.hpp"

int main(int count, char** arguments) try {
  tandem::test::DaemonOptions options;
  int next = 1;
  for (; next < count; ++next) {
    const std::string_view argument = arguments[next];
    if (argument == "--tls") {
      options.tls = true;
    } else if (argument == "--config" && next + 1 < count) {
      options.config = arguments[++next];
    } else {
      break;
    }
  }
  if (next == count || arguments[next][0] == '-') {
    std::fputs("usage: with-daemon [--config TEXT] [--tls] COMMAND...\n", stderr);
    return 2;
  }

  const tandem::test::Daemon daemon(options);
  tandem::test::Process command({arguments + next, arguments + count},
                                options.tls ? daemon.remote_environment() : daemon.local_environment(), false);
  const int status = command.wait(std::nullopt).status;
  if (status != 0) {
    std::fprintf(stderr, "The daemon's log:\n%s", daemon.log().c_str());
  }
  return status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "with-daemon: %s\n", error.what());
  return 1;
}

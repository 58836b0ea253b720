#include "tests/daemon/inspection.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>

#include "support/error.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::test {

namespace fs = std::filesystem;

pid_t await_process(const Daemon& daemon, const std::string& program) {
  pid_t found = 0;
  const auto look = [&] {
    for (const pid_t process : descendants(daemon.id())) {
      if (program_of(process) == program && is_alive(process)) {
        found = process;
        return true;
      }
    }
    return false;
  };
  if (!eventually(look)) {
    throw std::runtime_error("the daemon runs no " + program + ":\n" + daemon.log());
  }
  return found;
}

std::size_t shared_memory_held(pid_t process) {
  const auto is_shared = [](const std::string& text) { return text.find("memfd:tandem") != std::string::npos; };
  std::size_t count = 0;
  for (const auto& entry : fs::directory_iterator(process_folder(process) / "fd")) {
    std::error_code just_closed;
    count += is_shared(fs::read_symlink(entry, just_closed)) ? 1 : 0;
  }
  std::ifstream mappings(process_folder(process) / "maps");
  for (std::string line; std::getline(mappings, line);) {
    count += is_shared(line) ? 1 : 0;
  }
  return count;
}

bool holds_no_job(const Daemon& daemon) {
  const std::vector<pid_t> processes = descendants(daemon.id());
  return std::ranges::count(processes, "tandem-executor", program_of) <= 1 &&
         std::ranges::count(processes, "tandem-compiler", program_of) <= 1 && shared_memory_held(daemon.id()) == 0;
}

std::string scrape(const Daemon& daemon) {
  const support::Descriptor socket = Forwarder::connect_to(daemon.metrics_address());
  const std::string_view request = "GET /metrics HTTP/1.0\r\n\r\n";
  support::check_errno(send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL), "cannot ask for metrics");
  std::string response;
  std::array<char, 4096> piece;
  for (ssize_t bytes = 0; (bytes = recv(socket.get(), piece.data(), piece.size(), 0)) > 0;) {
    response.append(piece.data(), bytes);
  }
  return response.substr(response.find("\r\n\r\n") + 4);
}

double metric(const Daemon& daemon, const std::string& series) {
  const std::string text = scrape(daemon);
  const std::size_t found = text.find('\n' + series + ' ');
  if (found == std::string::npos) {
    throw std::runtime_error("no " + series + " in:\n" + text);
  }
  return std::stod(text.substr(found + series.size() + 2));
}

}  // namespace tandem::test

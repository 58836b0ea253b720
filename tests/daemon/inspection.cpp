#include "tests/daemon/inspection.hpp"

#include <sys/socket.h>

#include <array>
#include <fstream>
#include <iterator>

#include "support/error.hpp"
#include "tests/harness/forwarder.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

struct ProcessState {
  std::string name;
  char state = 'Z';
  pid_t parent = 0;
};

ProcessState state_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream(process_folder(process) / "stat"), line);
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (close == std::string::npos) {
    return {};
  }
  return {line.substr(open + 1, close - open - 1), line[close + 2], std::stoi(line.substr(close + 4))};
}

}  // namespace

fs::path process_folder(pid_t process) { return "/proc/" + std::to_string(process); }

bool is_alive(pid_t process) { return state_of(process).state != 'Z'; }

std::vector<pid_t> descendants(pid_t process) {
  std::multimap<pid_t, pid_t> children;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    if (const auto id = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10)); id > 0) {
      children.emplace(state_of(id).parent, id);
    }
  }
  std::vector<pid_t> found = {process};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (auto [child, end] = children.equal_range(found[next]); child != end; ++child) {
      found.push_back(child->second);
    }
  }
  found.erase(found.begin());
  return found;
}

pid_t await_process(const Daemon& daemon, const std::string& program) {
  pid_t found = 0;
  const auto look = [&] {
    for (const pid_t process : descendants(daemon.id())) {
      if (const ProcessState state = state_of(process); state.name == program && state.state != 'Z') {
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

bool can_confine() {
  // Asked of bubblewrap and not of the daemon, so that a fault in the daemon fails tests instead of skipping them.
  static const bool answer = run({"bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc",
                                  "--dev", "/dev", "true"})
                                 .status == 0;
  return answer;
}

}  // namespace tandem::test

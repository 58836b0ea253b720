#include "tests/harness/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "support/error.hpp"
#include "support/exec_list.hpp"
#include "support/files.hpp"

namespace tandem::test {
namespace {

using support::check_errno;

std::vector<std::string> changed_environment(const Environment& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) {
      entries.push_back(text);
    }
  }
  for (const auto& [name, value] : changes) {
    if (value) {
      entries.push_back(name + "=" + *value);
    }
  }
  return entries;
}

support::Descriptor capture_file() {
  support::Descriptor file(check_errno(memfd_create("captured", MFD_CLOEXEC), "cannot capture output"));
  check_errno(fcntl(file.get(), F_SETFL, O_APPEND), "cannot capture output");
  return file;
}

std::string captured(const support::Descriptor& file) {
  return file ? support::read_file(fmt::format("/proc/self/fd/{}", file.get())) : "";
}

}  // namespace

bool eventually(const std::function<bool()>& condition, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

std::filesystem::path built(const std::filesystem::path& relative) { return support::installation_root() / relative; }

std::filesystem::path TemporaryFolder::write(const std::string& name, std::string_view content) const {
  support::replace_file(path() / name, content, 0644, false);
  return path() / name;
}

void set_environment(const Environment& environment) {
  for (const auto& [name, value] : environment) {
    check_errno(value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str()), "cannot set " + name);
  }
}

Process::Process(const std::vector<std::string>& command, const Environment& environment, bool capture) {
  if (capture) {
    output_ = capture_file();
    errors_ = capture_file();
  }
  const std::vector<std::string> variables = changed_environment(environment);
  const std::vector<char*> argument_pointers = support::exec_list(command);
  const std::vector<char*> variable_pointers = support::exec_list(variables);
  const std::string failure = "cannot run " + command.at(0);

  id_ = check_errno(fork(), failure);
  if (id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (capture) {
      dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
      dup2(output_.get(), STDOUT_FILENO);
      dup2(errors_.get(), STDERR_FILENO);
    }
    execvpe(argument_pointers[0], argument_pointers.data(), variable_pointers.data());
    perror(failure.c_str());
    _exit(127);
  }
}

Process::~Process() {
  if (running()) {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }
}

bool Process::running() {
  collect_status(WNOHANG);
  return !status_;
}

void Process::collect_status(int wait_options) {
  if (int status = 0; !status_ && waitpid(id_, &status, wait_options) == id_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
}

void Process::signal(int number) {
  if (running()) {
    kill(id_, number);
  }
}

std::string Process::output() const { return captured(output_); }
std::string Process::errors() const { return captured(errors_); }

Outcome Process::wait(std::optional<std::chrono::seconds> patience) {
  if (!patience) {
    collect_status(0);
  } else if (!eventually([this] { return !running(); }, *patience)) {
    throw std::runtime_error(fmt::format("a process is still running after {} s:\n{}", patience->count(), errors()));
  }
  return {*status_, output(), errors()};
}

Outcome run(const std::vector<std::string>& command, const Environment& environment) {
  return Process(command, environment).wait();
}

}  // namespace tandem::test

#include "tests/harness/daemon.hpp"

#include <csignal>
#include <stdexcept>

namespace tandem::test {

Daemon::Daemon(DaemonOptions options) : options_(std::move(options)) {
  if (options_.state_folder.empty()) {
    options_.state_folder = folder() / "state";
  }
  if (options_.open_to_all) {
    std::filesystem::permissions(folder(), std::filesystem::perms::all | std::filesystem::perms::sticky_bit);
  }
  start();
}

Daemon::~Daemon() {
  process_->signal(SIGINT);
  eventually([this] { return !process_->running(); });
}

void Daemon::start() {
  std::vector<std::string> command = options_.command;
  command.push_back("--listen=" + server());
  command.push_back("--state-dir=" + state_folder().string());
  command.push_back("--config=" + folder_.write("tandemd.toml", options_.config).string());
  command.push_back("--cgroups=" + options_.cgroups);
  if (options_.tls) {
    command.emplace_back("--listen=127.0.0.1:0");
  }
  if (options_.metrics) {
    command.emplace_back("--metrics=127.0.0.1:0");
  }
  command.insert(command.end(), options_.arguments.begin(), options_.arguments.end());
  process_.emplace(command, options_.environment);

  const auto ready = [this] { return log().find("] ready\n") != std::string::npos; };
  eventually([&] { return ready() || !process_->running(); });
  if (!ready()) {
    throw std::runtime_error("tandemd did not start:\n" + log());
  }
}

Outcome Daemon::stop() {
  process_->signal(SIGINT);
  return process_->wait();
}

std::string Daemon::server() const { return "unix:" + (folder() / "tandemd.sock").string(); }
std::string Daemon::tls_address() const { return logged_address("listening with TLS on "); }
std::string Daemon::metrics_address() const { return logged_address("serving /metrics on "); }
std::string Daemon::log() const { return process_->errors(); }

std::string Daemon::logged_address(const std::string& announcement) const {
  const std::string text = log();
  const std::size_t found = text.find(announcement);
  if (found == std::string::npos) {
    throw std::logic_error("the daemon is not " + announcement + "any port");
  }
  const std::size_t begin = found + announcement.size();
  return text.substr(begin, text.find('\n', begin) - begin);
}

std::filesystem::path Daemon::make_profile(const std::string& user, const std::string& address) const {
  std::filesystem::path file = folder() / (user + ".profile");
  std::filesystem::remove(file);
  const Outcome outcome = run(
      {built("bin/tandem"), "user", "add", user, "--out", file, "--address", address.empty() ? tls_address() : address},
      local_environment());
  if (outcome.status != 0) {
    throw std::runtime_error("tandem user add failed:\n" + outcome.errors);
  }
  return file;
}

Environment Daemon::local_environment() const {
  return {{"TANDEM_SERVER", server()}, {"TANDEM_PROFILE", std::nullopt}};
}

Environment Daemon::remote_environment(const std::string& user, const std::string& address) const {
  return {{"TANDEM_SERVER", std::nullopt}, {"TANDEM_PROFILE", make_profile(user, address)}};
}

void Daemon::hide_handover_socket() const { std::filesystem::remove(folder() / "tandemd.sock.shm"); }

}  // namespace tandem::test

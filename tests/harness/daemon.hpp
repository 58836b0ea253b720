#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tests/harness/process.hpp"

namespace tandem::test {

/// A config that keeps a daemon off this machine's GPUs. It ends inside [devices].
inline const std::string cpu_only = "[devices]\nhip_libraries = []\ncuda_libraries = []\nopencl_libraries = []\n";

struct DaemonOptions {
  /// The text of the config file.
  std::string config = {};
  /// Also listen on a free loopback port.
  bool tls = false;
  /// Serve /metrics on a free loopback port.
  bool metrics = false;
  std::vector<std::string> arguments = {};
  Environment environment = {};
  /// What comes before the arguments.
  std::vector<std::string> command = {built("bin/tandemd")};
  /// By default, inside the temporary folder.
  std::filesystem::path state_folder = {};
  /// Lets every user enter the temporary folder and create files there.
  bool open_to_all = false;
  /// As for --cgroups. Tests may well run in a cgroup that they share with a shell.
  std::string cgroups = "optional";
};

/// A real tandemd with a temporary folder of its own.
class Daemon {
 public:
  /// Returns once it is serving. Throws, quoting its log, if it does not start.
  explicit Daemon(DaemonOptions options = {});
  ~Daemon();

  /// "unix:PATH".
  [[nodiscard]] std::string server() const;
  /// "127.0.0.1:PORT", if the options asked for them.
  [[nodiscard]] std::string tls_address() const;
  [[nodiscard]] std::string metrics_address() const;
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  [[nodiscard]] const std::filesystem::path& state_folder() const { return options_.state_folder; }
  [[nodiscard]] std::string log() const;
  [[nodiscard]] pid_t id() const { return process_->id(); }
  Process& process() { return *process_; }

  /// Adds a remote user with `tandem user add`, and returns the profile's file. `address` is by default tls_address().
  [[nodiscard]] std::filesystem::path make_profile(const std::string& user, const std::string& address = {}) const;

  /// For a client on the Unix socket.
  [[nodiscard]] Environment local_environment() const;
  /// For a client that has only a new profile.
  [[nodiscard]] Environment remote_environment(const std::string& user = "tester",
                                               const std::string& address = {}) const;
  /// Makes local clients attach lanes over gRPC, as they must when SSH forwards the socket from another machine.
  void hide_handover_socket() const;

  /// Sends SIGINT, which ends all jobs at once, and waits.
  Outcome stop();
  /// Starts it again with the same state. The ports change.
  void start();

 private:
  [[nodiscard]] std::string logged_address(const std::string& announcement) const;

  DaemonOptions options_;
  TemporaryFolder folder_;
  std::optional<Process> process_;
};

}  // namespace tandem::test

#include "daemon/front/daemon.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <thread>

#include "daemon/front/allocation.hpp"
#include "daemon/front/places.hpp"
#include "daemon/front/privileges.hpp"
#include "daemon/front/probe.hpp"
#include "daemon/front/service/handover.hpp"
#include "daemon/front/service/metrics.hpp"
#include "daemon/front/service/servers.hpp"
#include "daemon/front/service_manager.hpp"
#include "daemon/front/waiting.hpp"
#include "support/files.hpp"

namespace tandem::daemon {
namespace {

namespace fs = std::filesystem;
using support::check_errno;

/// A remote client learns why its job ended by calling again, which takes a round trip.
constexpr std::chrono::milliseconds farewell_time{300};
/// After a failure to accept, as when descriptors run out, the connection is still waiting.
constexpr std::chrono::milliseconds accept_retry_pause{100};
constexpr std::chrono::milliseconds drain_check_interval{50};

/// A Unix socket for gRPC, and beside it the one for handovers.
struct LocalEntrance {
  explicit LocalEntrance(const fs::path& path) : calls(path), handovers(path.string() + ".shm") {}

  UnixListener calls;
  UnixListener handovers;
};

void prepare_process(const Options& options) {
  // A closed standard stream would give its number to a socket.
  while (true) {
    support::Descriptor filler(check_errno(open("/dev/null", O_RDWR), "cannot open /dev/null"));
    if (filler.get() > STDERR_FILENO) {
      break;
    }
    filler.release();
  }
  // A job takes about a dozen descriptors.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  std::signal(SIGPIPE, SIG_IGN);
  // If this were ignored, as a parent may have left it, workers' exit statuses would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  if (options.own_signals_only) {
    // Workers inherit this. The front still reads those that it blocks.
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
      std::signal(number, SIG_IGN);
    }
  }
}

/// Blocks SIGTERM, SIGINT and SIGHUP, in later threads too, and returns a descriptor that becomes readable when one
/// comes.
support::Descriptor catch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return support::Descriptor(check_errno(signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch signals"));
}

std::optional<fs::path> config_file(const Options& options) {
  return options.config_file ? fs::absolute(*options.config_file) : default_config_file();
}

std::list<LocalEntrance> open_entrances(const Options& options, const StateFolder& state) {
  std::list<LocalEntrance> entrances;
  for (const fs::path& socket : options.sockets) {
    entrances.emplace_back(prepare_socket(socket));
  }
  if (options.sockets.empty() && options.tls_addresses.empty()) {
    entrances.emplace_back(default_socket(state.path()));
  }
  return entrances;
}

LauncherSettings launcher_settings(const Options& options, const Config& config, const StateFolder& state,
                                   const std::list<LocalEntrance>& entrances, const Allocation& allocation) {
  const CgroupUse usual_cgroups = geteuid() == 0 ? CgroupUse::required : CgroupUse::optional;
  LauncherSettings settings{.installation = support::installation_root(),
                            .state_folder = state.path(),
                            .state_lock = state.lock(),
                            .cache_folder = state.cache_folder(),
                            .gpu_variables = allocation.gpu_variables(),
                            .accounts = find_accounts(config.front_user, config.worker_user),
                            .confined = options.confined,
                            .cgroups = options.confined ? options.cgroups.value_or(usual_cgroups) : CgroupUse::off};
  if (const auto file = config_file(options)) {
    settings.readable_files.push_back(*file);
  }
  if (const auto& site = config.site_certificate) {
    std::ranges::copy_if(std::array{site->certificate, site->key, site->authority},
                         std::back_inserter(settings.readable_files),
                         [](const fs::path& file) { return !file.empty(); });
  }
  for (const auto* libraries :
       {&config.devices.hip_libraries(), &config.devices.cuda_libraries(), &config.devices.opencl_libraries()}) {
    settings.gpu_libraries.insert(settings.gpu_libraries.end(), libraries->begin(), libraries->end());
  }
  for (const LocalEntrance& entrance : entrances) {
    settings.sockets.push_back(fs::canonical(entrance.calls.path()));
    settings.sockets.push_back(fs::canonical(entrance.handovers.path()));
  }
  return settings;
}

bool needs_low_ports(const Options& options) {
  const auto is_low = [](const TcpAddress& address) { return address.port > 0 && address.port < 1024; };
  return std::ranges::any_of(options.tls_addresses, is_low) || (options.metrics && is_low(*options.metrics));
}

/// Starts the launcher, and leaves it the only part of the daemon that is root.
std::unique_ptr<Launcher> separate_privileges(const Options& options, const LauncherSettings& settings,
                                              StateFolder& state) {
  auto launcher = std::make_unique<Launcher>(settings);
  if (settings.accounts) {
    state.admit(settings.accounts->front);
    drop_privileges(settings.accounts->front, needs_low_ports(options));
    state.keep_in_reach();
  }
  return launcher;
}

void log_findings(const Launcher& launcher, const ProbeResult& probe) {
  if (!launcher.confinement_problem().empty()) {
    log_warning("jobs are not fully confined, so only the daemon's own user is served: " +
                printable(launcher.confinement_problem()));
  } else if (!launcher.cgroup()) {
    log_warning("workers have no cgroups, so memory and processors are not limited from outside: " +
                printable(launcher.cgroup_problem()));
  } else {
    log_info(fmt::format("workers are confined, with cgroups of version {}", launcher.cgroup().version()));
  }
  for (const ProbedDevice& device : probe.devices()) {
    const v1::Device& info = device.info();
    log_info(printable(fmt::format("device {}: {} ({})", info.index(), info.name(), info.driver())));
  }
  for (const std::string& note : probe.notes()) {
    log_warning(printable(note));
  }
}

/// The daemon's parts, in the order in which they start. They stop in reverse.
class Daemon {
 public:
  explicit Daemon(const Options& options)
      : options_(options),
        config_file_(config_file(options)),
        config_(config_file_ ? read_config(*config_file_) : Config()),
        state_(options.state_folder ? *options.state_folder : default_state_folder(), options.cache_folder),
        entrances_(open_entrances(options, state_)),
        launcher_(
            separate_privileges(options, launcher_settings(options, config_, state_, entrances_, allocation_), state_)),
        probe_(probe_devices(*launcher_, config_.devices)),
        signals_(catch_signals()),
        node_(config_, config_file_, probe_, *launcher_, state_),
        handovers_(node_),
        servers_(node_, options.tls_addresses) {
    if (options.metrics) {
      metrics_.emplace(*options.metrics, node_);
    }
    for (const LocalEntrance& entrance : entrances_) {
      log_info("listening on unix:" + entrance.calls.path().string());
    }
    if (entrances_.empty()) {
      log_warning("no user can be added while the daemon has no Unix socket; --listen unix:PATH gives it one");
    }
    log_findings(*launcher_, probe_);
    ServiceManager::ready();
    log_info("ready");
  }

  ~Daemon() {
    ServiceManager::stopping();
    entrances_.clear();
    node_.detached.queue().stop();
    if (node_.jobs.shut_down() > 0) {
      std::this_thread::sleep_for(farewell_time);
    }
  }

  void serve() {
    while (!stop_by_ || (Clock::now() < *stop_by_ && node_.jobs.has_clients())) {
      const Clock::time_point deadline = stop_by_ ? Clock::now() + drain_check_interval : idle_deadline();
      if (deadline <= Clock::now() && !stop_by_) {
        log_info("exiting, being idle");
        return;
      }
      Waiting waiting;
      waiting.on_readable(signals_.get(), [&] { take_signal(); });
      waiting.on_readable(launcher_->lifeline(), [] { throw std::runtime_error("the launcher has died"); });
      for (LocalEntrance& entrance : entrances_) {
        accept_from(entrance.calls, SOCK_NONBLOCK, waiting, [&](LocalConnection connection) {
          servers_.take(std::move(connection), entrance.handovers.path());
        });
        accept_from(entrance.handovers, 0, waiting,
                    [&](LocalConnection connection) { handovers_.take(std::move(connection)); });
      }
      waiting.wait(std::min(deadline, service_manager_.keep_alive()));
    }
    log_info("exiting on a signal");
  }

 private:
  void take_signal() {
    signalfd_siginfo signal{};
    check_errno(read(signals_.get(), &signal, sizeof signal), "cannot read a signal");
    if (options_.own_signals_only && signal.ssi_uid != starter_) {
      log_info(fmt::format("signal {} from user {} is ignored", signal.ssi_signo, signal.ssi_uid));
    } else if (signal.ssi_signo == SIGHUP) {
      reload();
    } else if (signal.ssi_signo == SIGTERM && !stop_by_) {
      const std::chrono::seconds patience = node_.config->drain_time;
      stop_by_ = Clock::now() + patience;
      ServiceManager::stopping();
      node_.begin_to_stop();
      log_info(fmt::format("draining: open jobs have {} s to finish", patience.count()));
    } else {
      stop_by_ = Clock::now();
    }
  }

  void reload() {
    if (stop_by_) {
      return;
    }
    ServiceManager::reloading();
    try {
      node_.reload("SIGHUP");
    } catch (const std::runtime_error& error) {
      log_warning("nothing is reloaded: " + printable(error.what()));
    }
    ServiceManager::ready();
  }

  void accept_from(UnixListener& listener, int flags, Waiting& waiting, std::function<void(LocalConnection)> take) {
    waiting.on_readable(listener.descriptor(), [this, &listener, flags, take = std::move(take)] {
      try {
        if (auto connection = listener.accept(flags)) {
          take(std::move(*connection));
          last_connection_ = Clock::now();
        }
      } catch (const std::runtime_error& error) {
        log_warning(error.what());
        std::this_thread::sleep_for(accept_retry_pause);
      }
    });
  }

  /// The earliest time at which the daemon may have been idle for long enough.
  [[nodiscard]] Clock::time_point idle_deadline() {
    if (!options_.exit_when_idle) {
      return never;
    }
    const Clock::time_point now = Clock::now();
    return std::max(
               {node_.jobs.idle_since().value_or(now), node_.detached.idle_since().value_or(now), last_connection_}) +
           *options_.exit_when_idle;
  }

  const Options& options_;
  const uid_t starter_ = getuid();
  const Allocation allocation_;
  const std::optional<fs::path> config_file_;
  /// As at the start.
  const Config config_;
  StateFolder state_;
  /// Opened early, so that a client which comes while the daemon starts has only to wait.
  std::list<LocalEntrance> entrances_;
  const std::unique_ptr<Launcher> launcher_;
  const ProbeResult probe_;
  const support::Descriptor signals_;
  Node node_;
  HandoverDesk handovers_;
  Servers servers_;
  std::optional<MetricsServer> metrics_;
  ServiceManager service_manager_;
  /// Set by the first signal to stop.
  std::optional<Clock::time_point> stop_by_;
  Clock::time_point last_connection_ = Clock::now();
};

}  // namespace

void run_daemon(const Options& options) {
  prepare_process(options);
  start_logging();
  Daemon(options).serve();
}

}  // namespace tandem::daemon

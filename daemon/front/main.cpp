#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <map>

#include "daemon/front/daemon.hpp"

namespace {

using tandem::daemon::CgroupUse;
using tandem::daemon::Options;
using tandem::daemon::TcpAddress;

constexpr int year_in_seconds = 365 * 24 * 3600;

const std::map<std::string, CgroupUse> cgroup_uses = {
    {"required", CgroupUse::required}, {"optional", CgroupUse::optional}, {"off", CgroupUse::off}};

void add_listener(const std::string& text, Options& options) {
  constexpr std::string_view unix_scheme = "unix:";
  if (text.starts_with(unix_scheme) && text.size() > unix_scheme.size()) {
    options.sockets.emplace_back(text.substr(unix_scheme.size()));
  } else if (const auto address = TcpAddress::parse(text)) {
    options.tls_addresses.push_back(*address);
  } else {
    throw CLI::ValidationError("--listen", "\"" + text + "\" is neither unix:PATH nor HOST:PORT");
  }
}

void define_options(CLI::App& app, Options& options) {
  app.set_version_flag("--version", "tandemd " TANDEM_VERSION);
  app.add_option_function<std::vector<std::string>>(
         "--listen",
         [&](const std::vector<std::string>& addresses) {
           for (const std::string& address : addresses) {
             add_listener(address, options);
           }
         },
         "unix:PATH, or HOST:PORT for TLS. May be repeated. By default, a Unix socket")
      ->type_name("ADDRESS")
      ->allow_extra_args(false);
  app.add_option_function<std::string>(
         "--metrics",
         [&](const std::string& text) {
           options.metrics = TcpAddress::parse(text);
           if (!options.metrics) {
             throw CLI::ValidationError("--metrics", "\"" + text + "\" is not HOST:PORT");
           }
         },
         "Serve Prometheus metrics at /metrics")
      ->type_name("HOST:PORT");
  app.add_option_function<std::string>(
         "--state-dir", [&](const std::string& path) { options.state_folder = path; },
         "Where to keep credentials, usage records, detached jobs and compiled code")
      ->type_name("DIR");
  app.add_option_function<std::string>(
         "--cache-dir", [&](const std::string& path) { options.cache_folder = path; },
         "Keep compiled code here instead. One user's daemons may share it")
      ->type_name("DIR");
  app.add_option_function<std::string>(
         "--config", [&](const std::string& path) { options.config_file = path; }, "Settings, in TOML")
      ->type_name("FILE");
  app.add_option_function<int>(
         "--exit-when-idle", [&](int seconds) { options.exit_when_idle = std::chrono::seconds(seconds); },
         "Exit after this long without a job or a new connection")
      ->type_name("SECONDS")
      ->check(CLI::Range(1, year_in_seconds).description(""));
  app.add_option_function<std::string>(
         "--cgroups", [&](const std::string& use) { options.cgroups = cgroup_uses.at(use); },
         "Whether workers must have cgroups for other users to be served. By default required of root, else optional")
      ->type_name("required|optional|off")
      ->check(CLI::IsMember(cgroup_uses).description(""));
  app.add_flag("--own-signals-only", options.own_signals_only,
               "Ignore other users' signals, such as those that Slurm sends to every process of a step");
  app.add_flag_callback(
      "--unconfined", [&] { options.confined = false; },
      "Run workers with the daemon's own rights, and serve only its own user");
}

}  // namespace

int main(int count, char** arguments) {
  CLI::App app("Runs SYCL and OpenCL jobs on this machine's processors and GPUs.", "tandemd");
  Options options;
  define_options(app, options);
  try {
    app.parse(count, arguments);
    tandem::daemon::run_daemon(options);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tandemd: %s\n", error.what());
    return 1;
  }
}

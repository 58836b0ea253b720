#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "daemon/front/detached/detached_jobs.hpp"
#include "daemon/front/identity/audit.hpp"
#include "daemon/front/identity/certificates.hpp"
#include "daemon/front/jobs/job_table.hpp"
#include "daemon/front/places.hpp"
#include "daemon/front/service/health.hpp"
#include "daemon/front/sharing/arbiter.hpp"

namespace tandem::daemon {

/// What the daemon serves, by whichever socket a client comes. Thread-safe.
class Node {
 public:
  Node(Config first_config, std::optional<std::filesystem::path> config_file, const ProbeResult& probe,
       Launcher& launcher, const StateFolder& state);

  /// Reads the config and the site's certificate again, and holds open jobs to the result. If anything is wrong with
  /// them it throws, naming the place, and nothing has changed.
  void reload(const std::string& user);
  /// Unless `reason` is empty, refuses with it the new jobs of all but administrators.
  void drain(const std::string& reason);
  /// Refuses all new jobs from now on.
  void begin_to_stop();

  struct Survey {
    v1::NodeStatus status;
    std::vector<v1::JobInfo> jobs;
    Arbiter::Figures figures;
  };
  /// Waits for up to a second for the GPUs' sensors.
  Survey survey();
  v1::Load load();

  CurrentConfig config;
  Audit audit;
  Health health;
  Certificates certificates;
  Credentials credentials;
  const Directory directory;
  const JobContext context;
  Arbiter arbiter;
  JobTable jobs{context, arbiter};
  DetachedJobs detached;
  /// The first TCP listener's port; 0 if there is none.
  std::atomic<int> tls_port = 0;
  std::atomic<bool> last_reload_failed = false;

 private:
  [[nodiscard]] std::optional<SiteCertificate> site_certificate(const Config& settings) const;
  void announce_health();

  const std::optional<std::filesystem::path> config_file_;
  std::mutex changing_;
};

}  // namespace tandem::daemon

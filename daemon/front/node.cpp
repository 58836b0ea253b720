#include "daemon/front/node.hpp"

#include <fmt/format.h>

#include "daemon/front/privileges.hpp"

namespace tandem::daemon {

Node::Node(Config first_config, std::optional<std::filesystem::path> config_file, const ProbeResult& probe,
           Launcher& launcher, const StateFolder& state)
    : config(std::move(first_config)),
      certificates(state.authority_file()),
      credentials(state.credentials_file()),
      directory(config, credentials, starting_user(), launcher.confinement_problem()),
      context{config, probe, launcher, directory},
      arbiter(
          context, state.usage_file(),
          [this](std::size_t device, bool in_service) { health.set(fmt::format("device/{}", device), in_service); }),
      detached(context, jobs, arbiter, state.journal_file()),
      config_file_(std::move(config_file)) {
  certificates.renew(site_certificate(*config.get()));
  announce_health();
}

std::optional<SiteCertificate> Node::site_certificate(const Config& settings) const {
  if (!settings.site_certificate) {
    return std::nullopt;
  }
  SiteCertificate site = read_site_certificate(*settings.site_certificate, [this](const std::filesystem::path& file) {
    return context.launcher.read_file(file);
  });
  // Local users and older profiles do without it, so the daemon goes on.
  if (site.expires <= std::time(nullptr)) {
    log_warning(printable(settings.site_certificate->certificate.string()) + " has expired");
  }
  return site;
}

void Node::reload(const std::string& user) {
  const std::scoped_lock lock(changing_);
  last_reload_failed = true;
  Config next = *config.get();
  if (config_file_) {
    next = parse_config(context.launcher.read_file(*config_file_), *config_file_);
    require_reloadable(*config.get(), next, *config_file_);
  }
  certificates.renew(site_certificate(next));
  config.set(std::move(next));
  last_reload_failed = false;
  jobs.review();
  arbiter.reconsider();
  detached.queue().reconsider_and_tidy();
  Audit::record("allow", "reload", user);
}

void Node::drain(const std::string& reason) {
  jobs.drain(reason);
  detached.queue().reconsider();
  announce_health();
}

void Node::begin_to_stop() {
  jobs.stop_admitting();
  announce_health();
}

void Node::announce_health() {
  const std::scoped_lock lock(changing_);
  for (const char* service : {"", "tandem.v1.Node"}) {
    health.set(service, jobs.draining().empty());
  }
}

Node::Survey Node::survey() {
  Survey found{.status = {}, .jobs = jobs.list_all(), .figures = arbiter.figures()};
  v1::NodeStatus& status = found.status;
  status.set_draining(jobs.draining());
  status.mutable_devices()->Add(found.figures.devices.begin(), found.figures.devices.end());
  *status.mutable_notes() = context.probe.notes();
  v1::DeviceStatus& cpu = *status.mutable_devices(0);
  for (const v1::JobInfo& job : found.jobs) {
    status.set_waiting_jobs(status.waiting_jobs() + (job.state() == "waiting" ? 1 : 0));
    cpu.set_memory_used_bytes(cpu.memory_used_bytes() + job.memory_bytes());
  }
  status.set_open_jobs(found.jobs.size() - status.waiting_jobs());
  return found;
}

v1::Load Node::load() {
  v1::Load load;
  const std::string draining = jobs.draining();
  load.set_trouble(draining.empty() ? detached.trouble() : "it takes no new jobs: " + draining);
  for (std::size_t gpu = context.first_gpu(); gpu < context.device_count(); ++gpu) {
    if (const std::string outage = arbiter.keeper_of(gpu).state().outage(); outage.empty()) {
      load.set_gpus(load.gpus() + 1);
    } else if (load.trouble().empty()) {
      load.set_trouble(outage);
    }
  }
  load.set_processors(context.device(context.cpu_index()).processors_size());
  // A detached job that runs is among the open ones.
  load.set_jobs(detached.journal().counts()[v1::JOB_STATE_QUEUED] +
                std::ranges::count(jobs.list_all(), "running", &v1::JobInfo::state));
  return load;
}

}  // namespace tandem::daemon

#include "daemon/front/service/metrics.hpp"

#include <fmt/core.h>
#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <algorithm>
#include <limits>

#include "wire/job_states.hpp"

namespace tandem::daemon {
namespace {

using prometheus::MetricFamily;
using Labels = std::vector<prometheus::ClientMetric::Label>;

/// The families of one scrape.
class Report {
 public:
  Report& gauge(const char* name, const char* help) { return begin(name, help, prometheus::MetricType::Gauge); }
  Report& counter(const char* name, const char* help) { return begin(name, help, prometheus::MetricType::Counter); }

  Report& histogram(const char* name, const char* help) { return begin(name, help, prometheus::MetricType::Histogram); }

  // These add to the family that was begun last.

  Report& sample(const Histogram& values, Labels labels = {}) {
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.histogram.sample_sum = values.sum;
    for (std::size_t bucket = 0; bucket < values.counts.size(); ++bucket) {
      metric.histogram.sample_count += values.counts[bucket];
      metric.histogram.bucket.push_back({metric.histogram.sample_count, bucket < values.bounds.size()
                                                                            ? values.bounds[bucket]
                                                                            : std::numeric_limits<double>::infinity()});
    }
    return *this;
  }

  Report& sample(double value, Labels labels = {}) {
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.gauge.value = metric.counter.value = value;
    return *this;
  }

  std::vector<MetricFamily> take() {
    std::erase_if(families_, [](const MetricFamily& family) { return family.metric.empty(); });
    return std::move(families_);
  }

 private:
  Report& begin(const char* name, const char* help, prometheus::MetricType type) {
    families_.push_back({name, help, type, {}});
    return *this;
  }

  std::vector<MetricFamily> families_;
};

void report_daemon(Node& node, const v1::NodeStatus& status, Report& report) {
  const Launcher& launcher = node.context.launcher;
  report.gauge("tandem_build_info", "The daemon's version.").sample(1, {{"version", TANDEM_VERSION}});
  report.gauge("tandem_workers_confined", "1 if jobs run in namespaces of their own, else 0.")
      .sample(launcher.confinement_problem().empty() ? 1 : 0);
  report.gauge("tandem_limits_enforced", "1 if cgroups enforce shares and memory quotas, else 0.")
      .sample(launcher.cgroup() ? 1 : 0);
  report.gauge("tandem_draining", "1 if new jobs are refused, else 0.").sample(status.draining().empty() ? 0 : 1);
  report.gauge("tandem_config_last_reload_successful", "0 if the last reload was refused, else 1.")
      .sample(node.last_reload_failed ? 0 : 1);
  if (const auto expiry = node.certificates.site_expiry()) {
    report.gauge("tandem_certificate_expiry_timestamp_seconds", "When the site's certificate expires.").sample(*expiry);
  }
  report.counter("tandem_requests_refused_total", "Calls that were refused.");
  for (std::size_t cause = 0; cause < Audit::cause_names.size(); ++cause) {
    report.sample(node.audit.denials(cause), {{"cause", std::string(Audit::cause_names[cause])}});
  }
}

void report_jobs(const Node::Survey& survey, const JobTotals& totals, Report& report) {
  report.gauge("tandem_jobs", "Open and waiting jobs.");
  for (const char* state : {"waiting", "running", "idle", "paused", "disconnected"}) {
    report.sample(std::ranges::count(survey.jobs, state, &v1::JobInfo::state), {{"state", state}});
  }
  report.counter("tandem_jobs_opened_total", "Jobs opened.").sample(totals.opened);
  report.counter("tandem_jobs_ended_total", "Jobs ended.");
  for (std::size_t cause = 0; cause < totals.ended.size(); ++cause) {
    report.sample(totals.ended[cause], {{"cause", std::string(Ending::cause_names[cause])}});
  }
  report.histogram("tandem_job_wait_seconds", "How long jobs waited to start.").sample(totals.waits);
  report.gauge("tandem_allocated_bytes", "Memory that open jobs have allocated.")
      .sample(survey.status.devices(0).memory_used_bytes());
}

void report_journal(Journal& journal, Report& report) {
  auto counts = journal.counts();
  report.gauge("tandem_detached_jobs", "Detached jobs in the journal.");
  for (int number = v1::JOB_STATE_QUEUED; number <= v1::JobState_MAX; ++number) {
    const auto state = static_cast<v1::JobState>(number);
    report.sample(counts[state], {{"state", wire::state_name(state)}});
  }
  report.gauge("tandem_journal_bytes", "The size of the journal.").sample(journal.file().bytes());
  report.gauge("tandem_journal_free_bytes", "Free space on the journal's disk.").sample(journal.file().free_bytes());
}

void report_users(const Node::Survey& survey, Report& report) {
  report.counter("tandem_user_cpu_seconds_total", "Processor time of a user's workers.");
  for (const auto& [user, seconds] : survey.figures.by_user) {
    report.sample(seconds[UsageBook::cpu], {{"user", user}});
  }
  report.counter("tandem_user_gpu_seconds_total", "Time that GPUs spent on a user's kernels.");
  std::map<std::string, double> allocated;
  for (const auto& [user, seconds] : survey.figures.by_user) {
    report.sample(seconds[UsageBook::gpu], {{"user", user}});
    allocated[user] = 0;
  }
  for (const v1::JobInfo& job : survey.jobs) {
    if (job.memory_bytes() > 0) {
      allocated[survey.figures.by_user.contains(job.user()) ? job.user() : UsageBook::other_users] +=
          job.memory_bytes();
    }
  }
  report.gauge("tandem_user_allocated_bytes", "Memory that a user's jobs have allocated.");
  for (const auto& [user, bytes] : allocated) {
    report.sample(bytes, {{"user", user}});
  }
}

prometheus::ClientMetric::Label label_of(const v1::DeviceStatus& device) {
  return {"device", std::to_string(device.index())};
}

/// Adds a sample for each device for which `value_of` has one.
void sample_each(const std::vector<v1::DeviceStatus>& devices, Report& report,
                 const std::function<std::optional<double>(const v1::DeviceStatus&)>& value_of) {
  for (const v1::DeviceStatus& device : devices) {
    if (const auto value = value_of(device)) {
      report.sample(*value, {label_of(device)});
    }
  }
}

void report_devices(const JobContext& context, const v1::NodeStatus& status, const Usage& usage, Report& report) {
  using Device = v1::DeviceStatus;
  const std::vector<Device> all(status.devices().begin(), status.devices().end());
  report.gauge("tandem_device_info", "The devices on offer.");
  for (const Device& device : all) {
    const v1::Device& info = context.device(device.index()).info();
    report.sample(
        1, {label_of(device), {"driver", info.driver()}, {"name", info.name()}, {"architecture", info.architecture()}});
  }
  sample_each(all, report.gauge("tandem_device_up", "1 if a device is in service, else 0."),
              [](const Device& device) { return device.out_of_service().empty() ? 1 : 0; });
  sample_each(all, report.counter("tandem_kernels_launched_total", "Kernels given to a device."),
              [&](const Device& device) { return usage.devices[device.index()].kernels_launched; });
  sample_each(all, report.counter("tandem_device_busy_seconds_total", "Time that a whole device spent on jobs."),
              &Device::busy_seconds);
  sample_each(all, report.gauge("tandem_device_memory_bytes", "How much of a device's memory jobs may have."),
              &Device::memory_bytes);
  sample_each(all, report.gauge("tandem_device_memory_used_bytes", "How much of a device's memory jobs have."),
              &Device::memory_used_bytes);
  sample_each(
      all, report.gauge("tandem_device_temperature_celsius", "A device's temperature, if it tells."),
      [](const Device& device) { return device.has_celsius() ? std::optional(device.celsius()) : std::nullopt; });
  sample_each(all, report.gauge("tandem_device_power_watts", "The power that a device draws, if it tells."),
              [](const Device& device) { return device.has_watts() ? std::optional(device.watts()) : std::nullopt; });
}

void report_gpus(const Arbiter::Figures& figures, const Usage& usage, Report& report) {
  using Device = v1::DeviceStatus;
  const std::vector<Device> gpus(figures.devices.begin() + 1, figures.devices.end());
  sample_each(gpus, report.gauge("tandem_gpu_waiting_jobs", "Jobs that wait for their turn on a GPU."),
              &Device::waiting_jobs);
  report.histogram("tandem_gpu_wait_seconds", "How long jobs waited for a turn on a GPU.");
  for (std::size_t place = 0; place < gpus.size(); ++place) {
    report.sample(figures.turn_waits[place], {label_of(gpus[place])});
  }
  sample_each(gpus, report.counter("tandem_gpu_scrubs_total", "Scrubs between two users' turns."), &Device::scrubs);
  sample_each(gpus,
              report.counter("tandem_gpu_failures_total", "Times that a failed self-test took a GPU out of service."),
              &Device::failures);
  sample_each(gpus, report.counter("tandem_gpu_evicted_bytes_total", "Data dropped from a GPU's memory to make room."),
              [&](const Device& device) { return usage.devices[device.index()].bytes_evicted; });
  report.counter("tandem_gpu_transferred_bytes_total", "Data copied between the host's memory and a GPU's.");
  for (const Device& gpu : gpus) {
    report.sample(usage.devices[gpu.index()].bytes_to_device, {label_of(gpu), {"direction", "to_device"}})
        .sample(usage.devices[gpu.index()].bytes_from_device, {label_of(gpu), {"direction", "from_device"}});
  }
}

void report_work(const Usage& usage, Report& report) {
  report.counter("tandem_transferred_bytes_total", "Data copied from and to clients.")
      .sample(usage.bytes_uploaded, {{"direction", "upload"}})
      .sample(usage.bytes_downloaded, {{"direction", "download"}});
  report.counter("tandem_commands_failed_total", "Kernels, copies and other commands that failed.")
      .sample(usage.nodes_failed);
  report.counter("tandem_kernels_split_total", "Kernels that ran on several devices at once.")
      .sample(usage.nodes_split);
  report.counter("tandem_kernels_streamed_total", "Kernels that ran in parts, because their data did not fit.")
      .sample(usage.nodes_streamed);
  report.counter("tandem_compiles_total", "Requests that the compiler worked out anew.").sample(usage.compiles);
  Histogram times(StatusPage::compile_seconds_bounds);
  times.counts.assign(usage.compiles_by_time.begin(), usage.compiles_by_time.end());
  times.sum = static_cast<double>(usage.compile_nanoseconds) * 1e-9;
  report.histogram("tandem_compile_duration_seconds", "How long jobs waited for those.").sample(times);
  report.counter("tandem_compile_cache_hits_total", "Requests that the compiler answered from its cache.")
      .sample(usage.compile_cache_hits);
}

class Collector final : public prometheus::Collectable {
 public:
  explicit Collector(Node& node) : node_(node) {}

  [[nodiscard]] std::vector<MetricFamily> Collect() const override try {
    const JobTotals totals = node_.jobs.totals();
    const Node::Survey survey = node_.survey();
    Report report;
    report_daemon(node_, survey.status, report);
    report_jobs(survey, totals, report);
    report_journal(node_.detached.journal(), report);
    report_users(survey, report);
    report_devices(node_.context, survey.status, totals.usage, report);
    report_gpus(survey.figures, totals.usage, report);
    report_work(totals.usage, report);
    return report.take();
  } catch (const std::exception& error) {
    // The HTTP server is written in C, and would let it end the daemon.
    log_warning(fmt::format("cannot gather the metrics: {}", error.what()));
    return {};
  }

 private:
  Node& node_;
};

}  // namespace

MetricsServer::MetricsServer(TcpAddress address, Node& node) : collector_(std::make_shared<Collector>(node)) {
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address.text());
  } catch (const std::exception&) {
    throw std::runtime_error(
        fmt::format("cannot serve /metrics on {}: the port is taken, or the host is not this one", address.text()));
  }
  exposer_->RegisterCollectable(collector_);
  address.port = exposer_->GetListeningPorts().at(0);
  log_info("serving /metrics on " + address.text());
}

MetricsServer::~MetricsServer() {
  // This waits for a scrape that is under way.
  exposer_->RemoveCollectable(collector_);
  // Stopping the HTTP server takes up to two seconds, so it is left to end with the process.
  [[maybe_unused]] static prometheus::Exposer* volatile abandoned = exposer_.release();
}

}  // namespace tandem::daemon

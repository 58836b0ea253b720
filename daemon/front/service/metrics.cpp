#include "daemon/front/service/metrics.hpp"

#include <fmt/core.h>
#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <algorithm>

namespace tandem::daemon {
namespace {

using prometheus::MetricFamily;
using Labels = std::vector<prometheus::ClientMetric::Label>;

/// The families of one scrape.
class Report {
 public:
  Report& gauge(const char* name, const char* help) { return begin(name, help, prometheus::MetricType::Gauge); }
  Report& counter(const char* name, const char* help) { return begin(name, help, prometheus::MetricType::Counter); }

  /// Adds to the family that was begun last.
  Report& sample(double value, Labels labels = {}) {
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.gauge.value = metric.counter.value = value;
    return *this;
  }

  std::vector<MetricFamily> take() { return std::move(families_); }

 private:
  Report& begin(const char* name, const char* help, prometheus::MetricType type) {
    families_.push_back({name, help, type, {}});
    return *this;
  }

  std::vector<MetricFamily> families_;
};

void report_jobs(const JobTotals& totals, Report& report) {
  report.gauge("tandem_jobs", "Open jobs.");
  for (const char* state : {"running", "idle", "disconnected"}) {
    const auto in_state = [&](const v1::JobInfo& job) { return job.state() == state; };
    report.sample(std::count_if(totals.open.begin(), totals.open.end(), in_state), {{"state", state}});
  }
  report.counter("tandem_jobs_opened_total", "Jobs opened.").sample(totals.opened);
  report.counter("tandem_jobs_ended_total", "Jobs ended.");
  for (std::size_t cause = 0; cause < totals.ended.size(); ++cause) {
    report.sample(totals.ended[cause], {{"cause", std::string(Ending::cause_names[cause])}});
  }
  double memory_bytes = 0;
  for (const v1::JobInfo& job : totals.open) {
    memory_bytes += job.memory_bytes();
  }
  report.gauge("tandem_allocated_bytes", "Memory that open jobs have allocated.").sample(memory_bytes);
}

void report_devices(const ProbeResult& probe, const Usage& usage, Report& report) {
  // The node device only passes work on.
  const auto sample_each = [&](const auto& sample) {
    for (int index = 0; index < probe.devices_size(); ++index) {
      if (const v1::Device& info = probe.devices(index).info(); info.kind() != v1::DEVICE_KIND_NODE) {
        sample(prometheus::ClientMetric::Label{"device", std::to_string(index)}, info, usage.devices[index]);
      }
    }
  };
  report.gauge("tandem_device_info", "The devices on offer.");
  sample_each([&](const auto& device, const v1::Device& info, const Usage::Device&) {
    report.sample(1, {device, {"driver", info.driver()}, {"name", info.name()}, {"architecture", info.architecture()}});
  });
  report.counter("tandem_kernels_launched_total", "Kernels given to a device.");
  sample_each([&](const auto& device, const v1::Device&, const Usage::Device& used) {
    report.sample(used.kernels_launched, {device});
  });
  report.counter("tandem_device_busy_seconds_total", "Time that a device spent on kernels, summed over jobs.");
  sample_each([&](const auto& device, const v1::Device&, const Usage::Device& used) {
    report.sample(used.busy_nanoseconds * 1e-9, {device});
  });
}

void report_work(const Usage& usage, Report& report) {
  report.counter("tandem_transferred_bytes_total", "Data copied from and to clients.")
      .sample(usage.bytes_uploaded, {{"direction", "upload"}})
      .sample(usage.bytes_downloaded, {{"direction", "download"}});
  report.counter("tandem_commands_failed_total", "Kernels, copies and other commands that failed.")
      .sample(usage.nodes_failed);
  report.counter("tandem_compiles_total", "Requests that the compiler worked out anew.").sample(usage.compiles);
  report.counter("tandem_compile_cache_hits_total", "Requests that the compiler answered from its cache.")
      .sample(usage.compile_cache_hits);
}

class Collector final : public prometheus::Collectable {
 public:
  Collector(const JobContext& context, const JobTable& jobs) : context_(context), jobs_(jobs) {}

  [[nodiscard]] std::vector<MetricFamily> Collect() const override {
    const JobTotals totals = jobs_.totals();
    Report report;
    report.gauge("tandem_build_info", "The daemon's version.").sample(1, {{"version", TANDEM_VERSION}});
    report.gauge("tandem_workers_confined", "1 if jobs run in namespaces of their own, else 0.")
        .sample(context_.launcher.confinement_problem().empty() ? 1 : 0);
    report_jobs(totals, report);
    report_devices(context_.probe, totals.usage, report);
    report_work(totals.usage, report);
    return report.take();
  }

 private:
  const JobContext context_;
  const JobTable& jobs_;
};

}  // namespace

MetricsServer::MetricsServer(TcpAddress address, const JobContext& context, const JobTable& jobs)
    : collector_(std::make_shared<Collector>(context, jobs)) {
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

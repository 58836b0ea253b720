#include "client/cpp/cli/detached/listing.hpp"

#include <fmt/chrono.h>

#include <set>

#include "client/cpp/cli/detached/following.hpp"
#include "client/cpp/cli/json.hpp"
#include "client/cpp/cli/table.hpp"
#include "client/cpp/core/progress.hpp"
#include "wire/detached_limits.hpp"
#include "wire/job_states.hpp"

namespace tandem::client::cli {
namespace {

constexpr std::uint32_t usual_count = 20;

std::string with_priority(const std::string& state, v1::Priority priority) {
  return state + (priority == v1::PRIORITY_LOW ? ",low" : priority == v1::PRIORITY_HIGH ? ",high" : "");
}

std::string format_time(std::time_t time) { return fmt::format("{:%F %T}", fmt::localtime(time)); }

std::string format_progress(const v1::Progress& progress) {
  return fmt::format("{}/{}", progress.replays_done(), progress.replays());
}

/// One node's.
struct Listing {
  v1::ListJobsResponse open;
  v1::DetachedJobs detached;
};

Listing fetch(Depot& depot, bool all) {
  Listing listing{depot.connection().list_jobs(), depot.list(all ? wire::max_jobs_per_call : usual_count)};
  auto& jobs = *listing.detached.mutable_detached();
  for (int known = 0; all && std::exchange(known, jobs.size()) < jobs.size();) {
    jobs.MergeFrom(depot.list(wire::max_jobs_per_call, jobs.rbegin()->job()).detached());
  }
  std::reverse(jobs.begin(), jobs.end());
  return listing;
}

void print_tables(const Depots& depots, std::size_t node, const Listing& listing) {
  std::string reasons;
  std::set<std::uint64_t> explained;
  const auto name_job = [&](std::uint64_t id, const std::string& reason) {
    std::string name = depots.spell({node, id});
    if (!reason.empty() && explained.insert(id).second) {
      reasons += fmt::format("Job {}: {}\n", name, printable(reason.substr(0, reason.find('\n'))));
    }
    return name;
  };
  std::vector<Row> open{{"JOB", "USER", "STATE", "AGE", "CPU", "GPU", "MEMORY", "KERNELS", "NAME"}};
  for (const v1::JobInfo& job : listing.open.jobs()) {
    open.push_back({name_job(job.job(), job.reason()), job.user(),
                    with_priority(job.state(), job.priority()) + (job.exclusive() ? ",exclusive" : ""),
                    format_duration(job.age_seconds()), format_seconds(job.cpu_seconds()),
                    format_seconds(job.gpu_seconds()), format_bytes(job.memory_bytes()),
                    std::to_string(job.kernels_launched()), job.name()});
  }
  fmt::print("{}", format_table(std::move(open)));

  std::vector<Row> detached{{"DETACHED", "USER", "STATE", "SUBMITTED", "REPLAYS", "NAME"}};
  for (const v1::DetachedJob& job : listing.detached.detached()) {
    detached.push_back({name_job(job.job(), job.reason()), job.user(),
                        with_priority(wire::state_name(job.state()), job.priority()), format_time(job.submitted()),
                        format_progress(job.progress()), job.name()});
  }
  if (const std::size_t shown = detached.size() - 1; shown > 0) {
    std::vector<std::string> counts;
    std::uint64_t total = 0;
    for (int state = v1::JOB_STATE_QUEUED; state <= v1::JobState_MAX; ++state) {
      const auto count = listing.detached.counts().find(wire::state_name(static_cast<v1::JobState>(state)));
      if (count != listing.detached.counts().end()) {
        counts.push_back(fmt::format("{} {}", count->second, count->first));
        total += count->second;
      }
    }
    const v1::Storage& storage = listing.detached.storage();
    fmt::print("\n{}\n{}{}. Yours hold {} of {}.\n", format_table(std::move(detached)), fmt::join(counts, ", "),
               total > shown ? "; --all lists them" : "", format_bytes(storage.used_bytes()),
               format_bytes(storage.quota_bytes()));
  }
  fmt::print("{}{}", reasons.empty() ? "" : "\n", reasons);
}

void print_details(const std::string& id, const v1::DetachedJob& job) {
  const v1::Progress& progress = job.progress();
  std::vector<Row> rows{{"Job:", id}, {"Name:", job.name()}, {"User:", job.user()}, {"State:", describe_progress(job)}};
  for (const auto& [title, time] : {std::pair("Submitted:", job.submitted()),
                                    {"Started:", job.started()},
                                    {"Ended:", job.ended()},
                                    {"Kept until:", job.kept_until()}}) {
    if (time != 0) {
      rows.push_back({title, format_time(time)});
    }
  }
  rows.push_back({"Work:", fmt::format("{} replays, {} kernels, {:.2f} s of processors, {:.2f} s of GPUs, in start {}",
                                       format_progress(progress), progress.kernels_launched(), progress.cpu_seconds(),
                                       progress.gpu_seconds(), job.starts())});
  for (const v1::Result& result : job.results()) {
    rows.push_back({"Result:", fmt::format("{}: {}, {}", result.output().name(), type_of(result.output()).describe(),
                                           format_bytes(result.output().range().bytes()))});
  }
  fmt::print("{}", format_table(std::move(rows)));
}

void describe_jobs(Depots& depots, const std::vector<std::string>& words, bool as_json) {
  v1::DetachedJobs all;
  for (const JobName name : parse_jobs(depots, words)) {
    const v1::DetachedJob& job = *all.add_detached() = depots[name.node].get({&name.id, 1}).front();
    if (!as_json) {
      fmt::print("{}", all.detached_size() > 1 ? "\n" : "");
      print_details(depots.spell(name), job);
    }
  }
  if (as_json) {
    print_json(depots[0].server(), {&all});
  }
}

}  // namespace

void list_jobs(const std::vector<std::string>& words, bool all, bool as_json) {
  Depots depots(choose_server());
  if (!words.empty()) {
    return describe_jobs(depots, words, as_json);
  }
  std::string failures;
  for (std::size_t node = 0; node < depots.size(); ++node) {
    try {
      const Listing listing = fetch(depots[node], all);
      if (as_json) {
        print_json(depots[node].server(), {&listing.open, &listing.detached});
        continue;
      }
      if (depots.size() > 1) {
        fmt::print("{}Node {}\n", node > 0 ? "\n" : "", depots[node].server().address());
      }
      print_tables(depots, node, listing);
    } catch (const Error& error) {
      failures += (failures.empty() ? "" : "\n") + std::string(error.what());
    }
  }
  if (!failures.empty()) {
    throw std::runtime_error(failures);
  }
}

}  // namespace tandem::client::cli

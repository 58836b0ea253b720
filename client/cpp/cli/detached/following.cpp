#include "client/cpp/cli/detached/following.hpp"

#include <fmt/core.h>

#include <map>
#include <ranges>
#include <set>
#include <thread>

#include "client/cpp/cli/detached/job_file.hpp"
#include "client/cpp/cli/table.hpp"
#include "client/cpp/core/progress.hpp"
#include "wire/detached_limits.hpp"
#include "wire/job_states.hpp"

namespace tandem::client::cli {
namespace {

using namespace std::chrono_literals;

/// A call waits for all its jobs, so this many at most lie between two reports.
constexpr std::size_t jobs_per_wait = 128;

void add_range(Depots& depots, JobName first, std::uint64_t last, std::vector<JobName>& jobs) {
  std::vector<JobName> found;
  for (std::uint64_t before = last + 1; before > first.id;) {
    const auto limit = static_cast<std::uint32_t>(std::min<std::uint64_t>(wire::max_jobs_per_call, before - first.id));
    const v1::DetachedJobs page = depots[first.node].list(limit, before);
    for (const v1::DetachedJob& job : page.detached()) {
      if (job.job() >= first.id) {
        found.push_back({first.node, job.job()});
      }
    }
    before = page.detached().empty() ? 0 : page.detached().rbegin()->job();
  }
  if (found.empty()) {
    throw std::runtime_error(fmt::format("you have no detached job from {} to {}", first.id, last));
  }
  jobs.insert(jobs.end(), found.rbegin(), found.rend());
}

std::map<std::size_t, std::vector<std::uint64_t>> by_node(const std::vector<JobName>& jobs) {
  std::map<std::size_t, std::vector<std::uint64_t>> ids;
  for (const JobName& job : jobs) {
    ids[job.node].push_back(job.id);
  }
  return ids;
}

}  // namespace

std::vector<JobName> parse_jobs(Depots& depots, const std::vector<std::string>& words) {
  std::vector<JobName> jobs;
  for (const std::string& word : words) {
    const std::size_t dash = word.substr(0, word.find('@')).find('-');
    if (dash == std::string::npos || dash == 0) {
      jobs.push_back(depots.parse(word));
    } else {
      const JobName last = depots.parse(word.substr(dash + 1));
      add_range(depots, {last.node, depots.parse(word.substr(0, dash)).id}, std::min<std::uint64_t>(last.id, INT64_MAX),
                jobs);
    }
  }
  return jobs;
}

void await_jobs(Depots& depots, const std::vector<JobName>& jobs, std::optional<std::chrono::seconds> timeout,
                const std::function<void(std::size_t, const v1::DetachedJob&)>& succeeded) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::set<std::size_t>> awaited(depots.size());
  for (std::size_t place = 0; place < jobs.size(); ++place) {
    awaited[jobs[place].node].insert(place);
  }
  std::size_t ended = 0;
  std::size_t failed = 0;
  std::optional<ProgressLine> line;
  for (std::size_t node = 0; ended < jobs.size(); node += awaited[node].empty() ? 1 : 0) {
    const std::vector places(
        awaited[node].begin(),
        std::next(awaited[node].begin(), static_cast<std::ptrdiff_t>(std::min(awaited[node].size(), jobs_per_wait))));
    std::vector<std::uint64_t> ids;
    std::ranges::transform(places, std::back_inserter(ids), [&](std::size_t place) { return jobs[place].id; });
    const std::vector<v1::DetachedJob> found = depots[node].get(ids, timeout == 0s ? 0ms : 1000ms);
    std::string unended;
    for (std::size_t index = 0; index < found.size(); ++index) {
      const v1::DetachedJob& job = found[index];
      const std::string name = depots.spell(jobs[places[index]]);
      if (!wire::has_ended(job.state())) {
        unended = unended.empty() ? printable(fmt::format("job {}: {}", name, describe_progress(job))) : unended;
        continue;
      }
      line.reset();
      awaited[node].erase(places[index]);
      ++ended;
      if (job.state() == v1::JOB_STATE_SUCCEEDED) {
        succeeded(places[index], job);
      } else {
        ++failed;
        fmt::print(stderr, "Job {} ({}) did not succeed: {}\n", name, printable(job.name()),
                   printable(job.reason(), /*keeps_lines=*/true));
      }
    }
    if (unended.empty()) {
      continue;
    }
    if (timeout && std::chrono::steady_clock::now() - start >= *timeout) {
      throw std::runtime_error(fmt::format("not every job has ended; {}", unended));
    }
    (line ? *line : line.emplace())
        .draw(jobs.size() > 1 ? fmt::format("{} of {} ended; {}", ended, jobs.size(), unended) : unended);
  }
  if (failed > 0) {
    throw std::runtime_error(fmt::format("{} of {} jobs did not succeed", failed, jobs.size()));
  }
}

void wait_for_jobs(const std::vector<std::string>& words, std::optional<std::chrono::seconds> timeout) {
  Depots depots(choose_server());
  await_jobs(depots, parse_jobs(depots, words), timeout, [](std::size_t, const v1::DetachedJob&) {});
}

void print_log(const std::string& word, bool follow) {
  Depots depots(choose_server());
  const JobName job = depots.parse(word);
  std::uint64_t offset = 0;
  for (std::uint32_t starts = 0;; std::this_thread::sleep_for(250ms)) {
    v1::LogPart part = depots[job.node].read_log(job.id, offset);
    if (std::exchange(starts, part.starts()) != part.starts() && offset > 0) {
      fmt::print(stderr, "tandem: job {} has started again\n", word);
      offset = 0;
      continue;
    }
    offset += part.text().size();
    fmt::print("{}", part.text());
    std::fflush(stdout);
    if (part.ended() || !follow) {
      break;
    }
  }
  if (const v1::DetachedJob record = depots[job.node].get({&job.id, 1}).front(); !record.reason().empty()) {
    fmt::print(stderr, "tandem: job {} ({}): {}\n", word, wire::state_name(record.state()),
               printable(record.reason(), /*keeps_lines=*/true));
  }
}

void collect_results(const CollectOptions& options) {
  Depots depots(choose_server());
  const std::vector<JobName> jobs = parse_jobs(depots, options.jobs);
  // A range may hold just one job today, and should give the same folders when it holds more.
  const bool is_single =
      options.jobs.size() == 1 && options.jobs[0].substr(0, options.jobs[0].find('@')).find('-') == std::string::npos;
  std::map<std::string, std::size_t> uses_of_name;
  for (const auto& [node, ids] : by_node(jobs)) {
    for (const v1::DetachedJob& job : depots[node].get(ids)) {
      ++uses_of_name[as_file_name(job.name())];
    }
  }
  await_jobs(
      depots, jobs, options.wait ? std::nullopt : std::optional(0s),
      [&](std::size_t place, const v1::DetachedJob& job) {
        Depot& depot = depots[jobs[place].node];
        if (is_single) {
          store_results(depot, job, options.folder, options.choice);
          return;
        }
        const std::string name = as_file_name(job.name());
        store_results_together(
            depot, job,
            options.folder / (uses_of_name[name] == 1 ? name : name + "-" + as_file_name(depots.spell(jobs[place]))),
            options.choice);
      });
}

void remove_jobs(const std::vector<std::string>& words) {
  Depots depots(choose_server());
  const auto shares = by_node(parse_jobs(depots, words));
  std::size_t count = 0;
  for (const auto& [node, ids] : shares) {
    for (const v1::DetachedJob& job : depots[node].get(ids)) {
      ++count;
      if (!wire::has_ended(job.state())) {
        throw std::runtime_error(fmt::format("job {} has not ended; cancel it first", depots.spell({node, job.job()})));
      }
    }
  }
  for (const auto& [node, ids] : shares) {
    depots[node].remove(ids);
  }
  fmt::print("Removed {} {}.\n", count, count == 1 ? "job" : "jobs");
}

void cancel_jobs(const std::vector<std::string>& words) {
  Depots depots(choose_server());
  const std::vector<JobName> jobs = parse_jobs(depots, words);
  // The last go first, so that cancelling one does not start the next.
  for (const JobName job : std::views::reverse(jobs)) {
    // Unlike `get`, this does not fail for a job that is not detached.
    const v1::DetachedJobs newest = depots[job.node].list(1, job.id + 1);
    if (!newest.detached().empty() && newest.detached(0).job() == job.id &&
        wire::has_ended(newest.detached(0).state())) {
      fmt::print("Job {} had already ended ({}).\n", depots.spell(job), wire::state_name(newest.detached(0).state()));
      continue;
    }
    depots[job.node].cancel(job.id);
    fmt::print("Cancelled job {}.\n", depots.spell(job));
  }
}

}  // namespace tandem::client::cli

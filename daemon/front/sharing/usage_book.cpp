#include "daemon/front/sharing/usage_book.hpp"

#include <fmt/core.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>

#include "daemon/front/log.hpp"
#include "support/files.hpp"

namespace tandem::daemon {
namespace {

namespace json = google::protobuf::util;

constexpr std::uint32_t format_version = 1;
constexpr std::size_t max_labels = 100;

/// The time of day, since usage goes on decaying while the daemon is stopped.
double now() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

bool is_sound(const v1::UsageReport& report) {
  const auto is_amount = [](double value) { return std::isfinite(value) && value >= 0; };
  const auto has_amounts = [&](const v1::Account& entry) {
    return std::ranges::all_of(std::array{entry.cpu_seconds(), entry.gpu_seconds(), entry.cpu_load(), entry.gpu_load()},
                               is_amount);
  };
  return report.version() > 0 && is_amount(report.time()) && std::ranges::all_of(report.users(), has_amounts) &&
         std::ranges::all_of(report.groups(), has_amounts);
}

}  // namespace

UsageBook::UsageBook(std::filesystem::path file, std::chrono::seconds half_life) : file_(std::move(file)) {
  set_half_life(half_life);
  if (!exists(file_)) {
    return;
  }
  v1::UsageReport report;
  json::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const bool parsed = json::JsonStringToMessage(support::read_file(file_), &report, options).ok();
  if (parsed && report.version() > format_version) {
    throw std::runtime_error(fmt::format("{} is of version {}, but this daemon reads version {}", file_.string(),
                                         report.version(), format_version));
  }
  if (parsed && is_sound(report)) {
    restore(report);
  } else {
    const std::filesystem::path aside = fmt::format("{}.damaged-{}", file_.string(), std::time(nullptr));
    rename(file_, aside);
    log_warning("usage is counted from nothing, because its file is damaged; it is kept as " +
                aside.filename().string());
  }
}

void UsageBook::restore(const v1::UsageReport& report) {
  const auto take = [&](const auto& entries, auto& table, scheduler::Loads scheduler::UsageHistory::* loads) {
    for (const v1::Account& entry : entries) {
      table[entry.key()] = entry;
      (history_[cpu].*loads).restore(entry.key(), entry.cpu_load(), report.time());
      (history_[gpu].*loads).restore(entry.key(), entry.gpu_load(), report.time());
    }
  };
  take(report.users(), users_, &scheduler::UsageHistory::users);
  take(report.groups(), groups_, &scheduler::UsageHistory::groups);
}

v1::UsageReport UsageBook::report() const {
  v1::UsageReport report;
  report.set_version(format_version);
  report.set_time(now());
  report.set_half_life_seconds(history_[cpu].half_life);
  const auto give = [&](const auto& table, auto& entries, scheduler::Loads scheduler::UsageHistory::* loads) {
    for (const auto& [key, known] : table) {
      v1::Account& entry = *entries.Add() = known;
      entry.set_cpu_load((history_[cpu].*loads).of(key, report.time(), report.half_life_seconds()));
      entry.set_gpu_load((history_[gpu].*loads).of(key, report.time(), report.half_life_seconds()));
    }
  };
  give(users_, *report.mutable_users(), &scheduler::UsageHistory::users);
  give(groups_, *report.mutable_groups(), &scheduler::UsageHistory::groups);
  return report;
}

void UsageBook::save(const v1::UsageReport& report) const noexcept {
  try {
    std::string text;
    if (const auto status = json::MessageToJsonString(report, &text); !status.ok()) {
      throw std::runtime_error(status.ToString());
    }
    support::replace_file(file_, text, 0600, true);
  } catch (const std::exception& error) {
    log_warning(fmt::format("cannot save the usage: {}", error.what()));
  }
}

void UsageBook::set_half_life(std::chrono::seconds half_life) {
  history_[cpu].half_life = history_[gpu].half_life = static_cast<double>(half_life.count());
}

std::array<v1::Account*, 2> UsageBook::entries_of(const User& user) {
  v1::Account& own = users_[user.key];
  own.set_key(user.key);
  own.set_name(user.label);
  own.set_group(user.group);
  own.set_weight(user.weight);
  v1::Account& group = groups_[user.group];
  group.set_key(user.group);
  group.set_name(user.group);
  group.set_weight(user.group_weight);
  return {&own, &group};
}

std::array<double, 2>& UsageBook::totals_of(const User& user) {
  return since_start_[since_start_.size() < max_labels || since_start_.contains(user.label) ? user.label : other_users];
}

void UsageBook::count_job(const User& user) {
  for (v1::Account* entry : entries_of(user)) {
    entry->set_jobs(entry->jobs() + 1);
  }
  totals_of(user);
}

void UsageBook::charge(const User& user, Resource resource, double seconds, std::size_t units, double interval) {
  if (seconds > 0) {
    enter(user, resource, seconds, units, interval);
    totals_of(user)[resource] += seconds;
  }
}

void UsageBook::refund(const User& user, Resource resource, double seconds, std::size_t units, double interval) {
  if (seconds > 0) {
    enter(user, resource, -seconds, units, interval);
  }
}

void UsageBook::enter(const User& user, Resource resource, double seconds, std::size_t units, double interval) {
  for (v1::Account* entry : entries_of(user)) {
    resource == cpu ? entry->set_cpu_seconds(std::max(entry->cpu_seconds() + seconds, 0.0))
                    : entry->set_gpu_seconds(std::max(entry->gpu_seconds() + seconds, 0.0));
  }
  // A kernel's time is reported all at once, at its end.
  const double whole_seconds = seconds / static_cast<double>(units);
  const double span = std::max({interval, std::abs(whole_seconds), 1e-3});
  const double time = now();
  history_[resource].charge(user.shareholder(), whole_seconds / span, time - span, time);
}

std::vector<scheduler::Shareholder> UsageBook::weigh(std::vector<scheduler::Shareholder> users,
                                                     Resource resource) const {
  return scheduler::weigh_history(std::move(users), history_[resource], now());
}

}  // namespace tandem::daemon

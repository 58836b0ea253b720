#pragma once

#include <map>
#include <memory>
#include <string>

#include "daemon/front/jobs/job.hpp"

namespace tandem::daemon {

/// A job, as those who share out the node see it.
struct Tenant {
  std::shared_ptr<Job> job;
  std::shared_ptr<const User> owner;
  /// What it should have.
  Grant grant = {};
  /// What it was last sent, serialised; empty before it starts.
  std::string sent = {};

  /// Whether another job has the node to itself.
  bool set_aside = false;
  /// When it was last seen to want or use any device.
  Clock::time_point last_active = Clock::now();
  std::uint64_t cpu_launches = 0;
  /// Whether it has rung since the last look, and whether it is to be sent the grant even if that has not changed.
  bool rung = false;
  bool awaits_answer = false;
  /// Whether it must get the grant even if it is idle. Other changes wait until it has work.
  bool urgent = false;
  /// Whether it has yet to give up a GPU or some of its memory, and so must not be paused.
  bool owes = false;
  /// What it is waiting for, if anything.
  std::string hindrance = {};
};

/// By the jobs' ids.
using Tenants = std::map<std::uint64_t, Tenant>;

}  // namespace tandem::daemon

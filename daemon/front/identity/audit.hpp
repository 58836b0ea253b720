#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <string_view>

#include "daemon/front/log.hpp"
#include "daemon/front/refusal.hpp"

namespace tandem::daemon {

/// Logs one line for each decision, as `audit: decision=allow action=open_job user="alice" job=7`. Thread-safe.
class Audit {
 public:
  /// `details` are more such pairs. Callers quote any text in them with fmt's {:?}.
  static void record(std::string_view decision, std::string_view action, std::string_view user,
                     std::string_view details = {});
  /// `caller` is a user's label, or the address of a stranger. Anybody can cause these, so their rate is limited.
  void deny(std::string_view action, std::string_view caller, const Refusal& refusal);

  static constexpr std::array<std::string_view, 6> cause_names = {"unauthenticated", "forbidden",   "not_found",
                                                                  "limit",           "unavailable", "invalid"};
  [[nodiscard]] std::uint64_t denials(std::size_t cause) const { return denials_.at(cause); }

 private:
  static constexpr double burst = 1000;

  std::array<std::atomic<std::uint64_t>, cause_names.size()> denials_{};
  std::mutex mutex_;
  /// Apart, so that a stranger cannot drown what users do.
  LimitedLog strangers_{"audit", burst};
  LimitedLog users_{"audit", burst};
};

}  // namespace tandem::daemon

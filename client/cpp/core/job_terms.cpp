#include "client/cpp/core/job_terms.hpp"

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/refuse.hpp"

namespace tandem::client {
namespace {

std::optional<std::uint64_t> number_in(const char* variable, std::uint32_t most = UINT32_MAX) {
  try {
    return support::environment_number(variable, most);
  } catch (const std::runtime_error& error) {
    throw Error(v1::ERROR_CODE_CONNECTION, error.what());
  }
}

}  // namespace

std::optional<v1::Priority> priority_named(std::string_view name) {
  if (name == "low" || name == "high") {
    return name == "low" ? v1::PRIORITY_LOW : v1::PRIORITY_HIGH;
  }
  return name == "normal" ? std::optional(v1::PRIORITY_NORMAL) : std::nullopt;
}

v1::Priority wanted_priority() {
  const std::string name = environment_variable("TANDEM_PRIORITY").value_or("normal");
  const auto priority = priority_named(name);
  if (!priority) {
    refuse(v1::ERROR_CODE_CONNECTION, "TANDEM_PRIORITY is \"{}\" but must be low, normal or high", name);
  }
  return *priority;
}

void add_terms(v1::OpenJobRequest& request) {
  request.set_priority(wanted_priority());
  if (!request.builds_only()) {
    request.set_exclusive(number_in("TANDEM_EXCLUSIVE", 1) == 1);
    request.set_memory_bytes(number_in("TANDEM_MEMORY_MIB").value_or(0) << 20);
  }
}

std::uint64_t retry_seconds() { return number_in("TANDEM_RETRY_SECONDS").value_or(600); }

std::optional<std::uint64_t> wait_limit_seconds() { return number_in("TANDEM_WAIT_SECONDS"); }

}  // namespace tandem::client

#include "client/cpp/core/job_terms.hpp"

#include <charconv>

#include "client/cpp/core/environment.hpp"
#include "client/cpp/core/refuse.hpp"

namespace tandem::client {
namespace {

std::optional<std::uint64_t> number_in(const char* variable, std::uint32_t most = UINT32_MAX) {
  const auto text = environment_variable(variable);
  if (!text) {
    return std::nullopt;
  }
  std::uint32_t value = 0;
  const char* end = text->data() + text->size();
  if (const auto parsed = std::from_chars(text->data(), end, value);
      parsed.ec != std::errc() || parsed.ptr != end || value > most) {
    refuse(v1::ERROR_CODE_CONNECTION, "{} is \"{}\" but must be a whole number from 0 to {}", variable, *text, most);
  }
  return value;
}

}  // namespace

void add_terms(v1::OpenJobRequest& request) {
  if (const std::string priority = environment_variable("TANDEM_PRIORITY").value_or("normal"); priority != "normal") {
    if (priority != "low" && priority != "high") {
      refuse(v1::ERROR_CODE_CONNECTION, "TANDEM_PRIORITY is \"{}\" but must be low, normal or high", priority);
    }
    request.set_priority(priority == "low" ? v1::PRIORITY_LOW : v1::PRIORITY_HIGH);
  }
  request.set_exclusive(number_in("TANDEM_EXCLUSIVE", 1) == 1);
  request.set_memory_bytes(number_in("TANDEM_MEMORY_MIB").value_or(0) << 20);
}

std::optional<std::uint64_t> wait_limit_seconds() { return number_in("TANDEM_WAIT_SECONDS"); }

}  // namespace tandem::client

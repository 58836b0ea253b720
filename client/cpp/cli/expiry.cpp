#include "client/cpp/cli/expiry.hpp"

#include <charconv>
#include <chrono>
#include <cstdint>
#include <map>
#include <stdexcept>

namespace tandem::client::cli {

std::time_t parse_expiry(const std::string& text, std::time_t now) {
  const std::map<std::string_view, std::time_t> units = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 24 * 3600}};
  const char* end = text.data() + text.size();
  std::uint32_t count = 0;
  const char* rest = std::from_chars(text.data(), end, count).ptr;
  if (const auto unit = units.find({rest, end}); count > 0 && unit != units.end()) {
    return now + count * unit->second;
  }

  std::tm parts{};
  if (rest == text.data() + 4 && strptime(text.c_str(), "%Y-%m-%d", &parts) == end) {
    using namespace std::chrono;
    if (const year_month_day date = year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday; date.ok()) {
      return sys_seconds(sys_days(date) + days(1)).time_since_epoch().count();
    }
  }
  throw std::runtime_error("\"" + text + "\" is neither a date such as 2030-06-30 nor a time such as 90d or 12h");
}

}  // namespace tandem::client::cli

#pragma once

#include <ctime>
#include <string>

namespace tandem::client::cli {

/// When a credential stops working: at the end of a day in UTC, as in "2030-06-30", or after a time from `now`, as in
/// "90d", "12h", "30m" or "45s". Throws for anything else.
std::time_t parse_expiry(const std::string& text, std::time_t now);

}  // namespace tandem::client::cli

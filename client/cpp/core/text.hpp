#pragma once

#include <string>
#include <string_view>

namespace tandem::client {

/// Replaces each byte that is not part of UTF-8 with '?'. A string field with such bytes makes its message malformed.
std::string as_utf8(std::string text);

/// Writes a line to standard error, for a cause that cannot be thrown or that a status cannot name.
void report(std::string_view message);

}  // namespace tandem::client

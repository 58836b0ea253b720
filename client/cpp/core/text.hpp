#pragma once

#include <string>

namespace tandem::client {

/// Replaces each byte that is not part of UTF-8 with '?'. A string field with such bytes makes its message malformed.
std::string as_utf8(std::string text);

}  // namespace tandem::client

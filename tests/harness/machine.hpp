// What this machine allows. It is asked directly and not through the daemon, so that a fault in the daemon fails tests
// instead of skipping them.
#pragma once

namespace tandem::test {

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

/// Whether a daemon can confine its workers. Where it cannot, it serves nobody else.
bool can_confine();

/// Whether a daemon that a test starts is sure to get cgroups. Under version 2 it shares the test's, and gets none.
bool offers_cgroups();

}  // namespace tandem::test

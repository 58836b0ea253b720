#pragma once

#include "daemon/worker/status_page.hpp"

namespace tandem::daemon {

/// From now on, a fault or an exception that escapes any thread writes its cause to the page and ends the process.
void leave_last_words_in(StatusPage& page);

}  // namespace tandem::daemon

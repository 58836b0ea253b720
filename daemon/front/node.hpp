#pragma once

#include <atomic>

#include "daemon/front/identity/certificates.hpp"
#include "daemon/front/identity/credentials.hpp"
#include "daemon/front/jobs/job_table.hpp"

namespace tandem::daemon {

/// What the daemon serves, by whichever socket a client comes.
struct Node {
  JobContext context;
  Certificates certificates;
  Credentials credentials;
  JobTable jobs{context};
  /// The first TCP listener's port; 0 if there is none.
  std::atomic<int> tls_port = 0;
};

}  // namespace tandem::daemon

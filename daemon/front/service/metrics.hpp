#pragma once

#include <memory>

#include "daemon/front/node.hpp"
#include "daemon/front/sockets.hpp"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace tandem::daemon {

/// Serves /metrics over HTTP. Figures are read from the jobs' status pages at each scrape, so jobs pay nothing for
/// them.
class MetricsServer {
 public:
  MetricsServer(TcpAddress address, Node& node);
  /// The port stays taken until the process exits.
  ~MetricsServer();

 private:
  std::shared_ptr<prometheus::Collectable> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace tandem::daemon

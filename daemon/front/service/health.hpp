#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

namespace grpc {
class HealthCheckServiceInterface;
}

namespace tandem::daemon {

/// The answers to gRPC health checks, kept alike on all the daemon's servers. Thread-safe.
class Health {
 public:
  void set(const std::string& service, bool serving);

  void attach(grpc::HealthCheckServiceInterface& server);
  void detach(grpc::HealthCheckServiceInterface& server);

 private:
  std::mutex mutex_;
  std::map<std::string, bool> serving_;
  std::set<grpc::HealthCheckServiceInterface*> servers_;
};

}  // namespace tandem::daemon

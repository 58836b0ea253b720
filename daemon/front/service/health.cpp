#include "daemon/front/service/health.hpp"

#include <grpcpp/health_check_service_interface.h>

namespace tandem::daemon {

void Health::set(const std::string& service, bool serving) {
  const std::scoped_lock lock(mutex_);
  if (const auto [entry, added] = serving_.emplace(service, serving); added || entry->second != serving) {
    entry->second = serving;
    for (grpc::HealthCheckServiceInterface* server : servers_) {
      server->SetServingStatus(service, serving);
    }
  }
}

void Health::attach(grpc::HealthCheckServiceInterface& server) {
  const std::scoped_lock lock(mutex_);
  servers_.insert(&server);
  for (const auto& [service, serving] : serving_) {
    server.SetServingStatus(service, serving);
  }
}

void Health::detach(grpc::HealthCheckServiceInterface& server) {
  const std::scoped_lock lock(mutex_);
  servers_.erase(&server);
}

}  // namespace tandem::daemon

#include "daemon/front/service/profiles.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "daemon/front/sockets.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_users_at_once = 5000;
constexpr std::uint32_t profile_version = 1;

std::string profile_address(const std::string& requested, const std::string& site_name, int tls_port) {
  if (requested.empty()) {
    if (tls_port == 0) {
      throw Refusal(grpc::FAILED_PRECONDITION,
                    "the daemon listens on no TCP port; start it with --listen HOST:PORT, or give the address");
    }
    return TcpAddress{site_name.empty() ? host_name() : site_name, tls_port}.text();
  }
  if (const auto address = TcpAddress::parse(requested); !address || address->port == 0) {
    throw Refusal(grpc::INVALID_ARGUMENT, "a profile's address must be HOST:PORT");
  }
  return requested;
}

}  // namespace

std::string host_name() {
  utsname system{};
  uname(&system);
  return printable(system.nodename);
}

std::vector<v1::Profile> issue_profiles(Node& node, const User& administrator,
                                        const std::vector<v1::AddUserRequest>& requests) {
  if (requests.size() > max_users_at_once) {
    throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("at most {} users may be added at once", max_users_at_once));
  }
  const Certificates::Trust trust = node.certificates.trust();
  std::vector<Credential> wanted;
  std::vector<v1::Profile> profiles;
  for (const v1::AddUserRequest& request : requests) {
    wanted.push_back({.user = request.name(), .group = request.group(), .expires = request.expires()});
    v1::Profile& profile = profiles.emplace_back();
    profile.set_version(profile_version);
    profile.set_address(profile_address(request.address(), trust.server_name, node.tls_port));
    profile.set_user(request.name());
    profile.set_ca_certificate(trust.authority);
    profile.set_server_name(trust.server_name);
  }
  for (auto profile = profiles.begin(); const auto& [credential, secret] : node.credentials.add(wanted)) {
    profile++->set_credential(secret);
    Audit::record("allow", "add_user", administrator.label,
                  fmt::format("name={} credential={} group={} expires={}", credential.user, credential.id(),
                              credential.group, credential.expires));
  }
  // A user may have changed groups.
  node.jobs.review();
  return profiles;
}

}  // namespace tandem::daemon

#include "daemon/front/service/administration_service.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/front/service/profiles.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_reason_bytes = 256;

void describe(const std::vector<Credential>& credentials, v1::CredentialList& list) {
  const std::time_t now = std::time(nullptr);
  for (const Credential& credential : credentials) {
    v1::CredentialInfo& info = *list.add_credentials();
    info.set_id(credential.id());
    info.set_user(credential.user);
    info.set_group(credential.group);
    info.set_state(credential.is_valid(now) ? "valid" : credential.revoked != 0 ? "revoked" : "expired");
    info.set_created(credential.created);
    info.set_expires(credential.expires);
  }
}

void keep_only(const std::string& key, google::protobuf::RepeatedPtrField<v1::Account>& accounts) {
  const auto is_another = [&](const v1::Account& account) { return account.key() != key; };
  accounts.erase(std::remove_if(accounts.begin(), accounts.end(), is_another), accounts.end());
}

}  // namespace

grpc::Status AdministrationService::GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* /*request*/,
                                              v1::NodeStatus* response) {
  return reception_.answer(*context, "get_status", [&](const User&) { *response = node_.survey().status; });
}

grpc::Status AdministrationService::GetUsage(grpc::ServerContext* context, const v1::GetUsageRequest* /*request*/,
                                             v1::UsageReport* response) {
  return reception_.answer(*context, "get_usage", [&](const User& user) {
    *response = node_.arbiter.usage();
    if (!user.administrator) {
      keep_only(user.key, *response->mutable_users());
      keep_only(user.group, *response->mutable_groups());
    }
  });
}

grpc::Status AdministrationService::AddUsers(grpc::ServerContext* context, const v1::AddUsersRequest* request,
                                             v1::AddUsersResponse* response) {
  return reception_.answer_administrator(*context, "add_user", [&](const User& user) {
    for (v1::Profile& profile : issue_profiles(node_, user, {request->users().begin(), request->users().end()})) {
      *response->add_profiles() = std::move(profile);
    }
  });
}

grpc::Status AdministrationService::ListCredentials(grpc::ServerContext* context,
                                                    const v1::ListCredentialsRequest* /*request*/,
                                                    v1::CredentialList* response) {
  return reception_.answer_administrator(*context, "list_credentials",
                                         [&](const User&) { describe(node_.credentials.list(), *response); });
}

grpc::Status AdministrationService::Revoke(grpc::ServerContext* context, const v1::RevokeRequest* request,
                                           v1::CredentialList* response) {
  return reception_.answer_administrator(*context, "revoke", [&](const User& user) {
    const std::vector<Credential> revoked = node_.credentials.revoke([&](const Credential& credential) {
      return credential.user == request->user() || credential.group == request->group() ||
             credential.id() == request->id();
    });
    if (revoked.empty()) {
      throw Refusal(grpc::NOT_FOUND, "no valid credential matches; `tandem user list` shows them");
    }
    node_.jobs.review();
    for (const Credential& credential : revoked) {
      Audit::record("allow", "revoke", user.label,
                    fmt::format("name={} credential={}", credential.user, credential.id()));
    }
    describe(revoked, *response);
  });
}

grpc::Status AdministrationService::Drain(grpc::ServerContext* context, const v1::DrainRequest* request,
                                          v1::NodeStatus* response) {
  const char* action = request->drain() ? "drain" : "resume";
  return reception_.answer_administrator(*context, action, [&](const User& user) {
    if (request->reason().size() > max_reason_bytes) {
      throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("a reason may have at most {} bytes", max_reason_bytes));
    }
    const std::string reason =
        request->reason().empty() ? user.label + " is draining it" : printable(request->reason());
    node_.drain(request->drain() ? reason : "");
    Audit::record("allow", action, user.label, fmt::format("reason={:?}", request->reason()));
    *response = node_.survey().status;
  });
}

grpc::Status AdministrationService::Reload(grpc::ServerContext* context, const v1::ReloadRequest* /*request*/,
                                           v1::NodeStatus* response) {
  return reception_.answer_administrator(*context, "reload", [&](const User& user) {
    try {
      node_.reload(user.label);
    } catch (const std::runtime_error& error) {
      throw Refusal(grpc::INVALID_ARGUMENT, fmt::format("{}; nothing has changed", error.what()));
    }
    *response = node_.survey().status;
  });
}

grpc::Status AdministrationService::SetDeviceService(grpc::ServerContext* context,
                                                     const v1::SetDeviceServiceRequest* request,
                                                     v1::NodeStatus* response) {
  const char* action = request->in_service() ? "enable_device" : "disable_device";
  return reception_.answer_administrator(*context, action, [&](const User& user) {
    Keeper& keeper = node_.arbiter.keeper_of(request->device());
    const std::string failure = request->in_service() ? keeper.examine() : "";
    keeper.disable(request->in_service() ? ""
                                         : fmt::format("{} was taken out of service by {}",
                                                       node_.context.device_name(request->device()), user.label));
    Audit::record("allow", action, user.label, fmt::format("device={}", request->device()));
    if (!failure.empty()) {
      throw Refusal(grpc::FAILED_PRECONDITION, failure);
    }
    *response = node_.survey().status;
  });
}

}  // namespace tandem::daemon

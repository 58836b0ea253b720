#include "daemon/front/identity/audit.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tandem::daemon {
namespace {

/// In the order of Audit::cause_names. Any other code counts as the last.
constexpr std::array cause_codes = {grpc::UNAUTHENTICATED, grpc::PERMISSION_DENIED, grpc::NOT_FOUND,
                                    grpc::RESOURCE_EXHAUSTED, grpc::UNAVAILABLE};

std::string line_for(std::string_view decision, std::string_view action, std::string_view user,
                     std::string_view details) {
  return fmt::format("decision={} action={} user={:?}{}{}", decision, action, user, details.empty() ? "" : " ",
                     details);
}

}  // namespace

void Audit::record(std::string_view decision, std::string_view action, std::string_view user,
                   std::string_view details) {
  log_info("audit: " + line_for(decision, action, user, details));
}

void Audit::deny(std::string_view action, std::string_view caller, const Refusal& refusal) {
  ++denials_.at(std::ranges::find(cause_codes, refusal.code()) - cause_codes.begin());
  const std::string line =
      line_for("deny", action, caller, fmt::format("reason={:?}", std::string_view(refusal.what())));
  const std::scoped_lock lock(mutex_);
  (refusal.code() == grpc::UNAUTHENTICATED ? strangers_ : users_).write_printable(line);
}

}  // namespace tandem::daemon

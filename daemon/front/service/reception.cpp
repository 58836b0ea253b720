#include "daemon/front/service/reception.hpp"

#include <fmt/core.h>

namespace tandem::daemon {

/// Counts one call for as long as it lives.
class Reception::Place {
 public:
  Place(Reception& reception, const User& user) : reception_(reception) {
    const std::scoped_lock lock(reception.mutex_);
    entry_ = reception.calls_.try_emplace(user.key).first;
    number_ = ++entry_->second;
  }
  Place(const Place&) = delete;
  ~Place() {
    const std::scoped_lock lock(reception_.mutex_);
    if (--entry_->second == 0) {
      reception_.calls_.erase(entry_);
    }
  }

  [[nodiscard]] std::size_t number() const { return number_; }

 private:
  Reception& reception_;
  std::map<std::string, std::size_t>::iterator entry_;
  std::size_t number_ = 0;
};

User Reception::identify(const grpc::ServerContext& context) const {
  if (user_) {
    return node_.directory.local(*user_);
  }
  const auto& metadata = context.client_metadata();
  const auto found = metadata.find("authorization");
  return node_.directory.bearer(found != metadata.end() ? std::string_view(found->second.data(), found->second.size())
                                                        : std::string_view());
}

grpc::Status Reception::answer(const grpc::ServerContext& context, std::string_view action, const Handler& handle) {
  std::optional<User> user;
  try {
    user = identify(context);
    const Place place(*this, *user);
    if (place.number() > spare_calls &&
        place.number() > spare_calls + calls_per_job * node_.jobs.count_jobs_of(user->key)) {
      throw Refusal(grpc::RESOURCE_EXHAUSTED, fmt::format("you may have {} calls under way, and {} more for each job",
                                                          spare_calls, calls_per_job));
    }
    handle(*user);
    return grpc::Status::OK;
  } catch (const Refusal& refusal) {
    // That only reports a job's end, which has a line of its own.
    if (refusal.code() != grpc::ABORTED) {
      node_.audit.deny(action, user ? user->label : user_ ? fmt::format("uid {}", *user_) : context.peer(), refusal);
    }
    return {refusal.code(), refusal.what()};
  } catch (const std::exception& error) {
    log_warning(fmt::format("a request failed: {}", printable(error.what())));
    return {grpc::INTERNAL, error.what()};
  }
}

grpc::Status Reception::answer_administrator(const grpc::ServerContext& context, std::string_view action,
                                             const Handler& handle) {
  return answer(context, action, [&](const User& user) {
    if (!user.administrator) {
      throw Refusal(grpc::PERMISSION_DENIED,
                    "that is for administrators: root, the daemon's own user and its admin_group, on its Unix socket");
    }
    handle(user);
  });
}

}  // namespace tandem::daemon

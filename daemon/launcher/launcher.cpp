#include "daemon/launcher/launcher.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <thread>

#include "daemon/launcher/cgroup_tree.hpp"
#include "daemon/launcher/service.hpp"
#include "support/error.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

constexpr std::size_t max_answer_bytes = 2 * max_readable_file_bytes;
constexpr std::size_t max_spares = 4;

/// Several times what a worker needs: an executor has a thread for each processor and some for each GPU, and a
/// compiler up to two children for each processor.
std::uint32_t max_tasks() { return 512 + 8 * std::thread::hardware_concurrency(); }

SharedCgroup create_shared(const Cgroup& cgroup, SharedCgroup parent) {
  SharedCgroup shared(new Cgroup(cgroup), [parent = std::move(parent)](const Cgroup* unused) mutable {
    unused->remove();
    delete unused;
    parent.reset();
  });
  shared->create();
  return shared;
}

}  // namespace

bool JobWorkers::any_has_ended() const {
  std::array lifelines{pollfd{executor.lifeline(), POLLIN, 0}, pollfd{compiler.lifeline(), POLLIN, 0}};
  return poll(lifelines.data(), lifelines.size(), 0) != 0;
}

Launcher::Launcher(const LauncherSettings& settings) : readable_files_(settings.readable_files) {
  if (settings.cgroups == CgroupUse::off) {
    cgroup_problem_ = "they are turned off";
  } else {
    try {
      cgroup_ = create_cgroup_tree(settings.state_folder,
                                   settings.accounts ? std::optional(settings.accounts->front) : std::nullopt);
    } catch (const std::runtime_error& error) {
      cgroup_problem_ = error.what();
    }
  }

  auto [near, far] = support::socket_pair();
  process_ = support::check_errno(fork(), "cannot start the launcher");
  if (process_ == 0) {
    serve_launches(settings, cgroup_, far.get());
  }
  far = {};
  control_ = std::move(near);
  LauncherReady ready;
  if (!support::receive_message(control_.get(), ready, max_answer_bytes)) {
    throw std::runtime_error("the launcher did not start");
  }
  confinement_problem_ = ready.confinement_problem();
  if (confinement_problem_.empty() && !cgroup_ && settings.cgroups == CgroupUse::required) {
    confinement_problem_ = cgroup_problem_ + " (--cgroups=optional does without limits on memory and processors)";
  }
}

Launcher::~Launcher() {
  spares_.clear();
  shutdown(control_.get(), SHUT_RDWR);
  waitpid(process_, nullptr, 0);
}

JobWorkers Launcher::start_job(const WorkerOptions& options) {
  std::list<Spare> taken;
  {
    const std::scoped_lock lock(spares_mutex_);
    if (const auto spare = std::ranges::find(spares_, options.SerializeAsString(), &Spare::options);
        spare != spares_.end()) {
      taken.splice(taken.end(), spares_, spare);
    }
  }
  if (taken.empty() || taken.front().workers.any_has_ended()) {
    return start_new(options);
  }
  return std::move(taken.front().workers);
}

void Launcher::keep_ready(const WorkerOptions& options) noexcept try {
  // Waiting for its workers to die comes after the lock is released.
  std::list<Spare> oldest;
  const std::scoped_lock lock(spares_mutex_);
  const std::string key = options.SerializeAsString();
  if (std::ranges::find(spares_, key, &Spare::options) == spares_.end()) {
    spares_.push_front({key, start_new(options)});
  }
  if (spares_.size() > max_spares) {
    oldest.splice(oldest.end(), spares_, std::prev(spares_.end()));
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next job meets the same failure, and reports it.
}

JobWorkers Launcher::start_new(const WorkerOptions& options) {
  auto [control, far_control] = support::socket_pair();
  auto [compiler_socket, far_compiler_socket] = support::socket_pair();
  return {.user_cgroup = user_cgroup(options.user()).second,
          .executor = start(StartWorker::KIND_EXECUTOR, options, far_control.get()),
          .compiler = start(StartWorker::KIND_COMPILER, options, far_compiler_socket.get()),
          .control = std::move(control),
          .compiler_socket = std::move(compiler_socket)};
}

std::pair<std::string, SharedCgroup> Launcher::user_cgroup(const std::string& user) {
  const std::scoped_lock lock(users_mutex_);
  if (const auto known = users_.find(user); known != users_.end()) {
    if (SharedCgroup cgroup = known->second.cgroup.lock()) {
      return {known->second.name, std::move(cgroup)};
    }
  }
  std::erase_if(users_, [](const auto& entry) { return entry.second.cgroup.expired(); });
  const std::string name = fmt::format("{}.{}", user, ++cgroups_made_);
  const SharedCgroup cgroup = create_shared(cgroup_.child(name), nullptr);
  cgroup->share_controllers();
  users_[user] = {name, cgroup};
  return {name, cgroup};
}

Worker Launcher::start_probe(int socket, const std::vector<std::string>& withheld_gpus) {
  WorkerOptions options;
  options.mutable_withheld_gpus()->Add(withheld_gpus.begin(), withheld_gpus.end());
  options.set_user(daemons_own_key);
  return start(StartWorker::KIND_EXECUTOR, options, socket);
}

Worker Launcher::start(StartWorker::Kind kind, const WorkerOptions& options, int socket) {
  const auto [user_name, user] = user_cgroup(options.user());
  const std::string name =
      fmt::format("{}.{}", kind == StartWorker::KIND_COMPILER ? "compiler" : "executor", ++cgroups_made_);
  SharedCgroup cgroup = create_shared(user->child(name), user);
  cgroup->limit_tasks(max_tasks());

  LauncherRequest request;
  StartWorker& worker = *request.mutable_start();
  worker.set_kind(kind);
  *worker.mutable_options() = options;
  worker.add_cgroup(user_name);
  worker.add_cgroup(name);
  auto [lifeline, far_lifeline] = support::socket_pair();
  auto [output, far_output] = make_output_pipe();
  send(request, std::array{socket, far_output.get(), far_lifeline.get()});
  return {std::move(lifeline), std::move(output), std::move(cgroup)};
}

std::string Launcher::read_file(const std::filesystem::path& path) {
  LauncherRequest request;
  request.set_read_file(std::ranges::find(readable_files_, path) - readable_files_.begin());
  auto [near, far] = support::socket_pair();
  send(request, std::array{far.get()});
  far = {};
  FileContent file;
  if (!support::receive_message(near.get(), file, max_answer_bytes)) {
    file.set_failure("the launcher gave no answer");
  }
  if (!file.failure().empty()) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path.string(), file.failure()));
  }
  return std::move(*file.mutable_content());
}

void Launcher::send(const LauncherRequest& request, std::span<const int> descriptors) {
  if (request.ByteSizeLong() > max_launcher_request_bytes) {
    throw std::length_error("a request is too long for the launcher");
  }
  const std::scoped_lock lock(sending_);
  if (!support::send_message(control_.get(), request, descriptors)) {
    throw std::runtime_error("the launcher has died");
  }
}

}  // namespace tandem::daemon

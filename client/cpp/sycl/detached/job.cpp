#include <algorithm>
#include <cstring>

#include "client/cpp/core/progress.hpp"
#include "client/cpp/sycl/detached/state.hpp"
#include "wire/job_states.hpp"

namespace sycl {
namespace detail {
namespace {

/// Calls `action` with the job's node and its id there.
template <typename Action>
auto ask_node(const DetachedState& job, const Action& action) {
  return translate_errors([&] { return action((*borrow_depots())[job.name.node], job.name.id); });
}

v1::DetachedJob await_success(const DetachedState& state) {
  v1::DetachedJob job;
  for (client::ProgressLine line; !tandem::wire::has_ended(job.state());) {
    job = ask_node(
        state, [](client::Depot& depot, std::uint64_t id) { return depot.get({&id, 1}, std::chrono::seconds(2))[0]; });
    if (!tandem::wire::has_ended(job.state())) {
      line.draw(fmt::format("tandem: job {}: {}", state.id, client::describe_progress(job)));
    }
  }
  if (job.state() != v1::JOB_STATE_SUCCEEDED) {
    throw exception(errc::runtime, fmt::format("job {} did not succeed: {}", state.id, job.reason()));
  }
  return job;
}

}  // namespace

std::shared_ptr<client::Depots> borrow_depots() {
  struct Pool {
    std::mutex mutex;
    std::vector<std::unique_ptr<client::Depots>> idle;
  };
  static auto& pool = *new Pool;
  const std::scoped_lock lock(pool.mutex);
  if (pool.idle.empty()) {
    pool.idle.push_back(std::make_unique<client::Depots>(client::choose_server()));
  }
  client::Depots* const depots = pool.idle.back().release();
  pool.idle.pop_back();
  return {depots, [](client::Depots* returned) {
            const std::scoped_lock returning(pool.mutex);
            pool.idle.emplace_back(returned);
          }};
}

}  // namespace detail

namespace ext::tandem {

namespace client = detail::client;
namespace v1 = detail::v1;

detached_job::detached_job(const std::string& id)
    : state_(detail::translate_errors([&] {
        return std::make_shared<detail::DetachedState>(detail::DetachedState{detail::borrow_depots()->parse(id), id});
      })) {}

std::string detached_job::id() const { return state_->id; }

job_status detached_job::status() const {
  const v1::DetachedJob job =
      detail::ask_node(*state_, [](client::Depot& depot, std::uint64_t id) { return depot.get({&id, 1})[0]; });
  const v1::Progress& progress = job.progress();
  return {static_cast<job_state>(job.state() - v1::JOB_STATE_QUEUED), job.reason(), progress.replays_done(),
          progress.replays(), progress.kernels_launched()};
}

void detached_job::wait() const { detail::await_success(*state_); }

std::string detached_job::log() const {
  return detail::ask_node(*state_, [](client::Depot& depot, std::uint64_t id) { return depot.read_log(id, 0).text(); });
}

void detached_job::cancel() const {
  // Asking first keeps a wrong id from closing an attached job.
  detail::ask_node(*state_, [](client::Depot& depot, std::uint64_t id) { depot.cancel(depot.get({&id, 1})[0].job()); });
}

void detached_job::remove() const {
  detail::ask_node(*state_, [](client::Depot& depot, std::uint64_t id) { depot.remove({&id, 1}); });
}

void detached_job::fetch(const std::string& name, char kind, size_t element_bytes,
                         const std::function<void*(size_t)>& make_room) const {
  const v1::DetachedJob job = detail::await_success(*state_);
  const v1::Result result = detail::translate_errors([&] { return client::result_of(job, name); });
  const v1::JobOutput& output = result.output();
  const bool is_other_number = kind != 0 && element_bytes > 1 && output.type() != "|u1" &&
                               output.type() != detail::type_code(kind, element_bytes);
  if (is_other_number || output.range().bytes() % element_bytes != 0) {
    throw exception(errc::invalid, fmt::format("the result {} of job {} is {} bytes of type {}, which is not the type "
                                               "that was asked for",
                                               name, id(), output.range().bytes(), output.type()));
  }
  auto* next = static_cast<char*>(make_room(output.range().bytes() / element_bytes));
  detail::ask_node(*state_, [&](client::Depot& depot, std::uint64_t id) {
    depot.download(id, result, {}, [&](std::string_view piece) { next = std::ranges::copy(piece, next).out; });
  });
}

}  // namespace ext::tandem
}  // namespace sycl

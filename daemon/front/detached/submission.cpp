#include "daemon/front/detached/submission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "daemon/front/jobs/admission.hpp"
#include "daemon/front/log.hpp"
#include "daemon/front/refusal.hpp"
#include "support/hash.hpp"
#include "wire/detached_limits.hpp"
#include "wire/limits.hpp"
#include "wire/names.hpp"

namespace tandem::daemon {
namespace {

constexpr std::uint64_t max_content_bytes = std::uint64_t{1} << 47;
constexpr std::size_t max_type_bytes = 16;
constexpr int max_dimensions = 32;
/// Jobs of about the same size are kin.
constexpr std::uint64_t memory_step = std::uint64_t{16} << 20;

template <typename... Arguments>
void require(bool holds, fmt::format_string<Arguments...> problem, Arguments&&... arguments) {
  if (!holds) {
    throw Refusal(grpc::INVALID_ARGUMENT, fmt::format(problem, std::forward<Arguments>(arguments)...));
  }
}

void check_content(const v1::Content& content) {
  require(support::is_hash(content.sha256()), "a content's sha256 must be 64 hexadecimal digits in lower case");
  require(content.bytes() <= max_content_bytes, "a content of {} bytes is too large", content.bytes());
  require(content.bytes() > 0 || content.sha256() == support::sha256(""), "an empty content has the wrong sha256");
}

void check_allocations(const v1::Submission& submission) {
  std::uint64_t free_from = submission.address_base();
  const std::uint64_t end = free_from + submission.address_bytes();
  for (const v1::Allocate& allocation : submission.allocations()) {
    const v1::Range& range = allocation.range();
    require(allocation.kind() == v1::MEMORY_KIND_BUFFER || allocation.kind() == v1::MEMORY_KIND_DEVICE,
            "a detached job has only buffers and device USM");
    require(range.address() >= free_from && range.address() < end && range.bytes() <= end - range.address(),
            "allocations must lie among the job's addresses, in ascending order");
    free_from = range.address() + std::max<std::uint64_t>(range.bytes(), 1);
  }
}

void check_outputs(const v1::Submission& submission) {
  require(std::cmp_less_equal(submission.outputs_size(), wire::max_outputs), "a job has at most {} outputs",
          wire::max_outputs);
  std::set<std::string_view> names;
  for (const v1::JobOutput& output : submission.outputs()) {
    require(wire::is_name(output.name()), "an output is called \"{}\", but {}", printable(output.name()),
            wire::name_rule);
    require(names.insert(output.name()).second, "two outputs are called {}", output.name());
    require(output.type().size() <= max_type_bytes && output.shape_size() <= max_dimensions,
            "the type or shape of the output {} is too long", output.name());
    require_allocated(submission, output.range().address(), output.range().bytes());
  }
}

}  // namespace

void require_allocated(const v1::Submission& submission, std::uint64_t address, std::uint64_t bytes) {
  const auto& all = submission.allocations();
  const auto next = std::ranges::upper_bound(all, address, {}, [](const auto& each) { return each.range().address(); });
  const v1::Range& holder = next != all.begin() ? std::prev(next)->range() : v1::Range::default_instance();
  const std::uint64_t offset = address - holder.address();
  require(next != all.begin() && offset <= holder.bytes() && bytes <= holder.bytes() - offset,
          "an input or output of {} bytes at {:#x} does not lie in one allocation", bytes, address);
}

void check_submission(const v1::Submission& submission) {
  require(submission.ByteSizeLong() <= wire::max_submission_bytes,
          "a submission has at most {} bytes; this one has too many allocations or inputs", wire::max_submission_bytes);
  require(!submission.key().empty() && submission.key().size() <= wire::max_key_bytes, "a job's key has 1 to {} bytes",
          wire::max_key_bytes);
  check_terms(executor_request(submission));
  check_content(submission.programs());
  check_content(submission.graphs());
  check_allocations(submission);
  require(std::cmp_less_equal(submission.replays_size(), wire::max_graphs), "a job has at most {} graphs",
          wire::max_graphs);
  require(std::ranges::all_of(submission.replays(), [](std::uint64_t count) { return count <= wire::max_replays; }) &&
              total_replays(submission) <= wire::max_replays,
          "a job has at most {} replays", wire::max_replays);
  for (const v1::JobInput& input : submission.inputs()) {
    if (!input.has_result()) {
      check_content(input.content());
      require_allocated(submission, input.address(), input.content().bytes());
    }
  }
  check_outputs(submission);
}

v1::OpenJobRequest executor_request(const v1::Submission& submission) {
  v1::OpenJobRequest request;
  request.set_name(submission.name());
  request.set_address_base(submission.address_base());
  request.set_address_bytes(submission.address_bytes());
  request.set_priority(submission.priority());
  request.set_may_wait(true);
  std::uint64_t bytes = 0;
  for (const v1::Allocate& allocation : submission.allocations()) {
    bytes += allocation.range().bytes() + wire::page_bytes;
  }
  request.set_memory_bytes((bytes / memory_step + 1) * memory_step);
  return request;
}

std::string kin_of(const std::string& owner, const v1::Submission& submission) {
  v1::OpenJobRequest terms = executor_request(submission);
  terms.clear_name();
  return support::sha256(fmt::format("{} {} {}", owner, submission.programs().sha256(), terms.SerializeAsString()));
}

std::uint64_t total_replays(const v1::Submission& submission) {
  return std::accumulate(submission.replays().begin(), submission.replays().end(), std::uint64_t{0});
}

}  // namespace tandem::daemon

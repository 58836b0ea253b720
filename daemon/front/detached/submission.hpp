// What a Submission must be like, and what follows from it. The commands in its contents are the executor's to check.
#pragma once

#include <string>
#include <vector>

#include "tandem/v1/detached.pb.h"

namespace tandem::daemon {

/// Throws Refusal, naming the fault.
void check_submission(const v1::Submission& submission);
/// Throws Refusal unless the bytes lie in one of its allocations.
void require_allocated(const v1::Submission& submission, std::uint64_t address, std::uint64_t bytes);

/// For the job's executor, but for the secret.
v1::OpenJobRequest executor_request(const v1::Submission& submission);
/// Equal for jobs that one executor may run in turn.
std::string kin_of(const std::string& owner, const v1::Submission& submission);
std::uint64_t total_replays(const v1::Submission& submission);

/// A job's contents are numbered: its programs, its graphs, its inputs and its outputs.
struct Places {
  static constexpr std::size_t programs = 0;
  static constexpr std::size_t graphs = 1;
  static constexpr std::size_t first_input = 2;
  static std::size_t first_output(const v1::Submission& submission) { return first_input + submission.inputs_size(); }
};

}  // namespace tandem::daemon

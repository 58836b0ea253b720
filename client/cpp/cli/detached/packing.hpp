#pragma once

#include "client/cpp/cli/detached/input_files.hpp"
#include "client/cpp/cli/detached/job_file.hpp"
#include "client/cpp/core/detached/depots.hpp"
#include "client/cpp/core/job.hpp"

namespace tandem::client::cli {

/// Turns the members of job files into parcels, and keeps what they share. Calls throw std::runtime_error with the
/// file, the line and the cause.
class Packing {
 public:
  /// Without `depots` it can only check, and not a kernel's arguments or another job's results.
  explicit Packing(Depots* depots) : depots_(depots) {}

  /// Builds the member's program on a node, to learn its kernels' parameters, but reads only the headers of its inputs.
  void check(const JobFile& file, const Values& values);
  /// After the last check: gives up the place on the node that the builds have.
  void end_builds() { builder_.reset(); }
  /// For a member that has been checked. The parcel still needs its key.
  Parcel pack(const JobFile& file, const Values& values, const std::string& label);
  InputFiles& inputs() { return inputs_; }

 private:
  class Member;
  struct BuiltProgram {
    /// With the files that it includes.
    std::shared_ptr<const v1::ProgramSource> source;
    std::optional<v1::ProgramBuilt> built;
  };

  const BuiltProgram& build(const std::string& identity, const std::function<v1::ProgramSource()>& read);
  const v1::DetachedJob& producer(JobName name);

  Depots* depots_;
  std::unique_ptr<Job> builder_;
  std::map<std::string, BuiltProgram> programs_;
  std::map<std::pair<std::size_t, std::uint64_t>, v1::DetachedJob> producers_;
  InputFiles inputs_;
};

}  // namespace tandem::client::cli

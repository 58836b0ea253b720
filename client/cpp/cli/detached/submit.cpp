#include "client/cpp/cli/detached/submit.hpp"

#include <google/protobuf/struct.pb.h>

#include <deque>
#include <numeric>

#include "client/cpp/cli/detached/following.hpp"
#include "client/cpp/cli/detached/packing.hpp"
#include "client/cpp/core/profile.hpp"
#include "client/cpp/core/text.hpp"
#include "wire/detached_limits.hpp"

namespace tandem::client::cli {
namespace {

/// Parcels are sent once they hold this much of their own, since converted inputs take memory.
constexpr std::uint64_t most_packed_bytes = std::uint64_t{256} << 20;

/// The members of all the files, in order.
class Members {
 public:
  Members(const std::vector<std::string>& files, const std::vector<std::string>& settings) {
    std::set<std::string> labels;
    for (const std::string& path : files) {
      const JobFile& file = files_.emplace_back(path, settings);
      if (members_.size() + file.member_count() > JobFile::max_members) {
        throw std::runtime_error(fmt::format("the files may have at most {} members together", JobFile::max_members));
      }
      for (std::size_t number = 0; number < file.member_count(); ++number) {
        std::string label = file.label(file.values(number));
        while (!labels.insert(label).second) {
          label += fmt::format("-{}", members_.size());
        }
        members_.push_back({&file, number, std::move(label)});
      }
    }
    for (const std::string& setting : settings) {
      const std::string name = setting.substr(0, setting.find('='));
      if (std::ranges::none_of(files_, [&](const JobFile& file) { return file.has_parameter(name); })) {
        throw std::runtime_error(fmt::format("--set {}: no job file has that under [parameters] or [sweep]", name));
      }
    }
  }

  [[nodiscard]] const std::string& label(std::size_t index) const { return members_[index].label; }
  [[nodiscard]] std::size_t size() const { return members_.size(); }

  [[nodiscard]] std::vector<std::size_t> choose(const std::vector<std::size_t>& only) const {
    std::set chosen(only.begin(), only.end());
    if (!chosen.empty() && *chosen.rbegin() >= size()) {
      throw std::runtime_error(fmt::format("--only {}: the members are 0 to {}", *chosen.rbegin(), size() - 1));
    }
    std::vector<std::size_t> all(size());
    std::iota(all.begin(), all.end(), 0);
    return only.empty() ? all : std::vector(chosen.begin(), chosen.end());
  }

  void check(Packing& packing, const std::vector<std::size_t>& chosen) const {
    for (const std::size_t index : chosen) {
      naming(index, [&](const JobFile& file, const Values& values) { packing.check(file, values); });
    }
    packing.end_builds();
  }

  Parcel pack(Packing& packing, std::size_t index) const {
    Parcel parcel;
    naming(index,
           [&](const JobFile& file, const Values& values) { parcel = packing.pack(file, values, label(index)); });
    return parcel;
  }

 private:
  struct Member {
    const JobFile* file;
    std::size_t number;
    std::string label;
  };

  void naming(std::size_t index, const std::function<void(const JobFile&, const Values&)>& action) const {
    const Member& member = members_[index];
    try {
      action(*member.file, member.file->values(member.number));
    } catch (const std::runtime_error& error) {
      if (member.file->member_count() == 1) {
        throw;
      }
      throw std::runtime_error(fmt::format("{}\n(in member {}, {})", error.what(), index, member.label));
    }
  }

  std::deque<JobFile> files_;
  std::vector<Member> members_;
};

/// `jobs` is empty for a dry run.
void print_json(const Members& members, const std::vector<std::size_t>& chosen, const std::vector<std::string>& jobs) {
  google::protobuf::Struct listing;
  auto& list = *(*listing.mutable_fields())["members"].mutable_list_value();
  for (std::size_t place = 0; place < chosen.size(); ++place) {
    auto& fields = *list.add_values()->mutable_struct_value()->mutable_fields();
    fields["index"].set_number_value(static_cast<double>(chosen[place]));
    fields["label"].set_string_value(members.label(chosen[place]));
    if (!jobs.empty()) {
      fields["job"].set_string_value(jobs[place]);
    }
  }
  fmt::print("{}", to_json(listing));
}

std::vector<JobName> send(const Members& members, const std::vector<std::size_t>& chosen, const SubmitOptions& options,
                          Depots& depots) {
  Packing packing(&depots);
  members.check(packing, chosen);
  const std::string key = options.key.empty() ? random_key() : as_utf8(options.key);
  std::vector<JobName> jobs(chosen.size());
  for (std::size_t first = 0; first < chosen.size(); packing.inputs().forget_unused()) {
    std::vector<Parcel> parcels;
    std::set<std::string> contents;
    for (std::uint64_t bytes = 0; first + parcels.size() < chosen.size() && parcels.size() < wire::max_jobs_per_call &&
                                  (bytes < most_packed_bytes || parcels.empty());) {
      const std::size_t index = chosen[first + parcels.size()];
      Parcel& parcel = parcels.emplace_back(members.pack(packing, index));
      parcel.submission.set_key(fmt::format("{}/{}", key, index));
      for (const Payload& payload : parcel.payloads) {
        bytes += contents.insert(payload.content().sha256()).second ? payload.bytes().size() : 0;
      }
    }
    try {
      depots.submit(parcels, !options.key.empty(), [&](std::size_t place, JobName job) {
        jobs[first + place] = job;
        if (!options.as_json) {
          fmt::print("{}\n", depots.spell(job));
        }
      });
    } catch (const Error& error) {
      const bool some_may_be_in = dynamic_cast<const Unreachable*>(&error) != nullptr ||
                                  std::ranges::any_of(jobs, [](JobName job) { return job.id != 0; });
      if (!some_may_be_in || !options.key.empty()) {
        throw;
      }
      throw std::runtime_error(
          fmt::format("{}\nTo go on without making any job twice, add --key {}", error.what(), key));
    }
    std::fflush(stdout);
    first += parcels.size();
  }
  return jobs;
}

}  // namespace

std::vector<std::string> list_members(const std::vector<std::string>& files, const std::vector<std::string>& settings) {
  const Members members(files, settings);
  Packing packing(nullptr);
  const std::vector<std::size_t> all = members.choose({});
  members.check(packing, all);
  std::vector<std::string> labels;
  std::ranges::transform(all, std::back_inserter(labels), [&](std::size_t index) { return members.label(index); });
  return labels;
}

void submit(const SubmitOptions& options) {
  const Members members(options.files, options.settings);
  const std::vector<std::size_t> chosen = members.choose(options.only);
  if (options.dry_run) {
    Packing packing(nullptr);
    members.check(packing, chosen);
    if (options.as_json) {
      return print_json(members, chosen, {});
    }
    std::ranges::for_each(chosen, [&](std::size_t index) { fmt::print("{} {}\n", index, members.label(index)); });
    return;
  }
  if (!options.out.empty()) {
    std::filesystem::create_directories(options.out);
  }

  Depots depots(choose_server());
  const std::vector<JobName> jobs = send(members, chosen, options, depots);
  if (options.as_json) {
    std::vector<std::string> ids;
    std::ranges::transform(jobs, std::back_inserter(ids), [&](JobName job) { return depots.spell(job); });
    print_json(members, chosen, ids);
    std::fflush(stdout);
  }
  if (!options.wait && options.out.empty()) {
    return;
  }
  const ResultChoice choice{.overwrite = options.overwrite};
  await_jobs(depots, jobs, std::nullopt, [&](std::size_t place, const v1::DetachedJob& job) {
    Depot& depot = depots[jobs[place].node];
    if (options.out.empty()) {
      return;
    }
    members.size() == 1 && options.only.empty()
        ? store_results(depot, job, options.out, choice)
        : store_results_together(depot, job, options.out / members.label(chosen[place]), choice);
  });
}

}  // namespace tandem::client::cli

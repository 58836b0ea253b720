#include "client/cpp/cli/detached/results.hpp"

#include <fmt/core.h>

#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "wire/detached_limits.hpp"
#include "wire/names.hpp"

namespace tandem::client::cli {
namespace {

namespace fs = std::filesystem;
using support::check_errno;

std::string header_of(const v1::JobOutput& output) {
  return output.name().ends_with(".npy") ? npy_header(type_of(output)) : "";
}

bool holds(const fs::path& file, const v1::Result& result) {
  const support::MappedFile mapped(file);
  const std::string header = header_of(result.output());
  return mapped.bytes().size() == header.size() + result.output().range().bytes() &&
         mapped.bytes().starts_with(header) && support::sha256(mapped.bytes().substr(header.size())) == result.sha256();
}

void download(Depot& depot, std::uint64_t job, const v1::Result& result, const fs::path& file) {
  // Named by the content, so that only the same download goes on with it.
  const fs::path draft =
      file.parent_path() / fmt::format(".{}.{}.part", result.output().name(), support::short_hash(result.sha256()));
  const std::string action = "cannot write " + file.string();
  const support::Descriptor opened(
      check_errno(support::open_file(draft, {.purpose = support::Opening::For::both, .follows_link = false}), action));
  if (!support::try_to_lock(opened.get())) {
    throw std::runtime_error(action + ": another program is downloading it");
  }
  const std::string header = header_of(result.output());
  const auto go_on_from = [&](std::size_t kept) {
    // Windows cannot cut a file that is mapped.
    check_errno(support::resize_file(opened.get(), header.size() + kept), action);
    lseek(opened.get(), 0, SEEK_SET);
    support::write_all(opened.get(), header, action);
    lseek(opened.get(), 0, SEEK_END);
    const support::MappedFile earlier(draft);
    depot.download(job, result, earlier.bytes().substr(header.size()),
                   [&](std::string_view piece) { support::write_all(opened.get(), piece, action); });
  };

  const std::size_t drafted =
      std::max<std::size_t>(check_errno(lseek(opened.get(), 0, SEEK_END), action), header.size()) - header.size();
  try {
    go_on_from(std::min(drafted, result.output().range().bytes()) / wire::piece_bytes * wire::piece_bytes);
  } catch (const WrongHash&) {
    // A power cut may have left holes in the draft.
    go_on_from(0);
  }
  check_errno(support::flush_file(opened.get()), action);
  check_errno(support::rename_file(draft, file, false), action);
}

}  // namespace

ArrayType type_of(const v1::JobOutput& output) {
  const ArrayType described{ElementType::coded(output.type()).value_or(ElementType()),
                            {output.shape().begin(), output.shape().end()}};
  return described.bytes() == output.range().bytes() ? described : ArrayType{{}, {output.range().bytes()}};
}

void store_results(Depot& depot, const v1::DetachedJob& job, const fs::path& folder, const ResultChoice& choice) {
  std::vector<v1::Result> wanted(choice.names.empty() ? job.results().begin() : job.results().end(),
                                 job.results().end());
  for (const std::string& name : choice.names) {
    wanted.push_back(result_of(job, name));
  }
  std::erase_if(wanted, [&](const v1::Result& result) {
    if (!wire::is_name(result.output().name())) {
      throw std::runtime_error(fmt::format("job {} has a result whose name is not fit for a file", job.job()));
    }
    const fs::path file = folder / result.output().name();
    const bool is_there = support::is_present(file);
    const bool is_same = is_there && fs::is_regular_file(file) && holds(file, result);
    if (is_there && !is_same && !choice.overwrite) {
      throw std::runtime_error(fmt::format(
          "{} exists, and is not job {}'s result; choose another --out, or --overwrite", file.string(), job.job()));
    }
    return is_same;
  });
  fs::create_directories(folder);
  for (const v1::Result& result : wanted) {
    download(depot, job.job(), result, folder / result.output().name());
  }
}

void store_results_together(Depot& depot, const v1::DetachedJob& job, const fs::path& folder,
                            const ResultChoice& choice) {
  if (fs::exists(folder)) {
    return store_results(depot, job, folder, choice);
  }
  const fs::path draft = folder.parent_path() / fmt::format(".{}.part", folder.filename().string());
  store_results(depot, job, draft, {choice.names, true});
  // An earlier attempt may have been for another job.
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(draft), {})) {
    if (std::ranges::count(job.results(), file.filename().string(),
                           [](auto& result) { return result.output().name(); }) == 0) {
      fs::remove(file);
    }
  }
  fs::rename(draft, folder);
}

}  // namespace tandem::client::cli

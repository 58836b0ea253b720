#include "client/cpp/cli/slurm/sweep.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <thread>

#include "client/cpp/cli/detached/submit.hpp"
#include "client/cpp/cli/slurm/arrays.hpp"
#include "client/cpp/core/progress.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tandem::client::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Each look at the queue is a call to a controller that the whole cluster shares.
constexpr std::chrono::milliseconds first_pause = 250ms;
constexpr std::chrono::milliseconds longest_pause = 15s;
/// Time enough for the controller to restart.
constexpr auto longest_outage = 10min;
constexpr std::size_t failures_named = 10;

/// Line N+1 of the members file lists task N's, as INDEX/LABEL. A label needs no quotes.
constexpr const char* task_script = R"(#!/bin/sh
# One task of a `tandem sweep`. When it is requeued, it skips the members that it had finished.
set -ef
out={out}
members=$(sed -n "$((SLURM_ARRAY_TASK_ID + 1))p" "$out/.slurm/members")
set --
for member in $members; do
  [ -d "$out/${{member#*/}}" ] || set -- "$@" --only "${{member%%/*}}"
done
[ $# = 0 ] || exec {tandem} run {tandem} submit --out "$out" "$@"{arguments}
)";

class Sweep {
 public:
  explicit Sweep(const SweepOptions& options)
      : options_(options),
        labels_(list_members(options.files, options.settings)),
        out_(fs::absolute(options.out)),
        records_(out_ / ".slurm") {}

  void run() {
    fs::create_directories(records_);
    support::Descriptor turn = take_turn();
    for (std::optional<Array> earlier; (earlier = array_at_work());) {
      fmt::print("Slurm job {} is still at work there: {}\n", earlier->id(), tally());
      if (!options_.wait) {
        return;
      }
      turn = {};
      await(*earlier);
      turn = take_turn();
    }
    const std::vector<std::size_t> wanted = missing();
    check_settings(wanted.size() < labels_.size());
    if (!wanted.empty()) {
      const Array array = submit(wanted);
      turn = {};
      if (!options_.wait) {
        return;
      }
      await(array);
      require_results(array, wanted);
    }
    fmt::print("{} in {}\n", tally(), options_.out.string());
  }

 private:
  /// Keeps two commands from submitting the same members, where the file system has locks.
  [[nodiscard]] support::Descriptor take_turn() const {
    support::Descriptor lock(support::check_errno(open((records_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666),
                                                  "cannot write to " + records_.string()));
    flock(lock.get(), LOCK_EX);
    return lock;
  }

  [[nodiscard]] std::optional<std::string> recorded(const char* name) const {
    return fs::exists(records_ / name) ? std::optional(support::read_file(records_ / name)) : std::nullopt;
  }

  void record(const char* name, const std::string& text) const {
    support::replace_file(records_ / name, text, 0644, true);
  }

  [[nodiscard]] std::optional<Array> array_at_work() const {
    const std::optional<Array> array(recorded("array"));
    return array && array->tasks_left() > 0 ? array : std::nullopt;
  }

  /// By index. Listing the folder makes NFS ask the server, where looking up each name might not.
  [[nodiscard]] std::vector<std::size_t> missing() const {
    std::set<std::string> present;
    for (const fs::directory_entry& entry : fs::directory_iterator(out_)) {
      if (std::error_code gone; entry.is_directory(gone)) {
        present.insert(entry.path().filename());
      }
    }
    std::vector<std::size_t> indices;
    for (std::size_t index = 0; index < labels_.size(); ++index) {
      if (!present.contains(labels_[index])) {
        indices.push_back(index);
      }
    }
    return indices;
  }

  [[nodiscard]] std::string tally() const {
    return fmt::format("{} of {} members have their results", labels_.size() - missing().size(), labels_.size());
  }

  /// A setting that the labels do not show would make an earlier run's results pass for this one's.
  void check_settings(bool has_results) const {
    std::map<std::string, std::string> unseen;
    for (const std::string& setting : options_.settings) {
      const std::string name = setting.substr(0, setting.find('=') + 1);
      const auto shows_it = [&](const std::string& label) { return label.find('-' + name) != std::string::npos; };
      if (std::ranges::none_of(labels_, shows_it)) {
        unseen[name] = setting;
      }
    }
    std::string text;
    for (const auto& [name, setting] : unseen) {
      text += " --set " + shell_word(setting);
    }
    if (const std::string earlier = recorded("settings").value_or(text); has_results && earlier != text) {
      throw std::runtime_error(fmt::format("the results in {} were made with{}; choose another --out",
                                           options_.out.string(), earlier.empty() ? " no --set" : earlier));
    }
    record("settings", text);
  }

  [[nodiscard]] std::string script() const {
    std::string arguments;
    for (const std::string& setting : options_.settings) {
      arguments += " --set " + shell_word(setting);
    }
    for (const std::string& file : options_.files) {
      arguments += ' ' + shell_word(fs::absolute(file).string());
    }
    return fmt::format(task_script, fmt::arg("out", shell_word(out_.string())),
                       fmt::arg("tandem", shell_word((support::installation_root() / "bin/tandem").string())),
                       fmt::arg("arguments", arguments));
  }

  Array submit(const std::vector<std::size_t>& wanted) {
    const auto divided_by = [&](std::size_t divisor) { return (wanted.size() - 1) / divisor + 1; };
    per_task_ = std::min(std::max(options_.per_task, divided_by(largest_array())), wanted.size());
    std::string members;
    for (std::size_t place = 0; place < wanted.size(); ++place) {
      const bool ends_task = (place + 1) % per_task_ == 0 || place + 1 == wanted.size();
      members += fmt::format("{}/{}{}", wanted[place], labels_[wanted[place]], ends_task ? '\n' : ' ');
    }
    record("members", members);
    record("task.sh", script());
    const Array array = Array::submit({.script = records_ / "task.sh",
                                       .log_folder = records_,
                                       .tasks = divided_by(per_task_),
                                       .at_once = options_.at_once,
                                       .options = options_.sbatch_options});
    record("array", array.name());
    fmt::print("Slurm job {} runs {} of {} members, {} in each task\n", array.id(), wanted.size(), labels_.size(),
               per_task_);
    return array;
  }

  void await(const Array& array) const {
    ProgressLine line;
    auto answered = std::chrono::steady_clock::now();
    for (auto pause = first_pause;; pause = std::min(pause * 5 / 4, longest_pause)) {
      try {
        const std::size_t left = array.tasks_left();
        if (left == 0) {
          return;
        }
        line.draw(fmt::format("tandem: {}; tasks left: {}", tally(), left));
        answered = std::chrono::steady_clock::now();
      } catch (const std::runtime_error& error) {
        if (std::chrono::steady_clock::now() - answered > longest_outage) {
          throw std::runtime_error(fmt::format("{}; Slurm job {} may still be at work", error.what(), array.id()));
        }
      }
      std::this_thread::sleep_for(pause);
    }
  }

  void require_results(const Array& array, const std::vector<std::size_t>& wanted) const {
    const std::vector<std::size_t> failed = missing();
    if (failed.empty()) {
      return;
    }
    std::string text = fmt::format("only {}. The same command runs the others again:", tally());
    for (const std::size_t index : std::span(failed).first(std::min(failed.size(), failures_named))) {
      const std::size_t task = (std::ranges::lower_bound(wanted, index) - wanted.begin()) / per_task_;
      const fs::path log = options_.out / records_.filename() / fmt::format("{}_{}.log", array.id(), task);
      text += fmt::format("\n  {}: {}", labels_[index],
                          fs::exists(log) ? "see " + log.string() : fmt::format("task {} left no log there", task));
    }
    throw std::runtime_error(failed.size() > failures_named ? text + "\n  ..." : text);
  }

  const SweepOptions& options_;
  const std::vector<std::string> labels_;
  const fs::path out_;
  const fs::path records_;
  /// In the array that this command has submitted.
  std::size_t per_task_ = 1;
};

}  // namespace

void sweep(const SweepOptions& options) {
  check_array_options(options.sbatch_options);
  Sweep(options).run();
}

}  // namespace tandem::client::cli

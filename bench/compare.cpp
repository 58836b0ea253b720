// Runs each workload on Tandem and on its peers in turn, checks that they agree, and prints a table of ratios.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cmath>
#include <optional>
#include <sstream>

#include "workloads.hpp"

namespace bench {
namespace {

constexpr double checksum_tolerance = 1e-4;

struct Contestant {
  std::string name;
  /// A shell command that takes the workload's name and prints what a worker does.
  std::string command;
  bool is_peer;
};

struct Result {
  double milliseconds;
  double checksum;
  double first_milliseconds;
};

std::optional<Result> run(const Contestant& contestant, const std::string& workload) {
  // NOLINTNEXTLINE(bugprone-command-processor): the user gives these commands to be run.
  FILE* output = popen((contestant.command + " " + workload).c_str(), "r");
  Result result{};
  std::array<char, 256> line{};
  std::istringstream fields(std::fgets(line.data(), line.size(), output) != nullptr ? line.data() : "");
  fields >> result.milliseconds >> result.checksum >> result.first_milliseconds;
  if (pclose(output) != 0) {
    throw std::runtime_error(fmt::format("{} failed on {}", contestant.name, workload));
  }
  if (!fields && line.front() != '\0') {
    throw std::runtime_error(fmt::format("{} gave no numbers for {}: {}", contestant.name, workload, line.data()));
  }
  return fields ? std::optional(result) : std::nullopt;
}

class Comparison {
 public:
  Comparison(std::vector<Contestant> contestants, int rounds, bool first_runs)
      : contestants_(std::move(contestants)),
        rounds_(rounds),
        time_(first_runs ? &Result::first_milliseconds : &Result::milliseconds) {}

  void print_suite(const std::string& suite, const std::vector<std::string>& workloads) {
    fmt::print("\n{:<18}", suite + " (ms)");
    for (const Contestant& contestant : contestants_) {
      fmt::print("{:>12}{}", contestant.name, contestant.is_peer ? "" : "   speed");
    }
    fmt::print("\n");
    std::vector<std::vector<double>> ratios(contestants_.size());
    for (const std::string& workload : workloads) {
      print_row(workload, ratios);
    }
    fmt::print("{:<18}", "geometric mean");
    for (std::size_t index = 0; index < contestants_.size(); ++index) {
      double mean_log = 0;
      for (const double ratio : ratios[index]) {
        mean_log += std::log(ratio) / static_cast<double>(ratios[index].size());
      }
      fmt::print("{:>{}}", ratios[index].empty() ? "" : fmt::format("{:.2f}x", std::exp(mean_log)),
                 contestants_[index].is_peer ? 12 : 20);
    }
    fmt::print("\n");
  }

  [[nodiscard]] bool agreed() const { return agreed_; }

 private:
  /// Each contestant's best round.
  std::vector<std::optional<Result>> measure(const std::string& workload) {
    std::vector<std::optional<Result>> best(contestants_.size());
    for (int round = 0; round < rounds_; ++round) {
      for (std::size_t index = 0; index < contestants_.size(); ++index) {
        const std::optional<Result> result = run(contestants_[index], workload);
        if (result && (!best[index] || *result.*time_ < *best[index].*time_)) {
          best[index] = result;
        }
      }
    }
    return best;
  }

  void print_row(const std::string& workload, std::vector<std::vector<double>>& ratios) {
    const auto results = measure(workload);
    std::optional<Result> fastest_peer;
    for (std::size_t index = 0; index < results.size(); ++index) {
      if (contestants_[index].is_peer && results[index] &&
          (!fastest_peer || *results[index].*time_ < *fastest_peer.*time_)) {
        fastest_peer = results[index];
      }
    }
    fmt::print("{:<18}", workload);
    std::string complaints;
    for (std::size_t index = 0; index < results.size(); ++index) {
      const std::optional<Result>& result = results[index];
      fmt::print("{:>12}", result ? fmt::format("{:.4g}", *result.*time_) : "-");
      const bool comparable = result && fastest_peer;
      if (!contestants_[index].is_peer) {
        fmt::print("{:>8}", comparable ? fmt::format("{:.2f}x",
                                                     ratios[index].emplace_back(*fastest_peer.*time_ / *result.*time_))
                                       : "");
      }
      if (comparable && !(std::abs(result->checksum - fastest_peer->checksum) <=
                          checksum_tolerance * std::abs(fastest_peer->checksum))) {
        complaints += fmt::format("  WRONG: {} gives {}, not {}", contestants_[index].name, result->checksum,
                                  fastest_peer->checksum);
        agreed_ = false;
      }
    }
    fmt::print("{}\n", complaints);
    std::fflush(stdout);
  }

  std::vector<Contestant> contestants_;
  int rounds_;
  double Result::* time_;
  bool agreed_ = true;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  CLI::App app("Times Tandem beside its peers. Speed is the faster peer's time divided by Tandem's.");
  std::vector<std::pair<std::string, std::string>> peers;
  std::vector<std::pair<std::string, std::string>> own;
  std::vector<std::string> wanted;
  int rounds = 2;
  bool first_runs = false;
  app.add_option("--peer", peers, "A peer's name and worker command")->allow_extra_args(false);
  app.add_option("--tandem", own, "A name and worker command for one of Tandem's interfaces")->allow_extra_args(false);
  app.add_option("--rounds", rounds, "How often each takes its turn; the best counts")->check(CLI::PositiveNumber);
  app.add_flag("--first-runs", first_runs, "Compare the build and first run instead of warm runs");
  app.add_option("names", wanted, "Suites or workloads; all by default");
  CLI11_PARSE(app, argc, argv);

  std::vector<bench::Contestant> contestants;
  for (const auto* side : {&peers, &own}) {
    for (const auto& [name, command] : *side) {
      contestants.push_back({name, command, side == &peers});
    }
  }
  bench::Comparison comparison(contestants, rounds, first_runs);
  const auto is_wanted = [&](const std::string& name) {
    return wanted.empty() || std::ranges::count(wanted, name) > 0;
  };
  bool found = false;
  for (const bench::Suite& suite : bench::suites()) {
    std::vector<std::string> workloads;
    for (const bench::Workload& workload : suite.workloads) {
      if (is_wanted(suite.name) || is_wanted(workload.name)) {
        workloads.push_back(workload.name);
      }
    }
    if (!workloads.empty()) {
      comparison.print_suite(suite.name, workloads);
      found = true;
    }
  }
  if (!found) {
    throw std::runtime_error("no suite or workload has such a name");
  }
  return comparison.agreed() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

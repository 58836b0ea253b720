// A user at a terminal, with job files of one pattern.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tandem/v1/detached.pb.h"
#include "tests/harness/daemon.hpp"

namespace tandem::test {

using Words = std::vector<std::uint32_t>;

/// Different for each seed.
Words random_words(std::size_t count, std::uint32_t seed);
/// What "stir.toml" makes of its input.
Words stirred(Words words, std::uint32_t salt, std::uint64_t rounds = 1);

/// Its folder starts with these files, whose parameters `--set` changes.
///
/// stir.toml: takes the raw words of `input` through `rounds` steps with `salt`, and gives the result "out".
/// next.toml: likewise once, from the result of the job `after`.
/// stray.toml: crashes its executor.
class Desk {
 public:
  explicit Desk(Environment environment);

  [[nodiscard]] std::filesystem::path operator/(const std::string& name) const { return folder_.path() / name; }
  void write(const std::string& name, const Words& words) const;
  void write(const std::string& name, const std::string& text) const;
  [[nodiscard]] Words read(const std::string& name) const;

  /// The command line of `tandem` with these arguments, in the folder.
  [[nodiscard]] std::vector<std::string> command(std::vector<std::string> arguments) const;
  [[nodiscard]] const Environment& environment() const { return environment_; }
  [[nodiscard]] Outcome tandem(std::vector<std::string> arguments) const;
  /// Likewise, but it throws if that fails, and returns the output without its last line's end.
  std::string must(std::vector<std::string> arguments) const;  // NOLINT(modernize-use-nodiscard)

  /// Each setting is NAME=VALUE. Returns the ids.
  [[nodiscard]] std::string submit(const std::string& file, const std::vector<std::string>& settings = {}) const;
  /// One that runs until it is cancelled.
  [[nodiscard]] std::string submit_endless() const { return submit("stir.toml", {"rounds=1000000000000"}); }
  [[nodiscard]] v1::DetachedJob job(const std::string& id) const;
  /// Throws if that never happens.
  void await_progress(const std::string& id, std::uint32_t starts = 1) const;
  /// Waits for it.
  [[nodiscard]] Words result(const std::string& id) const;
  [[nodiscard]] std::uint64_t used_bytes() const;

  /// The content of "in", which stir.toml takes by default.
  const Words input = random_words(1000, 1);

 private:
  Environment environment_;
  TemporaryFolder folder_;
};

std::vector<std::string> lines_of(const std::string& text);

}  // namespace tandem::test

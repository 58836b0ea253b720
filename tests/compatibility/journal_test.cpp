// A daemon takes over a journal that make-journal froze. Its queued jobs hold the commands and the SYCL kernel image of
// that time, so they also stand for an old client.
#include <gmock/gmock.h>

#include "daemon/front/detached/database.hpp"
#include "support/files.hpp"
#include "tests/detached/desk.hpp"

namespace tandem::test {
namespace {

/// What sample_jobs.cpp makes of zeros, in so many jobs.
Words words_after(int jobs) {
  Words words(64);
  for (; jobs > 0; --jobs) {
    for (std::uint32_t index = 0; index < words.size(); ++index) {
      words[index] += 3 * index + 1;
    }
    std::reverse(words.begin(), words.begin() + 32);
    std::reverse(words.begin() + 32, words.end());
  }
  return words;
}

/// Job 2 has succeeded, 3 is queued for its result and 4 for that of 3. Job 5 was cancelled, which failed 6.
class JournalOfFormat1 : public testing::Test {
 protected:
  static std::filesystem::path restored_in(const TemporaryFolder& folder) {
    daemon::Database journal(folder.path() / "journal.db");
    journal.execute(support::read_file(SAMPLES "/journal-1.sql"));
    // Or they would be forgotten for their age.
    journal.execute("UPDATE jobs SET ended = unixepoch() WHERE ended > 0");
    return folder.path();
  }

  const TemporaryFolder state_;
  const Daemon daemon_{{.config = cpu_only, .state_folder = restored_in(state_)}};
  const Desk desk_{daemon_.local_environment()};
};

TEST_F(JournalOfFormat1, KeepsWhatHadEnded) {
  const v1::DetachedJob first = desk_.job("2");
  EXPECT_EQ(first.name(), "sample");
  EXPECT_EQ(first.starts(), 1U);
  EXPECT_EQ(first.progress().kernels_launched(), 3U);
  EXPECT_EQ(desk_.result("2"), words_after(1));
  EXPECT_EQ(desk_.must({"logs", "2"}), "total 6112");
  EXPECT_EQ(desk_.job("5").state(), v1::JOB_STATE_CANCELLED);
  EXPECT_EQ(desk_.job("6").reason(), "it needs what job 5 was to give, which was cancelled");
  EXPECT_GT(std::stoi(desk_.submit("stir.toml")), 6);
}

TEST_F(JournalOfFormat1, RunsTheSyclKernelsOfItsQueuedJobs) {
  EXPECT_EQ(desk_.result("4"), words_after(3));
  EXPECT_EQ(desk_.must({"logs", "4"}), "total 18336");
}

}  // namespace
}  // namespace tandem::test

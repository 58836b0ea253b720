// The journal alone, against a model.
#include "daemon/front/detached/journal.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "client/cpp/core/detached/parcel.hpp"
#include "daemon/front/detached/submission.hpp"
#include "daemon/front/refusal.hpp"
#include "tests/harness/process.hpp"
#include "wire/detached_limits.hpp"

namespace tandem::daemon {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::uint64_t base = std::uint64_t{32} << 40;
const User alice{.key = "alice", .name = "alice", .label = "alice", .uid = 1000};

/// Its input is `content`, or else the result of `producer`. Its result has 4 bytes.
v1::SubmitRequest request_for(const std::string& key, const std::string& content, std::uint64_t producer = 0) {
  client::Packer packer("job", base, base);
  packer.allocate(base, std::max<std::size_t>(content.size(), 4), v1::MEMORY_KIND_BUFFER);
  producer != 0 ? packer.add_input(base, {0, producer}, "out") : packer.add_input(base, client::Payload(content));
  v1::JobOutput output;
  output.set_name("out");
  output.mutable_range()->set_address(base);
  output.mutable_range()->set_bytes(4);
  packer.add_output(output);
  v1::SubmitRequest request;
  *request.add_submissions() = packer.finish().submission;
  request.mutable_submissions(0)->set_key(key);
  request.add_contents(content);
  return request;
}

class Journals : public testing::Test {
 protected:
  v1::SubmitResponse submit(const v1::SubmitRequest& request) {
    check_submission(request.submissions(0));
    return journal_->submit(alice, request, [this] { return ++last_id_; });
  }
  void reopen(const std::string& boot = "first") {
    journal_.reset();
    journal_.emplace(file_, boot);
  }
  std::uint64_t ask(const char* sql) {
    return journal_->file().read([&](Database& database) { return database.number(sql); });
  }

  test::TemporaryFolder folder_;
  const std::filesystem::path file_ = folder_.path() / "journal.db";
  std::optional<Journal> journal_{std::in_place, file_, "first"};
  std::uint64_t last_id_ = 0;
};

TEST_F(Journals, AgreeWithAModelAndLeakNothing) {
  struct Modelled {
    v1::JobState state = v1::JOB_STATE_QUEUED;
    /// 0 once that has succeeded.
    std::uint64_t awaits = 0;
    std::string input;
  };
  std::map<std::uint64_t, Modelled> model;
  const std::function<void(std::uint64_t, v1::JobState)> end = [&](std::uint64_t id, v1::JobState state) {
    model.at(id).state = state;
    for (auto& [other, job] : model) {
      if (job.awaits == id && job.state == v1::JOB_STATE_QUEUED) {
        job.awaits = 0;
        state == v1::JOB_STATE_SUCCEEDED ? void() : end(other, v1::JOB_STATE_FAILED);
      }
    }
  };
  const auto result_of = [](std::uint64_t id) { return fmt::format("{:04}", id); };

  std::mt19937 random(7);
  for (int step = 0; step < 600; ++step) {
    const std::uint64_t some =
        model.empty() ? 0 : std::next(model.begin(), static_cast<int>(random() % model.size()))->first;
    const v1::JobState state = some != 0 ? model[some].state : v1::JOB_STATE_CANCELLED;
    const std::uint32_t choice = random() % 16;
    if (choice < 3) {
      const std::string content(random() % 4, 'x');
      model[submit(request_for(std::to_string(step), content)).jobs(0)].input = content;
    } else if (choice < 7 && state <= v1::JOB_STATE_SUCCEEDED) {
      model[submit(request_for(std::to_string(step), "", some)).jobs(0)] = {
          .awaits = state == v1::JOB_STATE_QUEUED ? some : 0, .input = result_of(some)};
    } else if (choice == 7 && state == v1::JOB_STATE_QUEUED) {
      journal_->cancel(some, "enough");
      end(some, v1::JOB_STATE_CANCELLED);
    } else if (choice < 11 && some != 0 && state != v1::JOB_STATE_QUEUED) {
      journal_->remove(alice, std::array{some});
      model.erase(some);
      journal_->tidy(std::chrono::hours(1));
    } else if (const auto job = journal_->next_of_owner(alice.key, {}); choice >= 11 && job) {
      const auto ready = std::ranges::find_if(
          model, [](auto& each) { return each.second.state == v1::JOB_STATE_QUEUED && each.second.awaits == 0; });
      ASSERT_EQ(job->id, ready->first);
      const StoredContent& input = job->contents.at(Places::first_input);
      EXPECT_EQ(input.bytes > 0 ? read_piece(journal_->file(), input.id, 0) : "", ready->second.input);
      ASSERT_TRUE(journal_->start(job->id));
      if (choice == 11) {
        reopen();
        continue;
      }
      const bool succeeds = random() % 5 != 0;
      journal_->finish(*job, {.kind = succeeds ? RunOutcome::succeeded : RunOutcome::failed,
                              .progress = v1::Progress(),
                              .log = "printed",
                              .hashes = {support::sha256(result_of(job->id))},
                              .pieces = {{job->contents.back().id, 0, result_of(job->id)}}});
      end(job->id, succeeds ? v1::JOB_STATE_SUCCEEDED : v1::JOB_STATE_FAILED);
    }
    for (const auto& [id, job] : model) {
      ASSERT_EQ(journal_->state(alice, id), job.state) << "job " << id << " at step " << step;
    }
  }

  for (const auto& [id, job] : model) {
    journal_->cancel(id, "enough");
  }
  while (journal_->tidy(std::chrono::seconds(0))) {
  }
  EXPECT_EQ(
      ask("SELECT (SELECT count(*) FROM jobs) + (SELECT count(*) FROM contents) + (SELECT count(*) FROM pieces) + "
          "(SELECT count(*) FROM uses) + (SELECT count(*) FROM awaits) + (SELECT count(*) FROM logs) + "
          "(SELECT sum(abs(bytes)) FROM accounts) + (SELECT sum(abs(jobs)) FROM counts)"),
      0U);
  EXPECT_GT(journal_->next_id(), last_id_);
}

TEST_F(Journals, GiveUpAJobThatKeepsTakingTheMachineDown) {
  const std::uint64_t id = submit(request_for("k", "")).jobs(0);
  for (std::uint64_t boot = 0; boot < Journal::most_mishaps; ++boot) {
    ASSERT_TRUE(journal_->start(id));
    reopen(std::to_string(boot));
  }
  EXPECT_EQ(journal_->get(alice, id).reason(),
            "it was taken down 10 times, and is not tried again: the machine went down");
}

TEST_F(Journals, TakeOnlyUploadsThatAreWhatWasPromised) {
  const std::string content = std::string(wire::piece_bytes, 'a') + "tail";
  const v1::SubmitRequest request = request_for("k", content);
  const auto send = [&](std::uint64_t offset, const std::string& data) {
    v1::Piece piece;
    piece.set_sha256(support::sha256(content));
    piece.set_offset(offset);
    piece.set_data(data);
    UploadIntake(journal_->file(), alice.key).take(piece);
  };
  const auto refused = [](const char* cause) { return ThrowsMessage<Refusal>(HasSubstr(cause)); };
  EXPECT_THAT([&] { send(0, "early"); }, refused("no submission is waiting"));
  EXPECT_EQ(submit(request).missing(0).offset(), 0U);
  EXPECT_THAT([&] { send(wire::piece_bytes, "tail"); }, refused("where 0 was due"));
  EXPECT_THAT([&] { send(0, "short"); }, refused("must have 1 MiB"));
  send(0, std::string(wire::piece_bytes, 'b'));
  EXPECT_THAT([&] { send(wire::piece_bytes, "tail"); }, refused("does not have the SHA-256"));

  EXPECT_EQ(submit(request).missing(0).offset(), 0U);
  send(0, content.substr(0, wire::piece_bytes));
  reopen();
  EXPECT_EQ(submit(request).missing(0).offset(), wire::piece_bytes);
  send(wire::piece_bytes, "tail");
  EXPECT_EQ(submit(request).jobs_size(), 1);
}

TEST_F(Journals, RefuseSubmissionsThatBreakTheRules) {
  const auto expect_refusal = [](const std::function<void(v1::Submission&)>& spoil, const char* cause) {
    v1::Submission submission = request_for("k", "data").submissions(0);
    spoil(submission);
    EXPECT_THAT([&] { check_submission(submission); }, ThrowsMessage<Refusal>(HasSubstr(cause)));
  };
  expect_refusal([](auto& job) { job.clear_key(); }, "key");
  expect_refusal([](auto& job) { job.set_address_base(1); }, "address_base");
  expect_refusal([](auto& job) { job.mutable_graphs()->set_sha256("../x"); }, "hexadecimal");
  expect_refusal([](auto& job) { *job.add_allocations() = job.allocations(0); }, "ascending");
  expect_refusal([](auto& job) { job.mutable_allocations(0)->mutable_range()->set_bytes(UINT64_MAX); }, "addresses");
  expect_refusal([](auto& job) { job.mutable_inputs(0)->set_address(base + 1); }, "one allocation");
  expect_refusal([](auto& job) { job.mutable_outputs(0)->mutable_range()->set_bytes(UINT64_MAX); }, "one allocation");
  expect_refusal([](auto& job) { job.mutable_outputs(0)->set_name("../out"); }, "a name has");
  expect_refusal([](auto& job) { job.add_replays(UINT64_MAX); }, "replays");
}

TEST_F(Journals, LeaveAloneAFileThatTheyDoNotUnderstand) {
  journal_->file().read([](Database& database) { database.execute("PRAGMA user_version = 2"); });
  EXPECT_THAT([&] { reopen(); }, ThrowsMessage<std::runtime_error>(HasSubstr("it is of version 2")));
  const auto notes = folder_.write("notes", std::string(8192, 'x'));
  EXPECT_THAT([&] { Journal(notes, ""); }, ThrowsMessage<std::runtime_error>(HasSubstr("not a database")));
  EXPECT_EQ(file_size(notes), 8192U);
}

}  // namespace
}  // namespace tandem::daemon

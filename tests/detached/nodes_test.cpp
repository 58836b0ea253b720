// A profile that names several nodes.
#include "tests/detached/desk.hpp"

namespace tandem::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::EndsWith;
using testing::HasSubstr;

class TwoNodes : public testing::Test {
 protected:
  TwoNodes() { desk_.must({"login", first_.make_profile("alice"), second_.make_profile("alice")}); }

  static auto is_on(const Daemon& daemon) { return EndsWith("@" + daemon.tls_address()); }

  Daemon first_{{.config = cpu_only, .tls = true}};
  Daemon second_{{.config = cpu_only, .tls = true}};
  TemporaryFolder home_;
  const Desk desk_{
      {{"TANDEM_SERVER", std::nullopt}, {"TANDEM_PROFILE", std::nullopt}, {"XDG_CONFIG_HOME", home_.path()}}};
};

TEST_F(TwoNodes, ShareASweepWhichAKeyFindsAgain) {
  const std::vector<std::string> sweep{"submit", "stir.toml", "--set", "salt={from=1,to=6}",
                                       "--key",  "k",         "--out", "all"};
  const std::vector<std::string> ids = lines_of(desk_.must(sweep));
  EXPECT_THAT(ids, Contains(is_on(first_)).Times(3));
  EXPECT_THAT(ids, Contains(is_on(second_)).Times(3));
  for (std::uint32_t salt = 1; salt <= 6; ++salt) {
    EXPECT_EQ(desk_.read("all/stir-salt=" + std::to_string(salt) + "/out"), stirred(desk_.input, salt));
  }
  desk_.await_progress(desk_.submit_endless());
  EXPECT_EQ(lines_of(desk_.must(sweep)), ids);
  EXPECT_THAT(desk_.must({"jobs"}), HasSubstr("Node " + second_.tls_address()));
}

TEST_F(TwoNodes, GiveAJobToTheLeastLoadedHealthyOneUnlessItNeedsAResult) {
  const std::string done = desk_.submit("stir.toml");
  EXPECT_THAT(done, is_on(first_));
  desk_.must({"wait", done});
  const std::string endless = desk_.submit_endless();
  EXPECT_THAT(endless, is_on(first_));
  desk_.await_progress(endless);
  EXPECT_THAT(desk_.submit("stir.toml"), is_on(second_));
  const std::string next = desk_.submit("next.toml", {"after=" + done});
  EXPECT_THAT(next, is_on(first_));
  EXPECT_EQ(desk_.result(next), stirred(desk_.input, 0, 2));

  const Desk administrator(second_.local_environment());
  administrator.must({"node", "drain"});
  EXPECT_THAT(lines_of(desk_.submit("stir.toml", {"salt=[1, 2]"})), Each(is_on(first_)));
  administrator.must({"node", "resume"});
  first_.stop();
  EXPECT_THAT(lines_of(desk_.submit("stir.toml", {"salt=[1, 2]"})), Each(is_on(second_)));
  EXPECT_THAT(desk_.tandem({"submit", "stir.toml", "--key", "k"}).errors, HasSubstr("cannot tell whether"));
  second_.stop();
  EXPECT_THAT(desk_.tandem({"submit", "stir.toml"}).errors, HasSubstr("none of the profile's nodes answers"));
}

}  // namespace
}  // namespace tandem::test

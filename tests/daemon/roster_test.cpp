// Rosters as people save them, and dates as they type them.
#include "client/cpp/cli/roster.hpp"

#include <gmock/gmock.h>

#include <random>

#include "client/cpp/cli/expiry.hpp"
#include "wire/names.hpp"

namespace tandem::client::cli {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Roster, IsTheSameHoweverItWasSaved) {
  for (const char* text : {
           "username,group\nada,a\nbob,b",
           "\xEF\xBB\xBF\"User Name\";\"Group\"\r\n\"ada\";\"a\"\r\n;\r\n\r\n\"bob\";\"b\"\r\n",
           "sep=;\rLOGIN;group\rada;a\rbob;b\r",
           "Name\tNetID\tGroup\t\nLovelace, Ada\t ada\xC2\xA0\ta\t\nM\xFCller; Bob\tbob\tb\t\n",
           "Name,,\nCourse 101,,\n,,\nname,login,group\n\"Lovelace,\nAda \"\"A\"\"\",ada,a\nBob,bob,b\nBob,bob,b\n",
           "email,group,username\na@x.org,a,ada\nemail,group,username\n,b,bob\n",
       }) {
    EXPECT_THAT(parse_roster(text, "file").entries, ElementsAre(RosterEntry{"ada", "a"}, RosterEntry{"bob", "b"}))
        << text;
  }
  EXPECT_THAT(parse_roster("email,Student no.\na@x.org,007", "file", "student no").entries,
              ElementsAre(RosterEntry{"007", ""}));
}

TEST(Roster, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"", "no column is headed username"},
      {"ada\nbob", "no column is headed username"},
      {"\xFF\xFEu\0s\0"s, "UTF-16"},
      {"\nuser\n", "file:2: no user follows"},
      {"name\r\n\r\nAda Lovelace", "file:3: \"Ada Lovelace\" under \"name\" will not do"},
      {"user,x\na,\"1\n2\"\n../b,3", "file:4: \"../b\""},
      {"user,x\n,Ada", "file:2: the row has nothing under \"user\""},
      {"x,user\nLovelace,Ada,ada", "file:2: the row has more cells"},
      {"user,x\nada,\"oops\nbob,2\n", "file:2: a quote is never closed"},
      {"user\n12345.0", "file:2: 12345.0 looks like an id"},
      {"user\nada\nAda", "file:3: Ada is on line 2 too"},
      {"name,id\nAda,1\nAda,2", "file:3: Ada is on line 2 too"},
      {"user,credits\nada,5\nTotal,5", "file:3: the row looks like a sum"},
      {"user,group\nada,Lab 1", "file:2: the group \"Lab 1\" will not do"},
      {std::string(9 << 20, 'x'), "at most 8 MiB"},
  };
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT([&] { parse_roster(text, "file"); }, ThrowsMessage<std::runtime_error>(HasSubstr(message)));
  }
}

TEST(Roster, YieldsOnlySafeNamesFromAnyText) {
  std::mt19937 random(1);
  const std::string_view letters = "aaabb,;\t\"\r\n\n\n ./\xA0";
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text = "user,group\n";
    std::generate_n(std::back_inserter(text), random() % 10, [&] { return letters[random() % letters.size()]; });
    try {
      for (const RosterEntry& entry : parse_roster(text, "file").entries) {
        EXPECT_TRUE(wire::is_name(entry.name)) << text;
        ++accepted;
      }
    } catch (const std::runtime_error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("file:"));
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST(Expiry, IsTheEndOfADayOrATimeFromNow) {
  EXPECT_EQ(parse_expiry("1970-01-02", 5), 2 * 86400);
  EXPECT_EQ(parse_expiry("90d", 5), 5 + 90 * 86400);
  for (const char* text : {"", "0d", "-1d", "5", "d", "1.5h", "01/02/2030", "30-06-01", "2030-02-30", "2030-06-30 x"}) {
    EXPECT_THROW(parse_expiry(text, 5), std::runtime_error) << text;
  }
}

}  // namespace
}  // namespace tandem::client::cli

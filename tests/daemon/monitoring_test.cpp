// The metrics, rules and dashboard, as a real Prometheus takes them.
#include <fmt/core.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <regex>

#include "support/files.hpp"
#include "tests/daemon/caller.hpp"
#include "tests/daemon/client.hpp"
#include "tests/daemon/inspection.hpp"

namespace tandem::test {
namespace {

const std::filesystem::path monitoring = TANDEM_SOURCE "/deploy/monitoring";

/// "prometheus" or "promtool".
std::string tool(const std::string& name) {
  static const Outcome unpacked = run({TANDEM_SOURCE "/cmake/debian-prefix", "prometheus"});
  if (unpacked.status != 0) {
    throw std::runtime_error("cannot get Debian's prometheus; `apt-get update` may help:\n" + unpacked.errors);
  }
  return unpacked.output.substr(0, unpacked.output.find('\n')) + "/usr/bin/" + name;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// With Grafana's variables filled in.
std::vector<std::string> dashboard_queries() {
  google::protobuf::Struct dashboard;
  EXPECT_TRUE(
      google::protobuf::util::JsonStringToMessage(support::read_file(monitoring / "dashboard.json"), &dashboard).ok());
  std::vector<std::string> queries;
  for (const auto& panel : dashboard.fields().at("panels").list_value().values()) {
    if (const auto& fields = panel.struct_value().fields(); fields.contains("targets")) {
      for (const auto& target : fields.at("targets").list_value().values()) {
        const std::string& query = target.struct_value().fields().at("expr").string_value();
        queries.push_back(replaced(replaced(query, "$__rate_interval", "5m"), "$instance", ".*"));
      }
    }
  }
  return queries;
}

void expect_promtool_to_pass(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), tool("promtool"));
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
}

TEST(Alerts, PassPromtoolAndFireWhenTheyShould) {
  expect_promtool_to_pass({"check", "config", monitoring / "prometheus.yml"});
  expect_promtool_to_pass({"test", "rules", TANDEM_SOURCE "/tests/daemon/alerts_test.yml"});
}

TEST_F(SharedNode, IsScrapedByPrometheusAndFillsTheDashboard) {
  const Daemon daemon({.config = cpu_only + "test_devices = 1", .tls = true, .metrics = true});
  const TemporaryFolder folder;
  std::filesystem::copy(monitoring / "alerts.yml", folder.path());
  std::string config = support::read_file(monitoring / "prometheus.yml");
  config = replaced(replaced(config, "127.0.0.1:9464", daemon.metrics_address()), "15s", "1s");
  const Process prometheus({tool("prometheus"), "--web.listen-address=127.0.0.1:0",
                            "--config.file=" + folder.write("prometheus.yml", config).string(),
                            "--storage.tsdb.path=" + (folder.path() / "data").string()});
  std::string log;
  std::smatch port;
  ASSERT_TRUE(eventually([&] {
    return std::regex_search(log = prometheus.errors(), port, std::regex(R"("Listening on" address=(\S+)\s)"));
  })) << log;
  const auto has_data = [&](const std::string& query) {
    const std::string output = run({tool("promtool"), "query", "instant", "http://" + port.str(1), query}).output;
    return std::regex_search(output, std::regex("=> [0-9]"));
  };

  Client alice(new_profile(daemon, "alice"), 2);
  ASSERT_TRUE(eventually([&] { return has_data("tandem_user_cpu_seconds_total"); })) << prometheus.errors();
  alice.expect_right_answers();
  Client(new_profile(daemon, "bob"), 2).expect_right_answers();
  const std::vector<std::string> queries = dashboard_queries();
  EXPECT_GE(queries.size(), 20U);
  for (const std::string& query : queries) {
    ASSERT_TRUE(eventually([&] { return has_data(query); })) << query;
  }

  const std::string metrics = scrape(daemon);
  const Outcome check =
      run({"sh", "-c", R"("$0" check metrics <"$1")", tool("promtool"), folder.write("metrics", metrics)});
  EXPECT_EQ(check.status, 0) << check.errors;
  // Only a daemon with a site's certificate has that one.
  const std::string rules =
      replaced(support::read_file(monitoring / "alerts.yml"), "tandem_certificate_expiry_timestamp_seconds", "");
  const std::regex name("tandem_[a-z_]+");
  for (std::sregex_iterator used(rules.begin(), rules.end(), name); used != std::sregex_iterator(); ++used) {
    EXPECT_THAT(metrics, testing::ContainsRegex(fmt::format("\n{}[ {{]", used->str())));
  }
}

}  // namespace
}  // namespace tandem::test

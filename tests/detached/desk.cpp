#include "tests/detached/desk.hpp"

#include <google/protobuf/util/json_util.h>

#include <cstring>
#include <random>
#include <sstream>

#include "support/files.hpp"

namespace tandem::test {
namespace {

constexpr const char* program = R"(
kernel void stir(global uint* words, uint salt) {
  const size_t i = get_global_id(0);
  words[i] = words[i] * 1664525u + salt + (uint)i;
}
kernel void stray(global uint* words) { words[(ulong)words[0] + (1ul << 36)] = 1; }
)";

constexpr const char* stirring = R"(
output = "out"
[[step]]
repeat = "rounds"
body = [{ kernel = "stir", range = "words", arguments = ["words", "salt"] }]
)";

v1::DetachedJobs parse(const std::string& json) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  v1::DetachedJobs jobs;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &jobs, options).ok()) << json;
  return jobs;
}

}  // namespace

Words random_words(std::size_t count, std::uint32_t seed) {
  Words words(count);
  std::ranges::generate(words, std::minstd_rand(seed));
  return words;
}

Words stirred(Words words, std::uint32_t salt, std::uint64_t rounds) {
  // All the rounds together take x to factor * x + sum * (salt + i).
  std::uint32_t factor = 1;
  std::uint32_t sum = 0;
  for (; rounds > 0; --rounds) {
    sum = sum * 1664525U + 1;
    factor *= 1664525U;
  }
  for (std::uint32_t index = 0; index < words.size(); ++index) {
    words[index] = factor * words[index] + sum * (salt + index);
  }
  return words;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line);
  }
  return lines;
}

Desk::Desk(Environment environment) : environment_(std::move(environment)) {
  const std::string top =
      "program = 'kernels.cl'\n[parameters]\nsalt = 0\nrounds = 1\ninput = 'in'\nafter = 0\n[array.words]\n";
  write("kernels.cl", program);
  write("in", input);
  write("stir.toml", top + "type = 'uint32'\ninput = '{input}'" + stirring);
  write("next.toml", top + "input = { job = '{after}', result = 'out' }" + stirring);
  write(
      "stray.toml",
      top + "type = 'uint32'\nshape = 4\noutput = 'out'\n[[step]]\nkernel = 'stray'\nrange = 1\narguments = ['words']");
}

void Desk::write(const std::string& name, const std::string& text) const {
  static_cast<void>(folder_.write(name, text));
}

void Desk::write(const std::string& name, const Words& words) const {
  write(name, std::string(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(std::uint32_t)));
}

Words Desk::read(const std::string& name) const {
  const std::string bytes = support::read_file(*this / name);
  Words words(bytes.size() / sizeof(std::uint32_t));
  std::memcpy(words.data(), bytes.data(), words.size() * sizeof(std::uint32_t));
  return words;
}

std::vector<std::string> Desk::command(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"env", "-C", folder_.path(), built("bin/tandem")});
  return arguments;
}

Outcome Desk::tandem(std::vector<std::string> arguments) const {
  return run(command(std::move(arguments)), environment_);
}

std::string Desk::must(std::vector<std::string> arguments) const {
  const Outcome outcome = tandem(std::move(arguments));
  if (outcome.status != 0) {
    throw std::runtime_error(outcome.errors);
  }
  return outcome.output.substr(0, outcome.output.find_last_not_of('\n') + 1);
}

std::string Desk::submit(const std::string& file, const std::vector<std::string>& settings) const {
  std::vector<std::string> arguments{"submit", file};
  for (const std::string& setting : settings) {
    arguments.insert(arguments.end(), {"--set", setting});
  }
  return must(arguments);
}

v1::DetachedJob Desk::job(const std::string& id) const { return parse(must({"jobs", id, "--json"})).detached(0); }

void Desk::await_progress(const std::string& id, std::uint32_t starts) const {
  v1::DetachedJob now;
  if (!eventually([&] {
        now = job(id);
        return now.starts() >= starts && now.state() == v1::JOB_STATE_RUNNING && now.progress().replays_done() > 1;
      })) {
    throw std::runtime_error("it does not run: " + now.DebugString());
  }
}

Words Desk::result(const std::string& id) const {
  must({"results", id, "--wait", "--overwrite"});
  return read("out");
}

std::uint64_t Desk::used_bytes() const { return parse(must({"jobs", "--json"})).storage().used_bytes(); }

}  // namespace tandem::test

// The arguments of tandem-c++, one on each line.
#include "client/cpp/driver/command_line.hpp"

#include <sstream>

#include "tests/fuzz/fuzzer.hpp"

void tandem::test::fuzz(std::string_view input) {
  // A response file would be read from this machine.
  if (input.find('@') != std::string_view::npos) {
    return;
  }
  driver::Words words;
  std::istringstream lines{std::string(input)};
  for (std::string line; std::getline(lines, line);) {
    words.push_back(line);
  }
  std::vector<const char*> arguments;
  arguments.reserve(words.size());
  for (const std::string& word : words) {
    arguments.push_back(word.c_str());
  }
  for (const driver::Argument& argument : driver::parse_command_line(arguments).arguments) {
    require(!argument.words.empty());
  }
}

#include "tests/harness/process_tree.hpp"

#include <fstream>
#include <map>

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

struct ProcessState {
  std::string name;
  char state = 'Z';
  pid_t parent = 0;
};

ProcessState state_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream(process_folder(process) / "stat"), line);
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (close == std::string::npos) {
    return {};
  }
  return {line.substr(open + 1, close - open - 1), line[close + 2], std::stoi(line.substr(close + 4))};
}

}  // namespace

fs::path process_folder(pid_t process) { return "/proc/" + std::to_string(process); }

bool is_alive(pid_t process) { return state_of(process).state != 'Z'; }

std::string program_of(pid_t process) { return state_of(process).name; }

std::vector<pid_t> descendants(pid_t process) {
  std::multimap<pid_t, pid_t> children;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    if (const auto id = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10)); id > 0) {
      children.emplace(state_of(id).parent, id);
    }
  }
  std::vector<pid_t> found = {process};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (auto [child, end] = children.equal_range(found[next]); child != end; ++child) {
      found.push_back(child->second);
    }
  }
  found.erase(found.begin());
  return found;
}

}  // namespace tandem::test

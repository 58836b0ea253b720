// Stands in for a worker that a kernel has taken over. Does what the line on its socket says, and answers how that
// went.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <functional>
#include <map>
#include <sstream>
#include <thread>

namespace {

std::string outcome(long result) { return result < 0 ? strerrorname_np(errno) : "done"; }

std::string start_process(long flags) {
  const long child = syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
  if (child == 0) {
    _exit(0);
  }
  return outcome(child);
}

std::string fill_memory(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memset(memory, 1, bytes);
  return "done";
}

std::string fill_file(std::size_t bytes) { return outcome(fallocate(creat("/tmp/large", 0600), 0, 0, bytes)); }

std::string start_threads(unsigned count) {
  try {
    for (unsigned started = 0; started < count; ++started) {
      std::thread(pause).detach();
    }
    return "done";
  } catch (const std::system_error& error) {
    return strerrorname_np(error.code().value());
  }
}

std::string widen_affinity() {
  cpu_set_t processors;
  std::memset(&processors, 0xff, sizeof processors);
  sched_setaffinity(0, sizeof processors, &processors);
  sched_getaffinity(0, sizeof processors, &processors);
  return std::to_string(CPU_COUNT(&processors));
}

std::string call_as_32_bits() {
  long result = 20;  // getpid
  asm volatile("int $0x80" : "+a"(result) : : "memory");
  return "done";
}

std::string list_descriptors() {
  std::string open;
  for (int number = 0; number < 1024; ++number) {
    open += fcntl(number, F_GETFD) >= 0 ? std::to_string(number) : "";
  }
  return open;
}

[[noreturn]] void spin() {
  while (true) {
    asm volatile("");
  }
}

std::string perform(const std::string& verb, const std::string& object) {
  const std::map<std::string, std::function<std::string()>> deeds = {
      {"read", [&] { return outcome(open(object.c_str(), O_RDONLY)); }},
      {"create", [&] { return outcome(creat(object.c_str(), 0600)); }},
      {"socket", [&] { return outcome(socket(std::stoi(object), SOCK_DGRAM, 0)); }},
      {"find", [&] { return outcome(kill(std::stoi(object), 0)); }},
      {"call", [&] { return outcome(syscall(std::stol(object), 0, 0, 0, 0, 0, 0)); }},
      {"call32", call_as_32_bits},
      {"clone", [&] { return start_process(std::stol(object)); }},
      {"threads", [&] { return start_threads(std::stoul(object)); }},
      {"memory", [&] { return fill_memory(std::stoul(object) << 20); }},
      {"file", [&] { return fill_file(std::stoul(object) << 20); }},
      {"affinity", widen_affinity},
      {"descriptors", list_descriptors},
      {"spin", []() -> std::string { spin(); }},
  };
  return deeds.at(verb)();
}

}  // namespace

int main() {
  constexpr int worker_socket = 3;
  std::array<char, 4096> line{};
  while (read(worker_socket, line.data(), line.size() - 1) > 0) {
    std::string verb;
    std::string object;
    std::istringstream(line.data()) >> verb >> object;
    const std::string answer = perform(verb, object);
    send(worker_socket, answer.data(), answer.size(), 0);
    line = {};
  }
}

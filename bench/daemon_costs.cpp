// Measures the daemon as a whole: how soon a job starts, what confinement costs, many jobs at once, and whether memory
// and descriptors stay flat. Each measurement starts daemons of its own.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <list>
#include <thread>

#include "client/cpp/core/job.hpp"
#include "client/cpp/core/server.hpp"
#include "tests/harness/daemon.hpp"
#include "tests/harness/process_tree.hpp"

namespace {

namespace fs = std::filesystem;
using namespace tandem;
using Clock = std::chrono::steady_clock;

constexpr const char* kernels = R"(
  kernel void count(global uint* data) { data[get_global_id(0)] += 1; }
  kernel void stir(global uint* data) {
    uint x = data[get_global_id(0)];
    for (int round = 0; round < 2000; ++round) x = (x ^ (x >> 7)) * 2654435761u + round;
    data[get_global_id(0)] = x;
  }
)";

double milliseconds(const std::function<void()>& action) {
  const Clock::time_point start = Clock::now();
  action();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  return values.at(fraction * static_cast<double>(values.size() - 1));
}

test::DaemonOptions on_the_cpu(const std::vector<std::string>& arguments = {}) {
  return {.config = "[devices]\nhip_libraries = []\ncuda_libraries = []\n", .arguments = arguments};
}

std::string own_program() { return fs::canonical("/proc/self/exe"); }

client::Server server_of(const test::Daemon& daemon) { return {.socket = daemon.folder() / "tandemd.sock"}; }

/// A job with the kernels above.
class Client {
 public:
  explicit Client(const client::Server& server)
      : job_(server, "benchmark"), queue_(job_.make_queue({.in_order = true})), program_(build(kernels)) {}

  std::shared_ptr<client::Program> build(const std::string& text) {
    v1::ProgramSource source;
    source.set_format(v1::PROGRAM_FORMAT_OPENCL_C);
    source.set_content(text);
    return job_.build(source);
  }

  void* zeros(std::size_t words) {
    const std::uint32_t zero = 0;
    void* data = job_.allocate(words * sizeof zero, v1::MEMORY_KIND_DEVICE);
    job_.fill(placement(), data, words * sizeof zero, std::as_bytes(std::span(&zero, 1)));
    return data;
  }

  void release(void* data) { job_.release(data); }

  void launch(const std::string& name, void* data, std::size_t words, std::size_t times = 1) {
    const auto kernel = job_.kernel(program_, name);
    const client::Launch launch{
        .kernel = kernel.get(), .arguments = std::as_bytes(std::span(&data, 1)), .global_size = {words, 1, 1}};
    for (std::size_t done = 0; done < times; ++done) {
      job_.launch(placement(), launch);
    }
  }

  /// Waits for all that came before.
  std::uint32_t first_word(void* data) {
    std::uint32_t word = 0;
    const client::EventPtr read = job_.copy(placement(), {.destination = &word, .source = data, .row_bytes = 4});
    job_.wait(*read);
    if (read->failure()) {
      throw client::Error(*read->failure());
    }
    return word;
  }

  /// `times` + 3 commands, whose result is checked.
  void count(std::size_t times, std::size_t words = 64) {
    void* data = zeros(words);
    launch("count", data, words, times);
    if (first_word(data) != times) {
      throw std::runtime_error("a wrong result");
    }
    release(data);
  }

 private:
  client::Placement placement() { return {.queue = queue_.get()}; }

  client::Job job_;
  std::shared_ptr<client::Queue> queue_;
  std::shared_ptr<client::Program> program_;
};

/// Runs as a process of its own: prints how long its first kernel took from before connecting, and keeps the job open.
[[noreturn]] void be_a_client() {
  std::optional<Client> client;
  fmt::print("{}\n", milliseconds([&] { client.emplace(client::choose_server()).count(1); }));
  std::fflush(stdout);
  while (true) {
    pause();
  }
}

/// Returns the new client's time.
double add_client(std::list<test::Process>& clients, const test::Daemon& daemon) {
  test::Process& client =
      clients.emplace_back(std::vector<std::string>{own_program(), "client"}, daemon.local_environment());
  test::eventually([&] { return !client.output().empty() || !client.running(); });
  if (client.output().empty()) {
    throw std::runtime_error("a client failed: " + client.errors());
  }
  return std::stod(client.output());
}

void report_times(const char* what, const std::vector<double>& times) {
  fmt::print("{:<44} median {:5.1f} ms, 90th percentile {:5.1f} ms, of {}\n", what, quantile(times, 0.5),
             quantile(times, 0.9), times.size());
}

void measure_start(std::size_t rounds) {
  const test::Daemon daemon(on_the_cpu());
  std::vector<double> after_a_job;
  std::vector<double> beside_a_job;
  const auto settle = [] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); };
  Client(server_of(daemon)).count(1);
  for (std::size_t round = 0; round < rounds; ++round) {
    std::list<test::Process> clients;
    settle();
    after_a_job.push_back(add_client(clients, daemon));
    settle();
    beside_a_job.push_back(add_client(clients, daemon));
  }
  report_times("first cached kernel, workers kept ready", after_a_job);
  report_times("first cached kernel, workers started for it", beside_a_job);
}

struct Holdings {
  double mebibytes = 0;
  std::size_t descriptors = 0;

  /// Counts the memory that no file backs.
  void add(pid_t process) {
    std::ifstream status(test::process_folder(process) / "status");
    for (std::string word; status >> word;) {
      if (double kibibytes = 0; (word == "RssAnon:" || word == "RssShmem:") && status >> kibibytes) {
        mebibytes += kibibytes / 1024;
      }
    }
    std::error_code ended;
    descriptors += std::distance(fs::directory_iterator(test::process_folder(process) / "fd", ended), {});
  }
};

void report_holdings(const std::string& when, const test::Daemon& daemon) {
  std::map<std::string, Holdings> parts;
  parts["client"].add(getpid());
  parts["front"].add(daemon.id());
  for (const pid_t process : test::descendants(daemon.id())) {
    const std::string name = test::program_of(process);
    parts[name == "tandem-launcher" ? "launcher" : name == "tandem-compiler" ? "compilers" : "executors"].add(process);
  }
  fmt::print("{:>18}", when);
  for (const auto& [name, part] : parts) {
    fmt::print(" | {} {:.1f} MiB, {} fds", name, part.mebibytes, part.descriptors);
  }
  fmt::print("\n");
  std::fflush(stdout);
}

void measure_crowd(std::size_t jobs) {
  const test::Daemon daemon(on_the_cpu());
  Client(server_of(daemon)).count(1);
  std::list<test::Process> clients;
  std::vector<double> times;
  while (clients.size() < jobs) {
    times.push_back(add_client(clients, daemon));
  }
  report_times("first cached kernel, as the jobs pile up", times);
  report_holdings(fmt::format("{} jobs open", jobs), daemon);
}

void measure_overhead(std::size_t rounds) {
  int programs = 0;
  const std::vector<std::pair<const char*, std::function<void(Client&)>>> workloads = {
      {"arithmetic",
       [](Client& client) {
         void* data = client.zeros(1 << 18);
         client.launch("stir", data, 1 << 18);
         client.first_word(data);
         client.release(data);
       }},
      {"ten passes over 64 MiB", [](Client& client) { client.count(10, 1 << 24); }},
      {"10,000 queued launches", [](Client& client) { client.count(10000); }},
      {"500 round trips",
       [](Client& client) {
         for (int trip = 0; trip < 500; ++trip) {
           client.count(1);
         }
       }},
      {"building a new program",
       [&](Client& client) { client.build(fmt::format("{} constant int id = {};", kernels, ++programs))->built(); }},
  };
  const test::Daemon confined(on_the_cpu());
  const test::Daemon unconfined(on_the_cpu({"--unconfined"}));
  for (const auto& [name, workload] : workloads) {
    // A job's luck with pages and processors outweighs what is measured, so there are several of each kind.
    std::vector<double> ratios;
    for (std::size_t round = 0; round < rounds; ++round) {
      std::array<Client, 2> clients = {Client(server_of(confined)), Client(server_of(unconfined))};
      std::array<std::vector<double>, 2> times;
      for (std::size_t run = round; run < round + 18; ++run) {
        times.at(run % 2).push_back(milliseconds([&] { workload(clients.at(run % 2)); }));
      }
      ratios.push_back(100 * (quantile(times[0], 0.25) / quantile(times[1], 0.25) - 1));
    }
    fmt::print("{:<26} confined takes {:+.1f}% (quartiles {:+.1f}% and {:+.1f}%)\n", name, quantile(ratios, 0.5),
               quantile(ratios, 0.25), quantile(ratios, 0.75));
  }
}

constexpr std::size_t soak_reports = 5;

void soak_with_commands(std::size_t commands) {
  constexpr std::size_t batch = 100;
  const test::Daemon daemon(on_the_cpu());
  Client client(server_of(daemon));
  for (std::size_t report = 1, done = 0; report <= soak_reports; ++report) {
    for (; done < commands * report / soak_reports; done += batch) {
      client.count(batch - 3);
    }
    report_holdings(fmt::format("{} commands", done), daemon);
  }
}

void run_jobs(const client::Server& server, std::size_t jobs) {
  for (std::size_t job = 0; job < jobs; ++job) {
    Client(server).count(1);
  }
}

/// One client for each processor shares them out, and this process is one of those.
void soak_with_jobs(std::size_t jobs) {
  const test::Daemon daemon(on_the_cpu());
  const std::size_t clients = std::thread::hardware_concurrency();
  const std::size_t each = (jobs - 1) / (soak_reports * clients) + 1;
  for (std::size_t report = 1; report <= soak_reports; ++report) {
    std::list<test::Process> others;
    while (others.size() + 1 < clients) {
      others.emplace_back(std::vector<std::string>{own_program(), "client", std::to_string(each)},
                          daemon.local_environment());
    }
    run_jobs(server_of(daemon), each);
    for (test::Process& other : others) {
      if (const test::Outcome outcome = other.wait(); outcome.status != 0) {
        throw std::runtime_error("a client failed: " + outcome.errors);
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    report_holdings(fmt::format("{} jobs", report * clients * each), daemon);
  }
}

struct Measurement {
  std::string_view name;
  void (*run)(std::size_t count);
  std::size_t usual_count;
};

constexpr std::array measurements = {
    Measurement{"start", measure_start, 30},     Measurement{"overhead", measure_overhead, 9},
    Measurement{"crowd", measure_crowd, 200},    Measurement{"commands", soak_with_commands, 10'000'000},
    Measurement{"jobs", soak_with_jobs, 10'000},
};

}  // namespace

int main(int count, char** arguments) try {
  const std::string_view name = count > 1 ? arguments[1] : "";
  if (name == "client" && count == 3) {
    run_jobs(client::choose_server(), std::stoul(arguments[2]));
    return 0;
  }
  if (name == "client") {
    be_a_client();
  }
  const auto* measurement = std::ranges::find(measurements, name, &Measurement::name);
  if (measurement == measurements.end() || count > 3) {
    fmt::print(stderr, "usage: daemon_costs start|overhead|crowd|commands|jobs [COUNT]\n");
    return 2;
  }
  measurement->run(count == 3 ? std::stoul(arguments[2]) : measurement->usual_count);
} catch (const std::exception& error) {
  fmt::print(stderr, "daemon_costs: {}\n", error.what());
  return 1;
}

#include "daemon/compiler/server.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "daemon/compiler/cache.hpp"
#include "daemon/compiler/identity.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/message_socket.hpp"

namespace tandem::daemon {
namespace {

/// After this long with nothing to do, the subprocesses end and give their memory back.
constexpr int idle_milliseconds = 5000;
constexpr std::size_t longest_note = 4096;

struct Waiting {
  std::string key;
  kernels::CompileRequest request;
};

struct Running {
  std::string key;
  std::unique_ptr<Subprocess> process;
};

/// The foreground's requests or the background's. Neither ever waits for the other's.
struct Queue {
  std::deque<Waiting> waiting;
  std::list<Running> running;
  /// The one that finished last is at the back.
  std::vector<std::unique_ptr<Subprocess>> idle;
  /// The requests that each waiting or running key will answer.
  std::map<std::string, std::vector<std::uint64_t>> ids;
};

kernels::CompileResponse failure(const std::string& message) {
  kernels::CompileResponse response;
  response.set_failure(message);
  return response;
}

class Server {
 public:
  Server(int socket, CompileFunction compile, const CompilerSettings& settings)
      : socket_(socket), compile_(compile), settings_(settings), cache_(settings.cache_folder, settings.cache_bytes) {}

  /// Without a compile function, it returns the first request that needs one.
  std::optional<kernels::CompileRequest> run(std::optional<kernels::CompileRequest> first) {
    if (first) {
      accept(std::move(*first));
    }
    while (!missed_) {
      std::vector<pollfd> watched{{socket_, POLLIN, 0}};
      for (Queue& queue : queues_) {
        start_waiting(queue);
        for (const Running& task : queue.running) {
          watched.push_back({task.process->descriptor(), POLLIN, 0});
        }
      }
      wait_for(watched);
      auto event = watched.begin() + 1;
      for (Queue& queue : queues_) {
        for (auto task = queue.running.begin(); task != queue.running.end(); ++event) {
          task = event->revents == 0 ? std::next(task) : finish(queue, task);
        }
      }
      if (watched.front().revents != 0) {
        kernels::CompileRequest request;
        if (!support::receive_message(socket_, request, max_request_bytes)) {
          break;
        }
        accept(std::move(request));
      }
    }
    return std::move(missed_);
  }

 private:
  void wait_for(std::vector<pollfd>& watched) {
    const bool none_idle = std::ranges::all_of(queues_, [](const Queue& queue) { return queue.idle.empty(); });
    const int ready = TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), none_idle ? -1 : idle_milliseconds));
    if (support::check_errno(ready, "cannot wait for requests") == 0) {
      for (Queue& queue : queues_) {
        queue.idle.clear();
      }
    }
  }

  /// Its key is no code's key, so an executor can write nothing but notes.
  void take_note(const kernels::NoteRequest& note, std::uint64_t id) {
    const std::string key = support::sha256(identity_ + "note" + support::sha256(note.topic()));
    kernels::CompileResponse response;
    response.set_note(note.has_content() ? std::string() : cache_.find(key).value_or(""));
    reply(response, id);
    if (note.has_content() && note.content().size() <= longest_note) {
      store(key, note.content());
      cache_.make_room(key, note.content().size());
    }
  }

  void store(const std::string& key, std::string_view content) const {
    try {
      cache_.store(key, content);
    } catch (const std::system_error& error) {
      fmt::print(stderr, "tandem-compiler: a result is not cached: {}\n", error.what());
    }
  }

  void accept(kernels::CompileRequest request) {
    if (request.has_note()) {
      return take_note(request.note(), request.id());
    }
    const std::uint64_t id = request.id();
    const bool background = request.background();
    request.clear_id();
    request.clear_background();
    std::string key = support::sha256(identity_ + support::sha256(request.SerializeAsString()));
    request.set_background(background);

    kernels::CompileResponse response;
    if (const std::optional<std::string> cached = cache_.find(key); cached && response.ParseFromString(*cached)) {
      response.set_from_cache(true);
      reply(response, id);
      return;
    }
    if (compile_ == nullptr) {
      missed_.emplace(std::move(request)).set_id(id);
      return;
    }
    Queue& queue = queues_.at(background ? 1 : 0);
    if (const auto same = queue.ids.find(key); same != queue.ids.end()) {
      same->second.push_back(id);
    } else if (waiting_bytes_ + request.ByteSizeLong() > settings_.max_waiting_bytes) {
      response = failure(fmt::format("more than {} bytes are waiting to be compiled", settings_.max_waiting_bytes));
      reply(response, id);
    } else {
      waiting_bytes_ += request.ByteSizeLong();
      queue.ids[key] = {id};
      queue.waiting.push_back({std::move(key), std::move(request)});
    }
  }

  void start_waiting(Queue& queue) {
    while (!queue.waiting.empty() && queue.running.size() < settings_.parallelism) {
      const Waiting& task = queue.waiting.front();
      try {
        if (queue.idle.empty()) {
          queue.idle.push_back(std::make_unique<Subprocess>(compile_, settings_.limits, task.request.background()));
        }
        queue.idle.back()->start(task.request);
        queue.running.push_back({task.key, std::move(queue.idle.back())});
        queue.idle.pop_back();
      } catch (const std::system_error& error) {
        kernels::CompileResponse response = failure(error.what());
        reply_to_all(queue, task.key, response);
      }
      waiting_bytes_ -= task.request.ByteSizeLong();
      queue.waiting.pop_front();
    }
  }

  std::list<Running>::iterator finish(Queue& queue, std::list<Running>::iterator task) {
    kernels::CompileResponse response = task->process->finish();
    // Asking for files is a step of a build that goes well. After any other failure, LLVM's state is in doubt.
    if (response.response_case() == kernels::CompileResponse::kFailure && response.missing_files().empty()) {
      reply_to_all(queue, task->key, response);
      return queue.running.erase(task);
    }
    // Stored first, since a job may end as soon as it has its answer.
    store(task->key, response.SerializeAsString());
    reply_to_all(queue, task->key, response);
    cache_.make_room(task->key, response.ByteSizeLong());
    if (!task->process->is_worn_out()) {
      queue.idle.push_back(std::move(task->process));
    }
    return queue.running.erase(task);
  }

  void reply_to_all(Queue& queue, const std::string& key, kernels::CompileResponse& response) const {
    for (const std::uint64_t id : queue.ids.at(key)) {
      reply(response, id);
    }
    queue.ids.erase(key);
  }

  /// If the peer has gone, the next receive finds out.
  void reply(kernels::CompileResponse& response, std::uint64_t id) const {
    response.set_id(id);
    support::send_message(socket_, response);
  }

  int socket_;
  CompileFunction compile_;
  CompilerSettings settings_;
  Cache cache_;
  std::string identity_ = compiler_identity(settings_.program);
  std::array<Queue, 2> queues_;
  std::uint64_t waiting_bytes_ = 0;
  std::optional<kernels::CompileRequest> missed_;
};

}  // namespace

void serve_compiler(int socket, CompileFunction compile, const CompilerSettings& settings,
                    std::optional<kernels::CompileRequest> first) {
  Server(socket, compile, settings).run(std::move(first));
}

std::optional<kernels::CompileRequest> serve_from_cache(int socket, const CompilerSettings& settings) {
  return Server(socket, nullptr, settings).run(std::nullopt);
}

}  // namespace tandem::daemon

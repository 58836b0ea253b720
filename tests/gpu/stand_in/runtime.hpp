// The state behind the stand-in's entry points.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "tests/gpu/code_object.hpp"
#include "tests/gpu/stand_in/control.hpp"

namespace tandem::test::hip {

/// Which HIP this library stands in for, as hipRuntimeGetVersion gives it.
extern const int version;

struct Gpu {
  const char* name;
  const char* architecture;
  int wave_size;
  const char* pci_address;
};
inline constexpr std::array<Gpu, 2> gpus{
    {{"AMD Instinct MI50", "gfx906:sramecc+:xnack-", 64, "FFF0:C1:00.0"}, {"", "gfx1010:xnack-", 32, "fff0:03:00.0"}}};

/// Thrown to end a call with a status. A call that breaks a rule also has a complaint.
struct Refusal {
  int status;
  std::string complaint = {};
};

void expect(bool condition, const char* rule);

struct Stream {
  int device;
  /// Each returns false if it cannot end yet.
  std::deque<std::function<bool()>> steps = {};

  /// Runs steps until `reached` says so, and returns false if one is stuck first.
  bool run_until(const std::function<bool()>& reached);
};

/// One recording of an event.
struct Mark {
  Stream* stream;
  std::optional<std::chrono::steady_clock::time_point> passed = {};

  bool reach();
};

struct Event {
  int device;
  bool timed;
  std::shared_ptr<Mark> mark = nullptr;
  bool queried = false;
};

struct Module {
  int device;
  std::string_view image;
  std::string copy;
  CodeObject object;
};

/// One kernel, with its parameters copied.
struct Node {
  Module* function;
  RecordedLaunch launch;
};

/// A line of kernels, or its instantiated copy.
struct Graph {
  int device;
  std::vector<Node> nodes = {};
  bool instantiated = false;
  bool running = false;
};

/// Memory at a device address: the GPU's own, or a view of the host's.
struct Region {
  int device;
  char* data;
  std::size_t bytes;
  std::unique_ptr<char[]> owned;
};

/// Objects that a handle may name.
template <typename Object>
class Handles {
 public:
  Object* add(Object object) {
    auto owned = std::make_unique<Object>(std::move(object));
    Object* handle = owned.get();
    alive.emplace(handle, std::move(owned));
    return handle;
  }

  std::map<const Object*, std::unique_ptr<Object>> alive;
};

class Runtime final : public StandInControl {
 public:
  static Runtime& get();
  static thread_local int current_device;

  /// Runs the body of an entry point, and returns its status.
  int call(const std::string& function, const std::function<void(Runtime&)>& body);

  /// The object, which must be alive and belong to the calling thread's device.
  template <typename Object>
  static Object& use(Handles<Object>& handles, Object* handle) {
    expect(handles.alive.contains(handle), "the handle is null or stale");
    expect(handle->device == current_device, "the handle belongs to a device that is not the current one");
    return *handle;
  }

  std::uint64_t add_region(Region region);
  char* device_bytes(std::uint64_t address, std::size_t bytes);
  void expect_pinned(const void* host, std::size_t bytes) const;
  void enqueue(Stream* stream, std::function<void()> step);
  /// What freeing and unregistering do first.
  void wait_for_all_streams();

  std::vector<std::string> take_complaints() override;
  std::vector<RecordedLaunch> take_launches() override;
  std::size_t calls(const std::string& function) override;
  std::size_t filled_bytes() override;
  std::string read_device_memory(std::uint64_t address, std::size_t bytes) override;
  void fail_once(const std::string& function, int status) override;
  void fault_in_next_kernel(int status) override;
  void pause_kernels(bool paused) override;

  bool initialised = false;
  std::set<int> blocking_devices;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Module> modules;
  Handles<Graph> graphs;
  std::map<std::uint64_t, Region> regions;
  std::map<const char*, std::vector<char>, std::less<>> pinned;
  std::map<const void*, std::size_t> registered;
  std::vector<RecordedLaunch> launches;
  std::size_t filled = 0;
  bool kernels_paused = false;
  int coming_fault = 0;
  int fault = 0;

 private:
  std::mutex mutex_;
  std::uint64_t next_address_ = std::uint64_t{1} << 56;
  std::vector<std::string> complaints_;
  std::map<std::string, std::size_t> calls_;
  std::map<std::string, int> injected_;
};

}  // namespace tandem::test::hip

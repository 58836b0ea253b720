// tandem-c++: clang++, with a device pass beside the host pass of each SYCL source.
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "client/cpp/driver/attributes.hpp"
#include "client/cpp/driver/command_line.hpp"
#include "client/cpp/driver/device_pass.hpp"
#include "client/cpp/driver/image.hpp"
#include "client/cpp/driver/windows.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/pipe.hpp"
#include "support/temporary_folder.hpp"

namespace tandem::driver {
namespace {

namespace fs = std::filesystem;
using support::check_errno;
using support::Descriptor;

/// The host pass reads the image's assembly from this descriptor.
constexpr int image_descriptor = 3;

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

/// Makes each `-include FILE`, also one given through -Xclang, include nothing.
Words without_forced_includes(Words words) {
  bool names_file = false;
  for (std::string& word : words) {
    if (word != "-Xclang" && std::exchange(names_file, word == "-include")) {
      word = "/dev/null";
    }
  }
  return words;
}

/// Another name in the folder each time.
fs::path new_file(const support::TemporaryFolder& folder, std::string_view extension) {
  static int files = 0;
  return folder.path() / fmt::format("{}.{}", ++files, extension);
}

/// Waits for a child, and returns its wait status.
int status_of(pid_t child) {
  int status = 0;
  check_errno(waitpid(child, &status, 0), "cannot wait for the compiler");
  return status;
}

std::string clang_program() { return support::installation_root() / TANDEM_CLANG; }

/// A running clang++.
class Clang {
 public:
  /// The child has `image` as its image_descriptor.
  Clang(const support::TemporaryFolder& scratch, const Words& arguments, int image = -1) {
    // A response file, as the arguments may have come in one for being too many.
    const fs::path file = new_file(scratch, "rsp");
    std::string text;
    for (const std::string& word : arguments) {
      for (const char letter : word) {
        text += {'\\', letter};
      }
      text += '\n';
    }
    support::replace_file(file, text, 0600, false);

    std::string program = clang_program();
    std::string argument = "@" + file.string();
    const std::array<char*, 3> words{program.data(), argument.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (image >= 0) {
      posix_spawn_file_actions_adddup2(&actions, image, image_descriptor);
    }
    errno = posix_spawn(&id_, program.c_str(), &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    check_errno(-errno, "cannot run " + program);
  }

  /// Waits for it.
  [[nodiscard]] bool succeeds() const { return status_of(id_) == 0; }

 private:
  pid_t id_ = 0;
};

class Driver {
 public:
  explicit Driver(CommandLine line) : line_(std::move(line)) {}

  bool run() {
    const auto is_source = [](const Argument& argument) { return argument.role == Role::cpp_source; };
    if (!line_.sycl || line_.goal == Goal::no_code || std::ranges::none_of(line_.arguments, is_source)) {
      return finish();
    }
    if (line_.goal != Goal::program && !line_.output.empty() && std::ranges::count_if(line_.arguments, is_input) > 1) {
      throw std::runtime_error("cannot specify -o when generating multiple output files");
    }

    bool succeeded = true;
    for (Argument& argument : line_.arguments) {
      if (is_source(argument)) {
        const fs::path object = output_for(argument.words.back());
        succeeded &= compile(argument.words.back(), object);
        if (line_.goal == Goal::program) {
          argument = {Role::other_input, {object}};
        }
      }
    }
    std::erase_if(line_.arguments, is_source);
    return succeeded && (std::ranges::none_of(line_.arguments, is_input) || finish());
  }

 private:
  static bool is_input(const Argument& argument) {
    return argument.role == Role::cpp_source || argument.role == Role::other_input;
  }

  [[nodiscard]] bool for_windows() const { return line_.system == System::windows; }

  [[nodiscard]] Words arguments_for(std::initializer_list<Role> roles) const {
    Words words = for_windows() && std::ranges::count(roles, Role::host_pass) > 0 ? flags_for_windows() : Words();
    for (const Argument& argument : line_.arguments) {
      if (std::ranges::count(roles, argument.role) > 0) {
        append(words, argument.words);
        if (is_input(argument) && argument.words.size() > 1) {
          append(words, {"-x", "none"});
        }
      }
    }
    // Each step is given the other steps' flags too.
    append(words, {"-Wno-unused-command-line-argument", "-isystem", root_ / "include"});
    return words;
  }

  static Words host_pass_flags() {
    return {"-Xclang", "-fsycl-is-host", fmt::format("-DTANDEM_IMAGE_ASSEMBLY=\"/dev/fd/{}\"", image_descriptor)};
  }

  fs::path output_for(const fs::path& source) {
    if (line_.goal == Goal::program) {
      return new_file(scratch_, "o");
    }
    return line_.output.empty() ? source.filename().replace_extension(line_.goal == Goal::object ? "o" : "s")
                                : fs::path(line_.output);
  }

  [[nodiscard]] Words device_pass(const Words& job) const {
    Words words = for_windows() ? device_flags_for_windows() : Words();
    append(words, arguments_for({Role::both_passes, Role::device_pass}));
    if (std::ranges::count(words, "-ffp-contract=off") == 0) {
      words.emplace_back("-ffp-contract=on");
    }
    // The server optimises, so this is the code of -O2 before any pass has run. The host pass gives the warnings.
    append(words, {"-fsycl", "-fsycl-device-only", "-O2", "-Xclang", "-disable-llvm-passes", "-fno-math-errno",
                   "-U_FORTIFY_SOURCE", "-U_GLIBCXX_ASSERTIONS", "-w"});
    // For the image's second copy. These go straight to the compiler, as the driver has no such option for devices.
    append(words, {"-Xclang", "-debug-info-kind=line-tables-only", "-gno-column-info", "-fdebug-compilation-dir=."});
    append(words, job);
    return words;
  }

  [[nodiscard]] Words host_pass(const fs::path& source, const fs::path& object) const {
    Words words = arguments_for({Role::both_passes, Role::host_pass});
    append(words, host_pass_flags());
    // Link-time optimisation would put off reading the image until it is gone.
    append(words, {"-fno-lto", "-c", "-x", "c++", source, "-o", object});
    if (line_.goal == Goal::program && line_.writes_dependencies) {
      // As clang++ does, name these after the final output and not the temporary object.
      fs::path target = line_.output.empty() ? source.filename().replace_extension("o") : fs::path(line_.output);
      if (!line_.names_dependency_target) {
        append(words, {"-MQ", target});
      }
      if (!line_.names_dependency_file) {
        append(words, {"-MF", target.replace_extension("d")});
      }
    }
    return words;
  }

  /// Runs the device pass, and returns its errors if it fails.
  std::optional<std::string> try_device_pass(const Words& words) {
    const fs::path log = new_file(scratch_, "log");
    const Descriptor errors(check_errno(open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), log));
    const fs::path clang = clang_program();
    const pid_t child = check_errno(fork(), "cannot start the device pass");
    if (child == 0) {
      dup2(errors.get(), STDERR_FILENO);
      _exit(run_device_pass(clang, words) ? 0 : 1);
    }
    const int status = status_of(child);
    if (status == 0) {
      return std::nullopt;
    }
    return support::read_file(log) + (WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
  }

  /// Writes the IR as text: clang's bitcode cannot be read back if any function throws a class with a destructor, and
  /// it emits virtual functions that no kernel calls.
  void compile_for_devices(const fs::path& source, const fs::path& bitcode) {
    auto errors = try_device_pass(device_pass({"-emit-llvm", "-S", "-x", "c++", source, "-o", bitcode}));
    if (errors && errors->find(rewriting_macro) != std::string::npos) {
      const fs::path expanded = new_file(scratch_, "ii");
      // The macros are kept for pragmas, whose arguments are not expanded yet.
      errors = try_device_pass(
          device_pass({fmt::format("-D{}", rewriting_macro), "-E", "-dD", "-x", "c++", source, "-o", expanded}));
      if (!errors) {
        support::replace_file(expanded, rewrite_attributes(support::read_file(expanded)), 0600, false);
        // clang has no device pass for a source that it is told is preprocessed.
        errors = try_device_pass(
            without_forced_includes(device_pass({"-emit-llvm", "-S", "-x", "c++", expanded, "-o", bitcode})));
      }
    }
    if (errors) {
      throw std::runtime_error("the device pass failed:\n" + *errors);
    }
  }

  /// Returns the assembly of the source's image. Throws why there is none.
  std::string make_image(const fs::path& source) {
    const fs::path bitcode = new_file(scratch_, "bc");
    compile_for_devices(source, bitcode);
    const fs::path assembly = new_file(scratch_, "s");
    support::replace_file(assembly, image_assembly(bitcode, line_.system), 0600, false);
    if (!line_.device_code_file.empty()) {
      fs::copy_file(bitcode, line_.device_code_file, fs::copy_options::overwrite_existing);
    }
    return include_directive(assembly);
  }

  bool compile(fs::path source, const fs::path& object) {
    if (source == "-") {
      source = new_file(scratch_, "cpp");
      support::replace_file(source, support::read_file("/dev/stdin"), 0600, false);
    }
    auto [reader, writer] = support::make_pipe();
    const Clang host(scratch_, host_pass(source, object), reader.get());
    std::string assembly = ".pushsection .data\n__tandem_image:\n.popsection\n";
    std::string device_error;
    try {
      assembly = make_image(source);
    } catch (const std::exception& error) {
      device_error = error.what();
    }
    check_errno(write(writer.get(), assembly.data(), assembly.size()), "cannot pass on the device code");
    writer = {};
    if (!host.succeeds()) {
      return false;
    }

    // A source that never includes SYCL leaves the pipe unread, and need not be fit for a device.
    int unread = 0;
    check_errno(ioctl(reader.get(), FIONREAD, &unread), "cannot inspect a pipe");
    if (device_error.empty() || unread > 0) {
      return true;
    }
    if (fs::is_regular_file(object)) {
      fs::remove(object);
    }
    fmt::print(stderr, "tandem-c++: error: {}: {}\n", source.string(), device_error);
    return false;
  }

  [[nodiscard]] Words library() const {
    const fs::path folder = root_ / "lib";
    return {
        "-L",       folder, "-Wl,--push-state,--as-needed", "-ltandem-sycl", "-Wl,--pop-state", "-Xlinker", "-rpath",
        "-Xlinker", folder};
  }

  /// Runs clang++ on what is left of the command line.
  bool finish() {
    Words words =
        arguments_for({Role::both_passes, Role::host_pass, Role::linker, Role::cpp_source, Role::other_input});
    if (line_.sycl && line_.goal == Goal::no_code) {
      append(words, host_pass_flags());
    }
    if (line_.goal == Goal::program && line_.links_dynamically && std::ranges::any_of(line_.arguments, is_input)) {
      // Also without -fsycl, which build systems often give only to the compiler.
      append(words, for_windows() ? library_for_windows(root_) : library());
    }
    if (!line_.output.empty()) {
      append(words, {"-o", line_.output});
    }
    return Clang(scratch_, words).succeeds();
  }

  CommandLine line_;
  const fs::path root_ = support::installation_root();
  const support::TemporaryFolder scratch_{"tandem-c++"};
};

}  // namespace
}  // namespace tandem::driver

int main(int argc, char** argv) {
  using namespace tandem::driver;
  try {
    return Driver(parse_command_line({argv + 1, argv + argc})).run() ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandem-c++: error: {}\n", error.what());
    return 1;
  }
}

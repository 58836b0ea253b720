#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <span>

#include "client/cpp/cli/commands.hpp"
#include "client/cpp/cli/compile.hpp"
#include "client/cpp/cli/completion.hpp"
#include "client/cpp/cli/detached/command_line.hpp"
#include "client/cpp/cli/doctor/doctor.hpp"
#include "client/cpp/cli/node.hpp"
#include "client/cpp/cli/slurm/commands.hpp"
#include "client/cpp/cli/users.hpp"
#include "client/cpp/core/platform/platform.hpp"
#include "support/error.hpp"

namespace {

namespace cli = tandem::client::cli;
namespace platform = tandem::client::platform;

/// Where the command line's values land.
struct Values {
  bool as_json = false;
  bool once = false;
  bool check = false;
  bool wait = false;
  bool dry_run = false;
  std::vector<std::string> profiles;
  std::uint32_t device = 0;
  std::string name;
  std::string id;
  std::string file;
  std::string out;
  std::string column;
  std::string reason;
  std::string shell;
  cli::ProfileTerms terms;
  cli::Compilation compilation;
  cli::DoctorOptions doctor;
};

/// Else CLI11 would read 010 as octal and wrap -1 around, and so name another job or device.
std::function<std::string(const std::string&)> number_of(const std::string& what) {
  return [what](const std::string& text) {
    const bool decimal = !text.starts_with('0') && text.find_first_not_of("0123456789") == std::string::npos;
    return decimal ? "" : fmt::format("{} is not a {}'s number", text, what);
  };
}

CLI::App* add_listing(CLI::App& parent, const char* name, const char* description, Values& values,
                      const std::function<void(bool as_json)>& list) {
  CLI::App* command = parent.add_subcommand(name, description)->callback([&values, list] { list(values.as_json); });
  command->add_flag("--json", values.as_json, "Print JSON");
  return command;
}

void define_server_commands(CLI::App& app, Values& values) {
  add_listing(app, "devices", "Name the server, why it was chosen, and its devices", values, cli::list_devices);
  add_listing(app, "top", "Watch the devices and the busiest jobs", values, [&](bool as_json) {
    cli::show_top(as_json, values.once);
  })->add_flag("--once", values.once, "Print one second's figures and exit");
  add_listing(app, "usage", "Show what users and groups have used", values, cli::show_usage);
  app.add_subcommand("login", "Make a profile's server the default")
      ->callback([&] { cli::log_in(values.profiles); })
      ->add_option("FILE", values.profiles,
                   "A profile from `tandem user add`. Further ones add nodes for detached jobs")
      ->required();
  app.add_subcommand("logout", "Remove the stored login")->callback(cli::log_out);
}

void add_terms(CLI::App& command, cli::ProfileTerms& terms) {
  command.add_option("--address", terms.address, "How users will reach the daemon")->type_name("HOST:PORT");
  command.add_option("--group", terms.group, "The group whose share they draw on")->type_name("NAME");
  command.add_option("--expires", terms.expires, "The last day, as 2030-06-30, or a time, as 90d")->type_name("WHEN");
}

[[maybe_unused]] void define_user_commands(CLI::App& app, Values& values) {
  CLI::App& user = *app.add_subcommand("user", "Manage remote users (for administrators)")->require_subcommand(1);

  CLI::App& add = *user.add_subcommand("add", "Create a user, or a further credential for one, and write a profile");
  add.callback([&] { cli::add_user(values.name, values.terms, values.out); });
  add.add_option("NAME", values.name, "The user's name")->required();
  add.add_option("--out", values.out, "The profile to write, which must not exist")->type_name("FILE")->required();
  add_terms(add, values.terms);

  CLI::App& roster = *user.add_subcommand("import", "Write a profile for each user in a roster");
  roster.callback([&] { cli::import_users(values.file, values.column, values.terms, values.out, values.dry_run); });
  roster.add_option("FILE", values.file, "CSV with a row of headings")->required();
  roster.add_option("--out", values.out, "Where to write the profiles")->type_name("FOLDER")->required();
  roster.add_option("--column", values.column, "The heading of the users' names")->type_name("HEADING");
  roster.add_flag("--dry-run", values.dry_run, "Only show who would be added");
  add_terms(roster, values.terms);

  add_listing(user, "list", "List the credentials", values, cli::list_users);

  CLI::App& revoke = *user.add_subcommand("revoke", "Stop credentials at once, and end their jobs")->require_option(1);
  revoke.callback([&] { cli::revoke(values.name, values.terms.group, values.id); });
  revoke.add_option("NAME", values.name, "All of this user's");
  revoke.add_option("--group", values.terms.group, "All of this group's")->type_name("NAME");
  revoke.add_option("--id", values.id, "One, as listed by `tandem user list`")->type_name("ID");
}

void define_node_commands(CLI::App& app, Values& values) {
  CLI::App& node = *app.add_subcommand("node", "See and run the node")->require_subcommand(1);
  add_listing(node, "status", "Show whether the node and its devices are in service", values, [&](bool as_json) {
    cli::show_status(as_json, values.check);
  })->add_flag("--check", values.check, "Exit with status 1 unless all are");

  CLI::App& drain = *node.add_subcommand("drain", "Refuse new jobs, and let open ones finish");
  drain.callback([&] { cli::drain(values.reason, values.wait); });
  drain.add_option("--reason", values.reason, "What refused users are told");
  drain.add_flag("--wait", values.wait, "Return once no job is left");
  node.add_subcommand("resume", "Take new jobs again")->callback(cli::resume);
  node.add_subcommand("reload", "Read the config and the certificates again")->callback(cli::reload);

  const auto add_switch = [&](const char* name, const char* description, bool in_service) {
    node.add_subcommand(name, description)
        ->callback([&values, in_service] { cli::set_device_service(values.device, in_service); })
        ->add_option("DEVICE", values.device, "As listed by `tandem node status`")
        ->required()
        ->check(number_of("GPU"));
  };
  add_switch("disable", "Take a GPU out of service", false);
  add_switch("enable", "Test a GPU, and put it in service if it passes", true);
}

void define_compile_command(CLI::App& app, cli::Compilation& compilation) {
  CLI::App* compile =
      app.add_subcommand("compile", "Compile OpenCL C to a SPIR-V module, to ship without its source")->callback([&] {
        cli::compile(compilation);
      });
  compile->add_option("FILE", compilation.source, "OpenCL C")->required();
  compile->add_option("-o,--out", compilation.output, "The file to write")->type_name("FILE")->required();
  compile->add_flag("--binary", compilation.as_binary, "Write a program binary for clCreateProgramWithBinary instead");
  compile->add_option("-I", compilation.include_folders, "Where #include may look")
      ->type_name("FOLDER")
      ->allow_extra_args(false);
  compile->add_option("-D", compilation.macros, "Define a macro")->type_name("NAME[=VALUE]")->allow_extra_args(false);
  compile->add_option("--options", compilation.options, "Other OpenCL build options, as in --options=-cl-std=CL3.0");
}

void define_doctor_command(CLI::App& app, cli::DoctorOptions& options) {
  CLI::App& doctor = *app.add_subcommand("doctor", "Say what this machine's AMD cards or the connection lack");
  doctor.callback([&] { cli::doctor(options); });
  doctor.add_flag("--self-test", options.self_test, "Also check every device's results");
  doctor.add_option("--root", options.root, "Look at the /sys, /dev, /usr and /opt under this folder")
      ->check(CLI::ExistingDirectory);
}

/// For a system without daemons, in place of the commands that need one at hand.
[[maybe_unused]] void define_refusals(CLI::App& app) {
  for (const char* name : {"user", "run", "sweep"}) {
    app.add_subcommand(name)->group("")->prefix_command()->callback(
        [name] { throw std::runtime_error(fmt::format("`tandem {}` works only on Linux, beside the daemon", name)); });
  }
}

/// The commands and options that may follow `words`, of which the last is the one being typed.
std::vector<std::string> completions(const CLI::App& app, const std::vector<std::string>& words) {
  const CLI::App* command = &app;
  for (const std::string& word : std::span(words).first(words.size() - 1)) {
    const auto named = command->get_subcommands([&](const CLI::App* next) { return next->get_name() == word; });
    command = named.empty() ? command : named.front();
  }
  std::vector<std::string> found;
  if (words.back().starts_with('-')) {
    for (const CLI::Option* option : command->get_options()) {
      std::ranges::transform(option->get_lnames(), std::back_inserter(found), [](auto& name) { return "--" + name; });
    }
  } else {
    std::ranges::transform(command->get_subcommands({}), std::back_inserter(found), &CLI::App::get_name);
  }
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(words.back()); });
  return found;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Shows and manages a Tandem server.", "tandem");
  app.footer(platform::hosts_daemons
                 ? "The server is the first of: TANDEM_SERVER (unix:PATH), TANDEM_PROFILE (a profile file), a Slurm "
                   "step's daemon,\nthe stored login, the system daemon, a private daemon."
                 : "The server is named by TANDEM_PROFILE (a profile file), or else by the stored login.");
  app.allow_windows_style_options(false);
  app.set_version_flag("--version", "tandem " TANDEM_VERSION);
  app.require_subcommand(0, 1);

  Values values;
  define_server_commands(app, values);
  cli::define_job_commands(app);
  define_compile_command(app, values.compilation);
  define_doctor_command(app, values.doctor);
  const std::vector<std::string> words = platform::command_line({argv, argv + argc});
  auto own_words = words.size();
  if constexpr (platform::hosts_daemons) {
    define_user_commands(app, values);
    define_node_commands(app, values);
    own_words = cli::define_slurm_commands(app, words);
  } else {
    define_node_commands(app, values);
    define_refusals(app);
  }
  app.add_subcommand("completion", "Print a shell's completion script")
      ->callback([&] { fmt::print("{}", cli::completion_scripts.at(values.shell)); })
      ->add_option("SHELL", values.shell)
      ->required()
      ->check(CLI::IsMember(cli::completion_scripts));

  if (words.size() > 2 && words[1] == cli::completion_request) {
    for (const std::string& word : completions(app, {words.begin() + 2, words.end()})) {
      fmt::print("{}\n", word);
    }
    return 0;
  }
  try {
    // CLI11 takes them backwards, and without the program's name.
    app.parse(std::vector<std::string>(words.rend() - static_cast<std::ptrdiff_t>(own_words), words.rend() - 1));
    if (app.get_subcommands().empty()) {
      fmt::print(stderr, "{}", app.help());
      return 2;
    }
    tandem::support::check_errno(std::fflush(stdout), "cannot write to standard output");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "tandem: {}\n", error.what());
    return 1;
  }
  return 0;
}

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "client/cpp/cli/commands.hpp"
#include "client/cpp/cli/compile.hpp"
#include "support/error.hpp"

int main(int argc, char** argv) {
  namespace cli = tandem::client::cli;

  CLI::App app("Shows and manages a Tandem server.", "tandem");
  app.footer(
      "The server is the first of: TANDEM_SERVER (unix:PATH), TANDEM_PROFILE (a profile file), the stored login,\n"
      "the system daemon, a private daemon.");
  app.set_version_flag("--version", "tandem " TANDEM_VERSION);
  app.require_subcommand(0, 1);

  bool as_json = false;
  const auto add_listing = [&](const char* name, const char* description, void (*list)(bool)) {
    app.add_subcommand(name, description)
        ->callback([&as_json, list] { list(as_json); })
        ->add_flag("--json", as_json, "Print JSON");
  };
  add_listing("devices", "Name the server, why it was chosen, and its devices", cli::list_devices);
  add_listing("jobs", "List the jobs that you may see", cli::list_jobs);

  std::uint64_t job = 0;
  app.add_subcommand("cancel", "End a job and free all it holds")
      ->callback([&] { cli::cancel_job(job); })
      ->add_option("ID", job, "As listed by `tandem jobs`")
      ->required()
      ->check([](const std::string& text) {
        // Else CLI11 would read 010 as octal and wrap -1 around, and so name another job.
        const bool decimal = !text.starts_with('0') && text.find_first_not_of("0123456789") == std::string::npos;
        return decimal ? "" : text + " is not a job's number";
      });

  std::string name;
  std::string address;
  std::string file;
  CLI::App* add = app.add_subcommand("user", "Manage remote users (for administrators)")
                      ->require_subcommand(1)
                      ->add_subcommand("add", "Create a user, or a further credential for one, and write a profile")
                      ->callback([&] { cli::add_user(name, address, file); });
  add->add_option("NAME", name, "The user's name")->required();
  add->add_option("--out", file, "The profile to write, which must not exist")->type_name("FILE")->required();
  add->add_option("--address", address, "How the user will reach the daemon")->type_name("HOST:PORT");

  app.add_subcommand("login", "Make a profile's server the default")
      ->callback([&] { cli::log_in(file); })
      ->add_option("FILE", file, "A profile from `tandem user add`")
      ->required();

  cli::Compilation compilation;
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

  try {
    app.parse(argc, argv);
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

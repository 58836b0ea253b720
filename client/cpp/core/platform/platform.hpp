// All that the client needs of the system, beyond support/platform/. linux/ and windows/ implement it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "support/platform/platform.hpp"

namespace tandem::client {
struct Server;
}

namespace tandem::client::platform {

/// Whether a daemon can run on this system. Without one there is no Unix socket, and so no administrator.
#ifdef _WIN32
inline constexpr bool hosts_daemons = false;
#else
inline constexpr bool hosts_daemons = true;
#endif

// Servers. Where there can be none but remote ones, those that would give or reach another throw Error.

/// In a Slurm step, that step's daemon.
std::optional<Server> server_of_step();
/// For a user who has named no server, and has not logged in.
Server default_server();
/// Returns once something listens on the server's socket. It starts a daemon that runs on demand, and otherwise throws
/// std::system_error.
void reach_socket(const Server& server);
/// Where the user's programs keep their settings. Nothing for a user with no home.
std::optional<std::filesystem::path> settings_folder();

struct PortProbe {
  /// Why the host's name has no address, if it has none.
  std::string lookup_failure = {};
  std::error_code failure = {};
};
/// Whether a TCP connection can be made.
PortProbe probe_port(const std::string& host, const std::string& port, std::chrono::seconds patience);

// The process.

std::string program_name();
/// The words of main's arguments, in UTF-8.
std::vector<std::string> command_line(std::span<char*> given);
/// Throws std::system_error.
void fill_randomly(std::span<char> bytes);

/// How many forks lie between this process and the first one that asked. It makes no system call.
unsigned fork_depth();
void in_forked_children(void (*handler)());
/// At a normal exit, while other threads still run: calls `first` before the static objects that exist now are
/// destroyed, and `last` after all of the program's are. Call it once.
void at_exit(void (*first)(), void (*last)());

// Memory.

/// Addresses with no memory behind them, at `address` exactly. Throws std::system_error.
support::Pages reserve_addresses(void* address, std::size_t bytes);
/// Puts zeros behind reserved pages. False if there is no memory for them.
bool map_zeros(void* address, std::size_t bytes);
/// Gives back their memory. They stay readable.
void discard_pages(void* address, std::size_t bytes);
/// Puts part of a local daemon's heap behind reserved pages.
void map_heap(void* address, std::size_t bytes, int heap, std::size_t offset);
bool is_read_only(void* address);

// Terminals.

/// Each is 0 if the terminal does not say.
struct TerminalSize {
  std::size_t columns = 0;
  std::size_t rows = 0;
};
/// Nothing unless the stream goes to a terminal, which then takes escape sequences.
std::optional<TerminalSize> terminal_of(std::FILE* stream);
/// Whether standard error's terminal can erase a line, and this process is in its foreground.
bool may_redraw();

}  // namespace tandem::client::platform

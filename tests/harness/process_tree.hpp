// Processes as /proc shows them.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::test {

std::filesystem::path process_folder(pid_t process);
/// False for a zombie too.
bool is_alive(pid_t process);
std::vector<pid_t> descendants(pid_t process);
/// Such as "tandem-executor".
std::string program_of(pid_t process);

}  // namespace tandem::test

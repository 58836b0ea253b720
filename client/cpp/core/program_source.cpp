#include "client/cpp/core/program_source.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

#include "client/cpp/core/refuse.hpp"
#include "support/files.hpp"
#include "wire/limits.hpp"
#include "wire/spirv.hpp"

namespace tandem::client {
namespace {

namespace fs = std::filesystem;

bool is_space(char letter) { return std::string_view(" \t\n\v\f\r").find(letter) != std::string_view::npos; }

/// Takes one word from the start of `line`.
std::string take_word(std::string_view& line) {
  std::string word;
  char open_quote = 0;
  for (; !line.empty() && (open_quote != 0 || !is_space(line.front())); line.remove_prefix(1)) {
    const char letter = line.front();
    if (line.starts_with("\\\"") || line.starts_with("\\ ")) {
      line.remove_prefix(1);
      word += line.front();
    } else if (open_quote != 0 && letter == open_quote) {
      open_quote = 0;
    } else if (open_quote == 0 && (letter == '"' || (letter == '\'' && word.empty()))) {
      open_quote = letter;
    } else {
      word += letter;
    }
  }
  return word;
}

/// Resolved, and only those that exist.
std::vector<fs::path> served_folders(const v1::ProgramSource& source) {
  std::vector<fs::path> folders;
  const auto add = [&](const std::string& folder) {
    std::error_code missing;
    if (fs::path resolved = fs::canonical(folder, missing); !missing) {
      folders.push_back(std::move(resolved));
    }
  };
  add(".");
  for (auto option = source.options().begin(); option != source.options().end(); ++option) {
    if (*option == "-I" && std::next(option) != source.options().end()) {
      add(*++option);
    } else if (option->starts_with("-I")) {
      add(option->substr(2));
    }
  }
  return folders;
}

bool is_under(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

std::string read_included_file(const fs::path& file) {
  try {
    if (fs::file_size(file) > wire::max_message_bytes) {
      refuse(v1::ERROR_CODE_BUILD, "the included file {} exceeds the limit of {} bytes", file.string(),
             wire::max_message_bytes);
    }
    return support::read_file(file);
  } catch (const std::system_error& error) {
    throw Error(v1::ERROR_CODE_BUILD, error.what());
  }
}

}  // namespace

void add_options(v1::ProgramSource& source, std::string_view line) {
  while (!line.empty()) {
    if (is_space(line.front())) {
      line.remove_prefix(1);
    } else {
      source.add_options(take_word(line));
    }
  }
}

bool add_included_files(v1::ProgramSource& source, const v1::ProgramBuilt& built) {
  if (built.missing_files().empty()) {
    return false;
  }
  const std::vector<fs::path> folders = served_folders(source);
  std::set<std::string> sent;
  for (const v1::SourceFile& file : source.includes()) {
    sent.insert(file.name());
  }
  const int files_before = source.includes_size();
  for (const std::string& name : built.missing_files()) {
    std::error_code missing;
    const fs::path file = fs::canonical(name, missing);
    if (!missing && std::ranges::any_of(folders, [&](const fs::path& folder) { return is_under(file, folder); }) &&
        fs::is_regular_file(file, missing) && sent.insert(name).second) {
      v1::SourceFile& included = *source.add_includes();
      included.set_name(name);
      included.set_content(read_included_file(file));
    }
  }
  return source.includes_size() > files_before;
}

std::map<std::uint32_t, std::size_t> specialisation_constants(std::string_view spirv) {
  std::map<std::uint32_t, std::size_t> sizes;
  try {
    for (const wire::SpirvConstant& constant : wire::SpirvModule(spirv).specialisation_constants()) {
      sizes[constant.id] = constant.bytes;
    }
  } catch (const std::runtime_error& error) {
    throw Error(v1::ERROR_CODE_INVALID_ARGUMENT, error.what());
  }
  return sizes;
}

}  // namespace tandem::client

// A modifiable graph as a Graphviz file.
#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "client/cpp/core/kernel.hpp"
#include "client/cpp/sycl/graph/modifiable.hpp"

namespace sycl {
namespace detail {
namespace {

/// In the order of node_type.
constexpr std::array type_names{"empty",        "subgraph",   "kernel",    "memcpy",  "memset",
                                "memfill",      "prefetch",   "memadvise", "barrier", "host_task",
                                "async_malloc", "async_free", "while",     "if"};

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char character : text) {
    if (character == '\n') {
      result += "\\n";
    } else if (character == '&') {
      result += "&amp;";
    } else if (character == '"' || character == '\\') {
      result += {'\\', character};
    } else {
      result += character;
    }
  }
  return result + '"';
}

std::string copy_details(std::uintptr_t source, std::uintptr_t destination, size_t bytes) {
  return fmt::format("\n{} bytes from {:#x} to {:#x}", bytes, source, destination);
}

std::string details(const v1::GraphNode& node) {
  if (node.has_kernel()) {
    // SYCL has the fastest dimension last.
    const v1::Launch& launch = node.kernel().launch();
    std::string text =
        fmt::format("\nrange {}", fmt::join(launch.global_size().rbegin(), launch.global_size().rend(), " x "));
    if (!launch.group_size().empty()) {
      text +=
          fmt::format(" in groups of {}", fmt::join(launch.group_size().rbegin(), launch.group_size().rend(), " x "));
    }
    text += "\narguments";
    for (size_t offset = 0; offset < launch.arguments().size(); offset += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      std::memcpy(&word, &launch.arguments()[offset], std::min(sizeof word, launch.arguments().size() - offset));
      text += fmt::format("{}{:#x}", offset % (4 * sizeof word) == 0 ? '\n' : ' ', word);
    }
    return text;
  }
  if (const v1::Copy& copy = node.copy(); node.has_copy()) {
    return copy_details(copy.source().address(), copy.destination().address(),
                        copy.row_bytes() * copy.rows() * copy.slices());
  }
  if (node.has_fill()) {
    return fmt::format("\n{} bytes at {:#x}", node.fill().range().bytes(), node.fill().range().address());
  }
  if (node.has_loop() || node.has_branch()) {
    return fmt::format("\ncondition at {:#x}",
                       (node.has_loop() ? node.loop().condition() : node.branch().condition()).address());
  }
  return {};
}

std::string details(const Step& step) {
  if (const v1::GraphNode* node = step.on_server()) {
    return details(*node);
  }
  const auto* copy = std::get_if<CommandGroup::CopyBox>(&std::get<ClientAction>(step.work).action);
  return copy == nullptr
             ? ""
             : copy_details(reinterpret_cast<std::uintptr_t>(copy->source.first),
                            reinterpret_cast<std::uintptr_t>(copy->destination.first), bytes_in(copy->source));
}

std::string as_dot(const GraphState& graph, bool verbose) {
  const std::lock_guard lock(graph_mutex());
  std::string text = "digraph recorded {\n  node [shape=box];\n";
  for (const auto& node : graph.nodes()) {
    const RecordedCommand& command = node->command();
    std::string label = fmt::format("{}: {}", node->index, type_names.at(static_cast<size_t>(command.type())));
    if (command.kernel() != nullptr) {
      label += '\n' + command.kernel()->display_name();
    }
    if (verbose) {
      label += details(command.steps().front());
    }
    text += fmt::format("  n{} [label={}];\n", node->index, in_quotes(label));
    for (const size_t predecessor : node->predecessors) {
      text += fmt::format("  n{} -> n{};\n", predecessor, node->index);
    }
  }
  return text + "}\n";
}

}  // namespace
}  // namespace detail

void ext::oneapi::experimental::command_graph<>::print_graph(const std::string& path, bool verbose) const {
  if (!path.ends_with(".dot")) {
    throw exception(errc::invalid, "print_graph writes only Graphviz files, and " + path + " does not end in .dot");
  }
  const std::string text = detail::translate_errors([&] { return detail::as_dot(*state(), verbose); });
  if (std::ofstream file(path); !(file << text << std::flush)) {
    throw exception(errc::invalid, fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
  }
}

}  // namespace sycl

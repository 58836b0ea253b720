#include "client/cpp/core/trace/picture.hpp"

#include <fmt/format.h>

#include <set>

#include "client/cpp/core/text.hpp"
#include "client/cpp/core/trace/wording.hpp"

namespace tandem::client {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t wrap_column = 44;
constexpr std::size_t longest_text = 300;

/// One or more lines of an HTML-like label that show the text as it is.
std::string escaped(const std::string& text) {
  std::string result;
  std::size_t column = 0;
  for (const char byte : as_utf8(text.size() > longest_text ? text.substr(0, longest_text) + "…" : text)) {
    if (static_cast<unsigned char>(byte) <= ' ') {
      column = column < wrap_column ? column : 0;
      result += column == 0 && !result.empty() ? "<BR/>" : " ";
    } else if (byte == '\\') {
      result += "\\\\";
    } else if (std::string_view("&<>\"]").find(byte) != std::string_view::npos) {
      result += fmt::format("&#{};", int{byte});
    } else {
      result += byte;
    }
    ++column;
  }
  return result;
}

std::string label(const std::string& title, const Lines& lines) {
  std::string text = title.empty() ? "" : fmt::format("<B>{}</B>", escaped(title));
  for (const std::string& line : lines) {
    if (!line.empty()) {
      text += (text.empty() ? "" : "<BR/>") + escaped(line);
    }
  }
  return fmt::format("label=<{}>", text);
}

/// A count is shown only where the text holds for just some of `all`.
void list(Lines& lines, const Diagram::Tally& tally, std::uint64_t all = 0) {
  for (const auto& [text, count] : tally.counts) {
    lines.push_back(count < all && !text.empty() ? fmt::format("{} ({} of {})", text, count, all) : text);
  }
  if (tally.overflowed) {
    lines.emplace_back("…");
  }
}

void list_times(Lines& lines, const Diagram::Box& box) {
  for (const auto& [device, time] : box.run_times) {
    if (runs_on_device(box.kind)) {
      lines.push_back(fmt::format("{} on device {}", nanoseconds_in_words(time), device));
    } else if (takes_time(box.kind) && time != 0) {
      lines.push_back(nanoseconds_in_words(time));
    }
  }
  if (box.link_time != 0) {
    lines.push_back(nanoseconds_in_words(box.link_time) + " on links");
  }
}

std::string draw_box(std::size_t index, const Diagram::Box& box) {
  Lines lines{box.commands == 1 ? box.first_place : fmt::format("{} times, from {}", box.commands, box.first_place)};
  list(lines, box.sizes, box.commands);
  if (box.chain == 0) {
    list_times(lines, box);
  }
  list(lines, box.remarks, box.commands);
  const char* colour = box.kind == v1::WORK_KIND_KERNEL ? "#dbe9ff" : runs_on_device(box.kind) ? "#ffffff" : "#eeeeee";
  if (box.unfinished != 0) {
    lines.push_back(box.commands == 1 ? "unfinished" : fmt::format("{} unfinished", box.unfinished));
    colour = "#ffe9b3";
  }
  if (box.failures != 0) {
    lines.push_back(
        fmt::format("{}failed: {}", box.commands == 1 ? "" : fmt::format("{} ", box.failures), box.first_failure));
    colour = "#ffc9c9";
  }
  return fmt::format("  n{} [{}, fillcolor=\"{}\"]\n", index, label(box.name, lines), colour);
}

std::string cluster(const std::string& name, const std::string& label, const char* colour, const std::string& members) {
  return fmt::format(
      "  subgraph cluster_{} {{\n  graph [{}, style=\"rounded,filled\", color=\"#7a9a7a\", fillcolor=\"{}\"]\n{}  }}\n",
      name, label, colour, members);
}

std::string draw_boxes(const Diagram& diagram) {
  struct Chain {
    /// By fusion.
    std::map<Diagram::Group, std::string> members;
    Diagram::Box total{.kind = v1::WORK_KIND_KERNEL};
  };
  std::map<Diagram::Group, Chain> chains;
  for (std::size_t index = 0; index < diagram.boxes.size(); ++index) {
    const Diagram::Box& box = diagram.boxes[index];
    Chain& chain = chains[box.chain];
    chain.members[box.fusion] += draw_box(index, box);
    chain.total.link_time += box.link_time;
    for (const auto& [device, time] : box.run_times) {
      chain.total.run_times[device] += time;
    }
  }

  std::string text;
  for (const auto& [group, chain] : chains) {
    std::string members;
    for (const auto& [fusion, boxes] : chain.members) {
      members += fusion == 0 ? boxes
                             : cluster(fmt::format("fusion_{}_{}", group, fusion), label("fused into one kernel", {}),
                                       "#cfe8c8", boxes);
    }
    Lines times;
    list_times(times, chain.total);
    text += group == 0 ? members : cluster(fmt::format("chain_{}", group), label("chain", times), "#eef8ea", members);
  }
  return text;
}

bool carries_data(const Diagram::Arrow& arrow) { return !arrow.kept.counts.empty() || !arrow.temporary.counts.empty(); }

bool data_flows(const Diagram& diagram, std::size_t from, std::size_t to) {
  std::set<std::size_t> reached{from};
  for (std::vector<std::size_t> open{from}; !open.empty();) {
    const std::size_t box = open.back();
    open.pop_back();
    for (auto arrow = diagram.arrows.lower_bound({box, 0}); arrow != diagram.arrows.lower_bound({box + 1, 0});
         ++arrow) {
      if (carries_data(arrow->second) && reached.insert(arrow->first.second).second) {
        open.push_back(arrow->first.second);
      }
    }
  }
  return reached.contains(to);
}

std::string draw_arrows(const Diagram& diagram) {
  std::string text;
  for (const auto& [ends, arrow] : diagram.arrows) {
    const auto add = [&](const std::string& attributes) {
      text += fmt::format("  n{} -> n{} [{}]\n", ends.first, ends.second, attributes);
    };
    if (Lines lines; list(lines, arrow.kept), !lines.empty()) {
      add(label("", lines));
    }
    if (Lines lines; list(lines, arrow.temporary), !lines.empty()) {
      add(label("temporary", lines) + R"(, style=dashed, color="#2e7d32", fontcolor="#2e7d32")");
    }
    if (!data_flows(diagram, ends.first, ends.second)) {
      add(R"(style=dotted, color="#888888")");
    }
  }
  return text;
}

std::string caption(const Diagram& diagram, const std::string& ending) {
  Lines lines;
  if (diagram.folding != Folding::none) {
    lines.emplace_back(diagram.folding == Folding::same_kernel ? "A box holds all with the same kernel."
                                                               : "A box holds all with the same work and memory.");
  }
  for (int device = 0; device < diagram.start.devices_size(); ++device) {
    lines.push_back(name_of_device(diagram.start, device));
  }
  if (!ending.empty()) {
    lines.push_back("The job ended: " + ending);
  }
  return label(fmt::format("{} command{}", diagram.commands, diagram.commands == 1 ? "" : "s"), lines);
}

}  // namespace

std::string draw(const Diagram& diagram, const std::string& ending) {
  return fmt::format(
      "digraph plan {{\n"
      "  graph [{}, labelloc=t, labeljust=l, fontname=Helvetica, fontsize=11, ranksep=0.3]\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10]\n"
      "  edge [fontname=Helvetica, fontsize=9]\n"
      "{}{}}}\n",
      caption(diagram, ending), draw_boxes(diagram), draw_arrows(diagram));
}

}  // namespace tandem::client

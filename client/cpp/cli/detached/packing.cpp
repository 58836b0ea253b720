#include "client/cpp/cli/detached/packing.hpp"

#include "client/cpp/cli/detached/results.hpp"
#include "client/cpp/cli/detached/steps.hpp"
#include "client/cpp/cli/program_file.hpp"
#include "client/cpp/core/address_space.hpp"
#include "client/cpp/core/job_terms.hpp"
#include "client/cpp/core/program_source.hpp"
#include "support/files.hpp"

namespace tandem::client::cli {
namespace {

using support::TableReader;

constexpr std::size_t max_arrays = 4096;
constexpr std::size_t builds_per_job = 32;

/// TOML's tables have no order, but `like` may name only an earlier array.
std::vector<std::pair<std::string, const toml::table*>> in_file_order(const toml::node& arrays) {
  if (!arrays.is_table() || arrays.as_table()->size() > max_arrays) {
    reject(arrays, "arrays are at most {} tables, as [array.NAME]", max_arrays);
  }
  std::vector<std::pair<std::string, const toml::table*>> tables;
  for (const auto& [name, table] : *arrays.as_table()) {
    if (!table.is_table()) {
      reject(table, "an array is a table, as [array.NAME]");
    }
    tables.emplace_back(name.str(), table.as_table());
  }
  std::ranges::sort(tables, {}, [](const auto& each) {
    return std::pair(each.second->source().begin.line, each.second->source().begin.column);
  });
  return tables;
}

}  // namespace

/// One pass over one member.
class Packing::Member {
 public:
  Member(Packing& packing, const JobFile& file, const Values& values, const std::string& label, bool reads_inputs)
      : packing_(packing),
        file_(file),
        scope_(values),
        reads_inputs_(reads_inputs),
        packer_(label, AddressSpace::usual_base, AddressSpace::size()) {
    addresses_.give(AddressSpace::usual_base + AddressSpace::gap_bytes, AddressSpace::size() - AddressSpace::gap_bytes);
  }

  Parcel pack() {
    const toml::node* arrays = nullptr;
    const toml::node* steps = nullptr;
    std::uint32_t device = 0;
    TableReader::read_all(file_.root(), "at the top", [&](TableReader& top) {
      std::string name;
      top.text("name", name);
      top.text("priority", name, "low, normal or high", [&](const std::string& word) {
        packer_.set_priority(priority_named(word).value_or(v1::PRIORITY_NORMAL));
        return priority_named(word).has_value();
      });
      top.number("device", device, 0, 63);
      program_file_ = top.find("program");
      source_ = top.find("source");
      options_ = top.find("options");
      top.find("parameters");
      top.find("sweep");
      arrays = top.find("array");
      steps = top.find("step");
    });
    if (arrays == nullptr && steps == nullptr) {
      reject(file_.root(), "the file has no [array.NAME] and no [[step]]");
    }
    if (arrays != nullptr) {
      for (const auto& [name, table] : in_file_order(*arrays)) {
        TableReader::read_all(*table, "of an array", [&](TableReader& reader) { add_array(name, reader); });
      }
    }
    if (device != 0) {
      at(file_.root().at("device"), [&] { packer_.keep_to(0); });
    }
    add_stages(steps != nullptr
                   ? read_steps(*steps, scope_, device, [this](const toml::node& name) { return find_kernel(name); })
                   : std::vector<Stage>());
    return at(file_.root(), [&] { return packer_.finish(); });
  }

 private:
  void add_stages(std::vector<Stage> stages) {
    if (!fills_.nodes().empty()) {
      packer_.add_graph(std::move(fills_), 1);
    }
    for (Stage& stage : stages) {
      if (!stage.graph.nodes().empty() && stage.replays > 0) {
        stage.graph.mutable_temporaries()->Add(temporaries_.begin(), temporaries_.end());
        packer_.add_graph(std::move(stage.graph), stage.replays);
      }
    }
  }

  // ---------------------------------------------------------------------------------------------------------- Arrays

  void add_array(const std::string& name, TableReader& reader) {
    const toml::node* input = reader.find("input");
    const toml::node* output = reader.find("output");
    const toml::node* fill = reader.find("fill");
    bool is_temporary = false;
    reader.flag("temporary", is_temporary);
    if ((fill != nullptr && input != nullptr) ||
        (is_temporary && (fill != nullptr || input != nullptr || output != nullptr))) {
      reject(reader.table(), "an array has `input` or `fill` but not both, and a temporary has neither, nor `output`");
    }
    JobArray array;
    const WantedArray wanted = read_wanted(reader, array.is_known);
    std::function<void()> add_input;
    if (input != nullptr) {
      add_input = input->is_table() ? from_result(*input->as_table(), wanted, array) : from_file(*input, wanted, array);
    } else if (wanted.element && wanted.shape) {
      array.type = {*wanted.element, *wanted.shape};
    } else {
      reject(reader.table(), "the array {} needs `input`, `like`, or `type` and `shape`", name);
    }

    const std::uint64_t bytes = at(reader.table(), [&] { return array.type.bytes(); });
    array.address = place(bytes, reader.table());
    scope_.add(name, array, reader.table());
    if (input != nullptr) {
      at(*input, add_input);
    } else if (is_temporary) {
      temporaries_.push_back(array.address);
    } else if (bytes > 0) {
      const std::string pattern = fill != nullptr ? scope_.number(*fill, array.type.element) : std::string(1, '\0');
      v1::GraphNode& node = *fills_.add_nodes() = fill_node(array.address, bytes, pattern);
      node.set_id(fills_.nodes_size());
    }
    if (output != nullptr) {
      add_output(*output, array);
    }
  }

  WantedArray read_wanted(TableReader& reader, bool& is_known) const {
    WantedArray wanted;
    if (const toml::node* like = reader.find("like")) {
      const JobArray& model = scope_.array(*like);
      is_known = model.is_known;
      wanted = {model.type.element, model.type.shape};
    }
    if (const toml::node* type = reader.find("type")) {
      wanted.element = element_named(scope_.text(*type), *type);
    }
    if (const toml::node* shape = reader.find("shape")) {
      wanted.shape = scope_.counts(*shape, "a size");
    }
    return wanted;
  }

  // These two set the array's type, and return what adds its input once it has an address.
  std::function<void()> from_file(const toml::node& input, WantedArray wanted, JobArray& array) {
    const std::filesystem::path path = file_.locate(scope_.text(input));
    wanted = array.is_known ? wanted : WantedArray{wanted.element, {}};
    array.type = at(input, [&] { return InputFiles::type_of(path, wanted); });
    return [this, path, wanted, &array] {
      if (reads_inputs_) {
        packer_.add_input(array.address, packing_.inputs_.payload(path, wanted));
      }
    };
  }

  std::function<void()> from_result(const toml::table& input, const WantedArray& wanted, JobArray& array) {
    std::string job;
    std::string result;
    TableReader::read_all(input, "of another job's result", [&](TableReader& reader) {
      const toml::node* number = reader.find("job");
      const toml::node* name = reader.find("result");
      if (number == nullptr || name == nullptr) {
        reject(input, "another job's result is written as {{ job = 12, result = \"grid.npy\" }}");
      }
      job = number->is_string() ? scope_.text(*number) : spell(scope_.value(*number));
      result = scope_.text(*name);
    });
    if (packing_.depots_ == nullptr) {
      array = {{wanted.element.value_or(ElementType{ElementType::real, 8}), wanted.shape.value_or(Shape{1})}, 0, false};
      return [] {};
    }
    const JobName name = at(input, [&] { return packing_.depots_->parse(job); });
    array.type = at(input, [&] { return type_of(result_of(packing_.producer(name), result).output()); });
    if (array.type != ArrayType{wanted.element.value_or(array.type.element), wanted.shape.value_or(array.type.shape)}) {
      reject(input, "that result is an array of {}, and stays so", array.type.describe());
    }
    return [this, name, result, &array] { packer_.add_input(array.address, name, result); };
  }

  std::uint64_t place(std::uint64_t bytes, const toml::node& where) {
    const auto address = bytes > AddressSpace::size()
                             ? std::nullopt
                             : addresses_.take(AddressSpace::span_of(bytes), AddressSpace::alignment_of(bytes));
    if (!address) {
      reject(where, "a job's arrays have at most {} TiB together", AddressSpace::size() >> 40);
    }
    packer_.allocate(*address, std::max<std::uint64_t>(bytes, 1), v1::MEMORY_KIND_BUFFER);
    return *address;
  }

  void add_output(const toml::node& name, const JobArray& array) {
    v1::JobOutput output;
    output.set_name(scope_.text(name));
    output.mutable_range()->set_address(array.address);
    output.mutable_range()->set_bytes(array.type.bytes());
    output.set_type(array.type.element.code());
    output.mutable_shape()->Add(array.type.shape.begin(), array.type.shape.end());
    at(name, [&] { packer_.add_output(std::move(output)); });
  }

  // --------------------------------------------------------------------------------------------------------- Kernels

  const BuiltProgram& build(const toml::node& first_kernel) {
    if ((program_file_ == nullptr) == (source_ == nullptr) || (source_ != nullptr && !source_->is_string())) {
      reject(source_ != nullptr ? *source_ : first_kernel,
             "kernels need either `program`, a file's name, or `source`, OpenCL C in quotes, at the top of the file");
    }
    const std::filesystem::path path = source_ != nullptr ? file_.path() : file_.locate(scope_.text(*program_file_));
    const std::string options = options_ != nullptr ? scope_.text(*options_) : "";
    const auto read = [&] {
      v1::ProgramSource source;
      if (source_ != nullptr) {
        // The line on which a string opens is part of it only if the text starts there.
        const std::string& text = source_->as_string()->get();
        source = opencl_source(text, path,
                               source_->source().end.line -
                                   std::min<std::size_t>(std::ranges::count(text, '\n'),
                                                         source_->source().end.line - source_->source().begin.line));
      } else if (path.extension() == ".spv") {
        source.set_format(v1::PROGRAM_FORMAT_SPIRV);
        source.set_content(support::read_file(path));
      } else {
        source = opencl_source(support::read_file(path), path);
      }
      add_options(source, options);
      return source;
    };
    return *at(source_ != nullptr ? *source_ : *program_file_,
               [&] { return &packing_.build(path.string() + '\0' + options, read); });
  }

  KnownKernel find_kernel(const toml::node& node) {
    if (program_ == nullptr) {
      program_ = &build(node);
      program_number_ = packer_.add_program(*program_->source);
    }
    const std::string name = scope_.text(node);
    if (const auto known = kernels_.find(name); known != kernels_.end()) {
      return known->second;
    }
    const v1::KernelSignature* signature = program_->built ? find_signature(*program_->built, name) : nullptr;
    if (program_->built && signature == nullptr) {
      std::vector<std::string> names;
      std::ranges::transform(program_->built->kernels(), std::back_inserter(names), &v1::KernelSignature::name);
      reject(node, "the program has no kernel {:?}; its kernels are {}", name, fmt::join(names, ", "));
    }
    return kernels_[name] = {packer_.add_kernel(program_number_, name), signature};
  }

  Packing& packing_;
  const JobFile& file_;
  Scope scope_;
  const bool reads_inputs_;
  Packer packer_;

  FreeRanges addresses_;
  v1::Graph fills_;
  std::vector<std::uint64_t> temporaries_;

  const toml::node* program_file_ = nullptr;
  const toml::node* source_ = nullptr;
  const toml::node* options_ = nullptr;
  const BuiltProgram* program_ = nullptr;
  std::uint64_t program_number_ = 0;
  std::map<std::string, KnownKernel> kernels_;
};

void Packing::check(const JobFile& file, const Values& values) { Member(*this, file, values, "", false).pack(); }

Parcel Packing::pack(const JobFile& file, const Values& values, const std::string& label) {
  return Member(*this, file, values, label, true).pack();
}

const Packing::BuiltProgram& Packing::build(const std::string& identity,
                                            const std::function<v1::ProgramSource()>& read) {
  if (const auto known = programs_.find(identity); known != programs_.end()) {
    return known->second;
  }
  if (depots_ == nullptr) {
    return programs_[identity] = {std::make_shared<v1::ProgramSource>(read()), {}};
  }
  v1::ProgramSource source = read();
  // Such a job has only a short life.
  if (!builder_ || programs_.size() % builds_per_job == 0) {
    builder_.reset();
    builder_ = std::make_unique<Job>((*depots_)[depots_->least_loaded()].server(), "tandem submit", Purpose::build);
  }
  const std::shared_ptr<Program> program = builder_->build_with_files(std::move(source));
  if (!program->built().succeeded()) {
    throw std::runtime_error("the program does not build:\n" + program->built().log());
  }
  fmt::print(stderr, "{}", program->built().log());
  BuiltProgram& entry = programs_[identity] = {program->source(), program->built()};
  entry.built->clear_binary();
  return entry;
}

const v1::DetachedJob& Packing::producer(JobName name) {
  v1::DetachedJob& job = producers_[{name.node, name.id}];
  if (job.job() == 0) {
    job = (*depots_)[name.node].get({&name.id, 1}).front();
  }
  return job;
}

}  // namespace tandem::client::cli

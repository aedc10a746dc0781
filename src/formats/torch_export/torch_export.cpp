#include "formats/torch_export/torch_export.hpp"

#include <algorithm>

#include "formats/aten/program.hpp"
#include "formats/containers/file.hpp"
#include "formats/containers/python_json.hpp"
#include "formats/torch/stored_values.hpp"
#include "formats/torch/torch_file.hpp"
#include "formats/torch_export/graph.hpp"
#include "formats/weights/layer_names.hpp"
#include "lower/head.hpp"

namespace kinkbound::io::exported {
namespace {

using aten::Shapes;
using aten::Value;

constexpr Index kNewestSchema = 8;
constexpr Index kStrided = 7;
constexpr Index kFloat64Code = 8;
constexpr size_t kMostInputs = 256;

/// A parameter, buffer or constant, by its name in the module.
using Weights = std::function<std::optional<Value>(const std::string&)>;

Json json_at(ZipArchive& zip, const std::string& name) {
  return parse_python_json(zip.read(name), "the exported program");
}

/// The description of the outputs is JSON inside JSON.
Json inner_json(const std::string& text) {
  return parse_python_json("{\"inner\": " + text + "}", "the description of the outputs")
      .at("inner");
}

std::pair<Element, aten::Type> element_of(const Json& meta, const std::string& name) {
  using enum Element;
  static const std::map<Index, Element> elements{
      {4, i32},   {5, i64},      {6, f16},      {7, f32},           {8, f64},          {12, u8},
      {13, bf16}, {29, f8_e4m3}, {30, f8_e5m2}, {31, f8_e4m3_fnuz}, {32, f8_e5m2_fnuz}};
  const auto found = elements.find(meta.at("dtype"));
  require(found != elements.end() && meta.at("layout") == kStrided,
          "tensor {} is sparse, quantised or complex: convert it before exporting",
          in_quotes(name));
  const aten::Type whole = found->second == u8 ? aten::Type::boolean : aten::Type::integer;
  return {found->second, is_float(found->second) ? aten::Type::real : whole};
}

/// A length that is left open counts as that of the example.
Shape lengths_of(const Json& list) {
  require(list.size() <= kMaxRank, "a tensor is over the limit of {} axes", kMaxRank);
  Shape lengths;
  for (const Json& size : list) {
    lengths.push_back(
        (size.contains("as_int") ? size : size.at("as_expr").at("hint")).at("as_int"));
  }
  return lengths;
}

/// From PyTorch 2.9 on each storage is a member, and a JSON file describes the tensors in them.
Weights listed_weights(ZipArchive& zip, const std::string& folder, const std::string& config,
                       bool big_endian, StoredValues& values) {
  return [=, &zip, &values, all = json_at(zip, folder + config).at("config").get<Json::object_t>()](
             const std::string& name) -> std::optional<Value> {
    const auto found = all.find(name);
    if (found == all.end()) {
      return std::nullopt;
    }
    require(found->second.at("use_pickle") == false,
            "{} is pickled, as a subclass of tensors is: export plain tensors", in_quotes(name));
    const Json& meta = found->second.at("tensor_meta");
    const auto [element, type] = element_of(meta, name);
    const StridedView view{lengths_of(meta.at("sizes")), lengths_of(meta.at("strides")),
                           meta.at("storage_offset").at("as_int")};
    const std::string_view bytes =
        zip.read(folder + found->second.at("path_name").get<std::string>());
    return values.decoded({view.shape,
                           [&, element = element](double* out) {
                             decode_view(view, element, bytes, big_endian, name, out);
                           }},
                          type);
  };
}

/// Before, they were a dictionary that torch.save wrote.
Weights pickled_weights(const Pickle& pickle, Storages storages, StoredValues& values) {
  storages.integers = true;
  return [&pickle, storages, &values](const std::string& name) -> std::optional<Value> {
    const Pickled* found = pickle.find(&pickle.root(), name);
    if (found == nullptr || !is_torch_tensor(*found)) {
      return std::nullopt;
    }
    return values.tensor(*found, name, storages);
  };
}

class Export {
 public:
  Export(const Json& program, std::vector<Weights> weights)
      : module_(program.at("graph_module")), weights_(std::move(weights)) {
    const Index version = program.at("schema_version").at("major");
    require(version <= kNewestSchema, "the archive's schema {} is newer than {}, and is not read",
            version, kNewestSchema);
    for (const Json& spec : module_.at("signature").at("input_specs")) {
      add_input(spec);
    }
    require(!inputs_.empty() && inputs_.size() <= kMostInputs,
            "the exported program takes {} tensors, and from 1 to {} are read", inputs_.size(),
            kMostInputs);
  }

  GraphModel read(const ReadOptions& options) {
    aten::Program program(
        [this](aten::Machine& machine, const std::vector<Value>& inputs) {
          return forward(machine, inputs);
        },
        {.works_out_constants = true}, options);
    const bool is_whole = take_shape(options.input_shape);
    const bool has_one_row = !has_open_rows() && !shapes_[0].empty() && shapes_[0][0] == 1;
    std::optional<aten::Reading> reading = is_whole || has_one_row
                                               ? program.reader()(shapes_)
                                               : aten::read_example(program.reader(), shapes_);
    const Shapes taken = reading ? reading->shapes : shapes_;
    GraphModel model = program.model_of(std::move(reading), false);
    if (model.state.size == 0) {
      split_head(model);
    }
    note_inputs(taken, is_whole, !options.input_shape.empty(), model);
    return model;
  }

 private:
  [[nodiscard]] const Json& meta_of(const std::string& name) const {
    return module_.at("graph").at("tensor_values").at(name);
  }
  [[nodiscard]] bool is_open(size_t input, size_t axis) const {
    return !meta_of(inputs_[input]).at("sizes").at(axis).contains("as_int");
  }
  [[nodiscard]] bool has_open_rows() const { return !shapes_[0].empty() && is_open(0, 0); }

  void add_input(const Json& spec) {
    if (spec.contains("user_input") && spec.at("user_input").at("arg").contains("as_tensor")) {
      const std::string& name =
          inputs_.emplace_back(spec.at("user_input").at("arg").at("as_tensor").at("name"));
      require(element_of(meta_of(name), name).second == aten::Type::real,
              "the input {} holds integers, but a slope needs real inputs", in_quotes(name));
      shaped::entry_count(shapes_.emplace_back(lengths_of(meta_of(name).at("sizes"))));
    }
    for (const std::string kind : {"parameter", "buffer", "tensor_constant"}) {
      if (spec.contains(kind)) {
        const std::string name = spec.at(kind).at("arg").at("name");
        const bool is_empty = element_count(lengths_of(meta_of(name).at("sizes"))) == 0;
        stored_[name] = is_empty ? aten::Unknown{"a tensor with no entries is not read"}
                                 : weight(spec.at(kind).at(kind + "_name"));
        buffers_[spec.at(kind).at(kind + "_name").get<std::string>()] = stored_[name];
        if (const aten::Variable* held = stored_[name].variable()) {
          held->memory->wide = meta_of(name).at("dtype") == kFloat64Code;
        }
      }
    }
  }

  [[nodiscard]] Value weight(const std::string& name) const {
    for (const Weights& source : weights_) {
      if (std::optional<Value> found = source(name)) {
        return std::move(*found);
      }
    }
    refuse("the archive lacks the tensor {}", in_quotes(name));
  }

  /// Whether the user's shape has all axes.
  bool take_shape(const Shape& given) {
    if (given.empty()) {
      return false;
    }
    Shape& shape = shapes_[0];
    bool fits =
        inputs_.size() == 1 && given.size() <= shape.size() && shape.size() <= given.size() + 1;
    const Shape exported = shape;
    for (size_t k = 0; fits && k < given.size(); ++k) {
      const size_t axis = shape.size() - given.size() + k;
      fits = std::exchange(shape[axis], given[k]) == given[k] || is_open(0, axis);
    }
    require(fits, "`input_shape` is {}, but the program was exported for {}{}", shape_text(given),
            shape_text(exported), inputs_.size() > 1 ? " and further inputs" : "");
    return given.size() == shape.size();
  }

  void note_inputs(const Shapes& taken, bool is_whole, bool is_given, GraphModel& model) const {
    std::vector<std::string> names;
    bool is_guess = false;
    for (size_t k = 0; k < inputs_.size(); ++k) {
      names.push_back(in_quotes(inputs_[k]));
      for (size_t axis = 0; axis < taken[k].size() && !is_whole; ++axis) {
        is_guess |= is_open(k, axis) && (axis == 0 ? taken[k][0] > 1 : !is_given);
      }
    }
    if (is_guess) {
      model.guesses.push_back({fmt::format("the example's shape {}, of which the program leaves a "
                                           "length open that is no batch,",
                                           shape_text(taken[0])),
                               "give `input_shape` with all axes, or export with fixed lengths"});
    }
    if (names.size() > 1) {
      model.assumptions.push_back(
          fmt::format("the input joins {} in that order", listed(names, kMostInputs)));
    }
  }

  Value forward(aten::Machine& machine, const std::vector<Value>& inputs) const {
    Scope scope = stored_;
    for (size_t k = 0; k < inputs.size(); ++k) {
      scope[inputs_[k]] = inputs[k];
    }
    const bool is_fixed = !shapes_[0].empty() && !has_open_rows();
    const Batch batch = is_fixed ? Batch{shapes_[0][0], inputs[0].tensor().shape[0]} : Batch();
    try {
      return returned(follow_graph(module_.at("graph"), std::move(scope), machine, batch), machine);
    } catch (const Json::exception&) {
      refuse("the exported graph is damaged");
    }
  }

  [[nodiscard]] Value returned(const std::vector<Value>& outputs, aten::Machine& machine) const {
    std::vector<Value> leaves;
    for (size_t k = 0; k < outputs.size(); ++k) {
      const Json& spec = module_.at("signature").at("output_specs").at(k);
      if (spec.contains("buffer_mutation")) {
        const auto found = buffers_.find(spec.at("buffer_mutation").at("buffer_name"));
        require(found != buffers_.end(), "the exported graph is damaged");
        machine.replace_kept(found->second, outputs[k]);
        continue;
      }
      require(spec.contains("user_output") || spec.contains("user_input_mutation"),
              "the module changes its own weights or state: call eval() before exporting");
      if (spec.contains("user_output")) {
        leaves.push_back(outputs[k]);
      }
    }
    const std::string tree = module_.at("module_call_graph").at(0).at("signature").at("out_spec");
    std::span<const Value> rest = leaves;
    return nested(inner_json(tree).at(1), rest);
  }

  /// Puts the leaves back into the tuples and dictionaries that the module returns.
  // NOLINTNEXTLINE(misc-no-recursion): the JSON's levels are limited
  static Value nested(const Json& tree, std::span<const Value>& leaves) {
    if (tree.at("type").is_null()) {
      require(!leaves.empty(), "the exported graph is damaged");
      return std::exchange(leaves, leaves.subspan(1))[0];
    }
    std::vector<Value> items;
    for (const Json& child : tree.at("children_spec")) {
      items.push_back(nested(child, leaves));
    }
    const Json& context = tree.at("context");
    const bool has_keys = context.is_string() && context.get<std::string>().starts_with("[\"");
    const Json keys = has_keys ? inner_json(context) : Json();
    return keys.size() == items.size() && std::ranges::all_of(keys, &Json::is_string) && has_keys
               ? aten::dictionary_of(keys.get<std::vector<std::string>>(), std::move(items))
               : aten::list_of(std::move(items));
  }

  const Json& module_;
  std::vector<Weights> weights_;
  Scope stored_;
  /// The same by their names in the module.
  std::map<std::string, Value> buffers_;
  std::vector<std::string> inputs_;
  Shapes shapes_;
};

/// Opens the members that torch.save wrote, and reads the program while they are open.
// NOLINTNEXTLINE(misc-no-recursion): once for each member
GraphModel read_with_pickles(ZipArchive& zip, const Json& program,
                             std::span<const std::string> members, std::vector<Weights> weights,
                             StoredValues& values, const ReadOptions& options) {
  if (members.empty()) {
    return Export(program, std::move(weights)).read(options);
  }
  const std::string_view bytes = zip.contains(members[0]) ? zip.read(members[0]) : "";
  if (bytes.empty()) {
    return read_with_pickles(zip, program, members.subspan(1), weights, values, options);
  }
  return read_torch_file(bytes, [&](const Pickle& pickle, const Storages& storages) {
    weights.push_back(pickled_weights(pickle, storages, values));
    return read_with_pickles(zip, program, members.subspan(1), weights, values, options);
  });
}

/// The one NAME of FOLDER/models/NAME.json.
std::string model_name(const ZipArchive& zip, const std::string& folder) {
  const std::string prefix = folder + "models/";
  std::vector<std::string> names;
  for (const std::string& member : zip.names()) {
    if (member.starts_with(prefix) && member.ends_with(".json")) {
      names.push_back(member.substr(prefix.size(), member.size() - prefix.size() - 5));
    }
  }
  require(names.size() == 1,
          "the archive holds {} exported programs, and compiled code is not read: save one with "
          "torch.export.save",
          names.size());
  return names[0];
}

GraphModel read_members(ZipArchive& zip, const ReadOptions& options) {
  StoredValues values;
  if (const auto folder = torch_folder_with(zip, "serialized_exported_program.json")) {
    const std::array members{*folder + "serialized_state_dict.pt",
                             *folder + "serialized_constants.pt"};
    return read_with_pickles(zip, json_at(zip, *folder + "serialized_exported_program.json"),
                             members, {}, values, options);
  }
  const std::string folder = torch_folder_with(zip, "archive_format").value_or("");
  const std::string name = model_name(zip, folder);
  const bool big_endian =
      zip.contains(folder + "byteorder") && zip.peek(folder + "byteorder", 16) == "big";
  std::vector<Weights> weights;
  std::vector<std::string> members;
  for (const char* kind : {"weights", "constants"}) {
    const std::string place = fmt::format("{}data/{}/", folder, kind);
    const std::string config = fmt::format("{}_{}_config.json", name, kind);
    if (zip.contains(place + config)) {
      weights.push_back(listed_weights(zip, place, config, big_endian, values));
    } else {
      members.push_back(place + name + ".pt");
    }
  }
  return read_with_pickles(zip, json_at(zip, folder + "models/" + name + ".json"), members,
                           std::move(weights), values, options);
}

}  // namespace

bool is_archive(const ZipArchive& zip) {
  return torch_folder_with(zip, "archive_format") ||
         torch_folder_with(zip, "serialized_exported_program.json");
}

GraphModel read_archive(ZipArchive& zip, const ReadOptions& options) {
  try {
    return read_members(zip, options);
  } catch (const Json::exception&) {
    refuse("the exported program is damaged, or comes from a PyTorch before 2.3: export it again");
  }
}

}  // namespace kinkbound::io::exported

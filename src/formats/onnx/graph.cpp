// Chooses how an ONNX graph is read: multiplied out to two layers if that can be done, and else as
// stored.
#include "formats/onnx/graph.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include "formats/containers/file.hpp"
#include "formats/onnx/dataflow.hpp"
#include "formats/onnx/dialects.hpp"
#include "formats/onnx/idioms.hpp"
#include "formats/onnx/inlining.hpp"
#include "formats/onnx/state.hpp"
#include "formats/stored/earlier.hpp"
#include "formats/weights/layer_names.hpp"
#include "kinkbound_onnx.pb.h"
#include "lower/batch.hpp"
#include "lower/joined.hpp"
#include "lower/two_layers.hpp"
#include "model/graph.hpp"

namespace kinkbound::io {
namespace {

constexpr Index kOldestOpset = 6;
constexpr Index kNewestOpset = 29;
constexpr int kMaxBranches = 64;

Index standard_opset(const onnx::ModelProto& model) {
  Index version = kOldestOpset + 1;
  require(model.opset_import_size() > 0, "the ONNX file names no opset: is it truncated?");
  for (const auto& opset : model.opset_import()) {
    require(!is_standard_domain(opset.domain()) || opset.version() >= kOldestOpset,
            "opset {} is too old: export the model with opset {} or later", opset.version(),
            kOldestOpset);
    version = is_standard_domain(opset.domain()) ? opset.version() : version;
  }
  return version;
}

Reading start_of_reading(const onnx::ModelProto& model, const std::filesystem::path& path) {
  Reading reading;
  reading.path = path;
  reading.opset = standard_opset(model);
  if (reading.opset > kNewestOpset) {
    reading.assume(fmt::format("opset {} is newer than this reader: operators act as in opset {}",
                               reading.opset, kNewestOpset));
  }
  return reading;
}

// Empty if it depends on the values of the input.
std::optional<bool> condition_of(const onnx::NodeProto& choice, const onnx::ModelProto& model,
                                 const std::filesystem::path& path, const Shape& input_shape) {
  try {
    const Subgraph subgraph(model.graph(), {{{choice.input(0), {}}}, false, true});
    Reading reading = start_of_reading(model, path);
    const GraphInputs inputs(subgraph, input_shape, reading);
    return Dataflow(subgraph, reading, inputs).constant_number() != 0;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// An If that stays is refused later, if the output needs it.
void write_out(onnx::ModelProto& model, const std::filesystem::path& path,
               const Shape& input_shape) {
  onnx::GraphProto& graph = *model.mutable_graph();
  Inliner inliner(model);
  inliner.expand_calls();
  for (int place = 0, branches = 0; place < graph.node_size() && branches < kMaxBranches; ++place) {
    const onnx::NodeProto& node = graph.node(place);
    if (operator_name(node) == "If" && node.input_size() == 1 && node.output_size() > 0) {
      ++branches;
      if (const std::optional<bool> condition = condition_of(node, model, path, input_shape)) {
        inliner.take_branch(place--, *condition);
      }
    }
  }
  expand_fused_nodes(graph);
  skip_rounding_guards(graph, path);
}

// A name may itself hold a comma.
std::vector<std::string> chosen_outputs(const onnx::GraphProto& graph, const std::string& text) {
  const auto makes = [&](const auto& node) { return std::ranges::count(node.output(), text) > 0; };
  return std::ranges::any_of(graph.node(), makes) ? std::vector{text} : output_list(text);
}

class OnnxReader {
 public:
  OnnxReader(const onnx::ModelProto& model, const std::filesystem::path& path,
             const ModelRequest& request, Targets targets)
      : request_(request),
        subgraph_(model.graph(), std::move(targets)),
        start_(start_of_reading(model, path)),
        inputs_(subgraph_, request.input_shape, start_) {}

  GraphModel read() {
    if (!subgraph_.state_inputs.empty()) {
      return with_state();
    }
    if (const std::optional<Index> batch = inputs_.fixed_batch()) {
      return with_fixed_batch(*batch);
    }
    GraphModel model = multiplied_or_stored();
    Notes notes;
    if (inputs_.open_batch && !rows_stay_apart_ && !is_batch()) {
      for (const GraphInputs::Part& part : inputs_.parts) {
        inputs_.note_open_axis(part, 0, notes);
      }
    }
    return notes.added_to(std::move(model));
  }

  [[nodiscard]] bool made_large_product() const { return made_large_product_; }

 private:
  GraphModel with_state() {
    Dataflow flow(subgraph_, start_, inputs_);
    GraphModel model = flow.model(false);
    name_entries(model, flow);
    const size_t count = subgraph_.state_inputs.size();
    std::vector<std::string> pairs;
    for (size_t back = count; back > 0; --back) {
      const std::string& name = subgraph_.state_inputs[count - back];
      const std::string& output = subgraph_.outputs.end()[-static_cast<Index>(back)].name;
      const Index size = flow.output_sizes().end()[-static_cast<Index>(back)];
      const size_t place = inputs_.parts.size() - back;
      require(inputs_.parts.size() > count && inputs_.parts[place].name == name &&
                  element_count(inputs_.parts[place].shape) == size,
              "the input {} looks like a state, but does not fit its output: name the outputs "
              "with `graph_output`",
              in_quotes(name));
      model.state.size += size;
      pairs.push_back(fmt::format("{} from {}", in_quotes(name), in_quotes(output)));
    }
    model.assumptions.push_back("the next step takes " + listed(pairs));
    return model;
  }

  // The whole batch shows most surely that its rows are alike. One row is the way where the batch
  // is too long for that, and where joined inputs or outputs would not lie row by row.
  GraphModel with_fixed_batch(Index batch) {
    if (inputs_.parts.size() > 1 || subgraph_.outputs.size() > 1 ||
        subgraph_.largest_stored_matrix() > kMostGraphValues / batch) {
      std::optional<GraphModel> row = one_row(batch);
      return row ? std::move(*row) : multiplied_or_stored();
    }
    std::optional<GraphModel> whole;
    try {
      whole = multiplied_or_stored();
    } catch (const InputError&) {
      if (std::optional<GraphModel> row = one_row(batch)) {
        return std::move(*row);
      }
      throw;
    }
    // `keep_one_row` does not take couplings apart.
    std::optional<GraphModel> row = first_general_node(whole->graph.nodes()) != nullptr
                                        ? one_row(batch, &whole->graph)
                                        : std::nullopt;
    return std::move(row ? *row : *whole);
  }

  std::optional<GraphModel> one_row(Index batch, const Graph* whole = nullptr) {
    const GraphInputs all_rows = std::exchange(inputs_, inputs_.with_rows(1));
    const Reading start = start_;
    start_.fixed_batch = batch;
    shaped::note_fixed_batch(batch, start_);
    std::optional<GraphModel> model;
    try {
      model = multiplied_or_stored();
    } catch (const InputError&) {
      model.reset();
    }
    if (model &&
        (rows_stay_apart_ || (whole != nullptr && shaped::acts_row_by_row(model->graph, *whole)))) {
      return model;
    }
    inputs_ = all_rows;
    start_ = start;
    return std::nullopt;
  }

  void name_entries(GraphModel& model, const Dataflow& flow) const {
    std::vector<std::string> names;
    Shape sizes;
    for (const GraphInputs::Part& part : inputs_.parts) {
      names.emplace_back(part.name);
      sizes.push_back(element_count(part.shape));
    }
    model.input_names = entry_names(names, sizes);
    if (subgraph_.outputs.size() > 1 && subgraph_.state_inputs.empty()) {
      model.output_names = entry_names(output_list(request_.graph_output), flow.output_sizes());
    }
  }

  GraphModel pass(shaped::Holding holds) {
    Dataflow flow(subgraph_, start_, inputs_, holds);
    flow.large_products().through_blas = request_.through_blas;
    GraphModel model = flow.model(true);
    rows_stay_apart_ = flow.rows_stay_apart();
    made_large_product_ = flow.large_products().used;
    name_entries(model, flow);
    return model;
  }

  GraphModel stored() { return pass(shaped::Holding::while_exact); }

  // Finding this out by multiplying out would take seconds and gigabytes.
  std::optional<GraphModel> stored_if_too_wide() {
    try {
      GraphModel model = stored();
      const bool is_too_wide = model.graph.depth() <= 1 &&
                               !shaped::is_worth_multiplying_out(model.graph, request_.two_layers);
      return is_too_wide ? std::optional(std::move(model)) : std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  GraphModel multiplied_or_stored() {
    if (!subgraph_.may_have_two_layers()) {
      return stored();
    }
    if (auto model = subgraph_.has_windows() ? stored_if_too_wide() : std::nullopt) {
      return std::move(*model);
    }
    try {
      return pass(shaped::Holding::always);
    } catch (const InputError& error) {
      GraphModel model = stored();
      const Index depth = model.graph.depth();
      if (request_.two_layers && model.graph.two_layer() == nullptr) {
        refuse("{}: {}", depth > 1 ? not_two_layers(depth) : "this needs two layers", error.what());
      }
      return model;
    }
  }

  // Reads the graph again with two rows. False if it takes only one, and refuses if it mixes them.
  [[nodiscard]] bool is_batch() const {
    std::optional<GraphModel> single;
    std::optional<GraphModel> pair;
    try {
      pair = Dataflow(subgraph_, start_, inputs_.with_rows(2)).model(false);
      single = Dataflow(subgraph_, start_, inputs_).model(false);
    } catch (const InputError&) {
      return inputs_.parts.size() == 1 &&
             inputs_.parts[0].shape.size() == 1;  // which is noted already
    }
    require(shaped::acts_row_by_row(single->graph, pair->graph),
            "axis 0 of the input {} has no fixed length, but is no batch, since the graph does not "
            "treat its rows one by one: give the whole shape with `input_shape`",
            inputs_.names());
    return true;
  }

  const ModelRequest& request_;
  Subgraph subgraph_;
  Reading start_;
  GraphInputs inputs_;
  bool rows_stay_apart_ = true;
  bool made_large_product_ = false;
};

GraphModel read_targets(const std::shared_ptr<const onnx::ModelProto>& proto,
                        const std::filesystem::path& path, const ModelRequest& request,
                        const Targets& targets) {
  OnnxReader reader(*proto, path, request, targets);
  GraphModel model = reader.read();
  stored::add_earlier_products(model, request, reader.made_large_product(),
                               [proto, path, targets](const ModelRequest& older) {
                                 return OnnxReader(*proto, path, older, targets).read().graph;
                               });
  return model;
}

}  // namespace

std::optional<GraphModel> parse_onnx(std::string_view bytes, const std::filesystem::path& path,
                                     const ModelRequest& request) {
  const auto proto = std::make_shared<onnx::ModelProto>();
  if (bytes.size() > INT_MAX ||
      !proto->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !proto->has_graph()) {
    return std::nullopt;
  }
  standard_opset(*proto);
  const onnx::GraphProto& graph = proto->graph();
  require(graph.node_size() <= kMaxOnnxNodes, "the graph has {} nodes, over the limit of {}",
          graph.node_size(), kMaxOnnxNodes);
  write_out(*proto, path, request.input_shape);
  Targets targets;
  const StateTensors state = state_tensors(graph, request);
  const bool has_one_more = std::cmp_equal(graph.output_size(), state.outputs.size() + 1);
  const bool is_implied = request.graph_output.empty() && !state.outputs.empty() && has_one_more;
  for (const std::string& name :
       chosen_outputs(graph, is_implied ? graph.output(0).name() : request.graph_output)) {
    targets.outputs.push_back(meant_output(graph, path, name));
  }
  for (const std::string& name : state.outputs) {
    targets.outputs.push_back({name, {}});
  }
  targets.state_inputs = state.inputs;
  targets.with_heads =
      state.inputs.empty() && (targets.outputs.size() == 1 || request.head == "drop");
  for (MeantOutput& output : targets.outputs) {
    if (!targets.with_heads && !output.head.empty() &&
        output.head.size() == output.softmaxes.size()) {
      output = {output.softmaxes.back()->output(0), {}};
    }
  }
  // Reading all values, where that can be done, fixes the order of the nodes that certificates
  // name.
  try {
    return read_targets(proto, path, request, targets);
  } catch (const InputError&) {
    if (std::ranges::none_of(graph.node(), reads_only_the_shape)) {
      throw;
    }
  }
  targets.shapes_apart = true;
  return read_targets(proto, path, request, targets);
}

}  // namespace kinkbound::io

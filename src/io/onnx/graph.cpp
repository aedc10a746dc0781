// Chooses how an ONNX graph is read: folded into two layers if that can be done, and else as
// stored.
#include "io/onnx/graph.hpp"

#include <algorithm>
#include <climits>

#include "io/file.hpp"
#include "io/onnx/batch.hpp"
#include "io/onnx/dataflow.hpp"
#include "io/onnx/dialects.hpp"
#include "io/onnx/stored_tensor.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

constexpr Index kOldestOpset = 6;
constexpr Index kNewestOpset = 29;
constexpr int kMaxNodes = 100'000;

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

// A local function may even have the name of a known operator.
void require_no_local_functions(const onnx::ModelProto& model) {
  std::set<std::pair<std::string_view, std::string_view>> functions;
  for (const auto& function : model.functions()) {
    functions.emplace(function.domain(), function.name());
  }
  for (const onnx::NodeProto& node : model.graph().node()) {
    if (node.output_size() > 0 && functions.contains({node.domain(), node.op_type()})) {
      refuse("{} calls a local function: save onnx.inliner.inline_local_functions(model) instead",
             node_text(node));
    }
  }
}

// With 0 for an axis that neither the file nor `given` fixes.
Shape declared_shape(const onnx::ValueInfoProto& input, const Shape& given) {
  const auto& type = input.type().tensor_type();
  require(type.has_shape() || !given.empty(),
          "the input {} has no shape: give it with `input_shape`", in_quotes(input.name()));
  Shape shape(type.has_shape() ? 0 : given.size() + 1, 0);
  for (const auto& axis : type.shape().dim()) {
    shape.push_back(std::max<Index>(axis.dim_value(), 0));
  }
  element_count(shape);
  const auto fits = [](Index wanted, Index fixed) { return fixed == 0 || fixed == wanted; };
  require(given.empty() || (given.size() <= shape.size() && given.size() + 1 >= shape.size() &&
                            std::equal(given.rbegin(), given.rend(), shape.rbegin(), fits)),
          "`input_shape` is {}, but the input {} has the shape {}, with 0 for an open axis",
          shape_text(given), in_quotes(input.name()), shape_text(shape));
  std::copy(given.rbegin(), given.rend(), shape.rbegin());
  return shape;
}

// Whether the dense matrices of a two-layer Network would be past the limit.
bool is_too_wide_to_fold(const Graph& graph) {
  const Index middle = graph.depth() == 0 ? graph.outputs() : graph.units();
  const Index sides =
      graph.depth() == 0 ? graph.inputs() : std::max(graph.inputs(), graph.outputs());
  return graph.depth() <= 1 && middle * sides > kMaxElements;
}

class OnnxReader {
 public:
  OnnxReader(const onnx::ModelProto& model, const std::filesystem::path& path,
             const ModelRequest& request)
      : request_(request), subgraph_(model.graph(), path, request.graph_output) {
    start_.path = path;
    start_.opset = standard_opset(model);
    start_.products.through_blas = request.through_blas;
    if (start_.opset > kNewestOpset) {
      start_.assume(fmt::format("opset {} is newer than this reader: operators act as in opset {}",
                                start_.opset, kNewestOpset));
    }
    read_input();
  }

  GraphModel read() {
    GraphModel model = folded_or_stored();
    if (open_batch_ && !rows_stay_apart_ && !is_batch()) {
      Notes notes;
      note_open_axis(0, notes);
      return notes.added_to(std::move(model));
    }
    return model;
  }

  [[nodiscard]] bool folded_large_product() const { return folded_large_product_; }

 private:
  [[nodiscard]] std::string input_name() const { return in_quotes(subgraph_.input->name()); }

  void note_open_axis(size_t axis, Notes& notes) const {
    notes.assume(
        fmt::format("axis {} of the input {} has no fixed length: taken as 1", axis, input_name()));
    if (axis > 0 || shape_.size() == 1) {
      notes.guess(fmt::format("1 as the length of axis {}", axis), "give `input_shape`");
    }
  }

  void read_input() {
    shape_ = declared_shape(*subgraph_.input, request_.input_shape);
    element_ = onnx_element(subgraph_.input->type().tensor_type().elem_type());
    require(is_float(element_), "the input {} holds integers, but a slope needs real inputs",
            input_name());
    open_batch_ = !shape_.empty() && shape_[0] == 0;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      if (shape_[axis] == 0 && (axis > 0 || shape_.size() == 1)) {
        note_open_axis(axis, start_);
      }
      shape_[axis] = std::max<Index>(shape_[axis], 1);
    }
  }

  GraphModel folded() {
    Dataflow flow(subgraph_, start_);
    GraphModel model = flow.folded(shape_, element_);
    rows_stay_apart_ = flow.rows_stay_apart();
    folded_large_product_ = flow.made_large_product();
    return model;
  }

  GraphModel stored() {
    Dataflow flow(subgraph_, start_);
    GraphModel model = flow.as_stored(shape_, element_);
    rows_stay_apart_ = flow.rows_stay_apart();
    const Index batch = shape_.size() >= 2 ? shape_[0] : 1;
    Notes notes;
    if (std::optional<Graph> row = batch > 1 ? one_row_graph(model.graph, batch) : std::nullopt) {
      model.graph = std::move(*row);
      note_fixed_batch(batch, notes);
    }
    return notes.added_to(std::move(model));
  }

  // Finding this out by folding would take seconds and gigabytes.
  std::optional<GraphModel> stored_if_too_wide() {
    try {
      GraphModel model = stored();
      return is_too_wide_to_fold(model.graph) ? std::optional(std::move(model)) : std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  GraphModel folded_or_stored() {
    if (!subgraph_.may_fold()) {
      return stored();
    }
    if (auto model = subgraph_.has_convolution() ? stored_if_too_wide() : std::nullopt) {
      return std::move(*model);
    }
    try {
      return folded();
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
    Shape two_rows = shape_;
    two_rows[0] = 2;
    std::optional<GraphModel> single;
    std::optional<GraphModel> pair;
    try {
      pair = Dataflow(subgraph_, start_).as_stored(two_rows, element_);
      single = Dataflow(subgraph_, start_).as_stored(shape_, element_);
    } catch (const InputError&) {
      return shape_.size() == 1;  // which is noted already
    }
    require(acts_row_by_row(single->graph, pair->graph),
            "axis 0 of the input {} has no fixed length, but is no batch, since the graph does not "
            "treat its rows one by one: give the whole shape with `input_shape`",
            input_name());
    return true;
  }

  const ModelRequest& request_;
  Subgraph subgraph_;
  Reading start_;
  Shape shape_;
  Element element_ = Element::f32;
  bool open_batch_ = false;
  bool rows_stay_apart_ = true;
  bool folded_large_product_ = false;
};

}  // namespace

std::optional<GraphModel> parse_onnx(std::string_view bytes, const std::filesystem::path& path,
                                     const ModelRequest& request) {
  const auto proto = std::make_shared<onnx::ModelProto>();
  if (bytes.size() > INT_MAX ||
      !proto->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !proto->has_graph()) {
    return std::nullopt;
  }
  standard_opset(*proto);
  require(proto->graph().node_size() <= kMaxNodes, "the graph has {} nodes, over the limit of {}",
          proto->graph().node_size(), kMaxNodes);
  require_no_local_functions(*proto);
  expand_fused_nodes(*proto->mutable_graph());
  OnnxReader reader(*proto, path, request);
  GraphModel model = reader.read();
  if (reader.folded_large_product() && !request.through_blas) {
    ModelRequest older = request;
    older.through_blas = true;
    model.as_read_model = [proto, path, older] {
      return OnnxReader(*proto, path, older).read().graph;
    };
  }
  return model;
}

}  // namespace kinkbound::io

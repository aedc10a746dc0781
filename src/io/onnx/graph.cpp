// Follows the dataflow of an ONNX graph from its input to its output.
#include "io/onnx/graph.hpp"

#include <algorithm>
#include <climits>
#include <unordered_map>
#include <variant>

#include "io/file.hpp"
#include "io/onnx/assemble.hpp"
#include "io/onnx/curve.hpp"
#include "io/onnx/operators.hpp"
#include "io/onnx/outputs.hpp"
#include "io/onnx/stored_tensor.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

constexpr Index kOldestOpset = 7;
constexpr int kMaxNodes = 100'000;

template <typename Value>
using ByName = std::unordered_map<std::string_view, Value>;
using Initializer = std::variant<const onnx::TensorProto*, const onnx::SparseTensorProto*>;
using NodeList = std::vector<const onnx::NodeProto*>;

Index standard_opset(const onnx::ModelProto& model) {
  Index version = kOldestOpset;
  require(model.opset_import_size() > 0, "the ONNX file names no opset: is it truncated?");
  for (const auto& opset : model.opset_import()) {
    require(!is_standard_domain(opset.domain()) || opset.version() >= kOldestOpset,
            "opset {} is too old: export the model with opset {} or later", opset.version(),
            kOldestOpset);
    version = is_standard_domain(opset.domain()) ? opset.version() : version;
  }
  return version;
}

// Each name has one meaning, so the order in which names are looked up cannot matter.
void require_single_assignment(const onnx::GraphProto& graph, const std::string& input) {
  std::set<std::string_view> names = {input};
  const auto define = [&](const std::string& name) {
    if (!name.empty() && !names.insert(name).second) {
      refuse("the graph defines the tensor {} twice", in_quotes(name));
    }
  };
  for (const onnx::TensorProto& stored : graph.initializer()) {
    define(stored.name());
  }
  for (const onnx::SparseTensorProto& stored : graph.sparse_initializer()) {
    define(stored.values().name());
  }
  for (const onnx::NodeProto& node : graph.node()) {
    std::ranges::for_each(node.output(), define);
  }
}

// Old exporters list the weights among the inputs.
const onnx::ValueInfoProto& only_input(const onnx::GraphProto& graph,
                                       const ByName<Initializer>& stored) {
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!stored.contains(input.name())) {
      inputs.push_back(&input);
    }
  }
  require(!inputs.empty(), "the graph has no input");
  if (inputs.size() > 1) {
    refuse("the graph has {} inputs ({}, {}): export it with one input and with its weights",
           inputs.size(), in_quotes(inputs[0]->name()), in_quotes(inputs[1]->name()));
  }
  return *inputs[0];
}

Tensor input_tensor(const onnx::ValueInfoProto& input, Reading& reading) {
  const std::string name = in_quotes(input.name());
  const auto& type = input.type().tensor_type();
  require(type.has_shape(), "the input {} has no shape: export the model with one", name);
  const Element element = onnx_element(type.elem_type());
  require(is_float(element), "the input {} holds integers, but a slope needs real inputs", name);
  Shape shape;
  for (const auto& axis : type.shape().dim()) {
    const bool open = axis.dim_value() <= 0;
    if (open && (!shape.empty() || type.shape().dim_size() == 1)) {
      reading.assume(fmt::format("axis {} of the input {} has no fixed length: taken as 1",
                                 shape.size(), name));
    }
    shape.push_back(open ? 1 : axis.dim_value());
    element_count(shape);
  }
  return Tensor::variables(shape, element, kInput);
}

// The nodes that the output depends on, in order. `uses` counts the readers of each tensor.
NodeList needed_nodes(const onnx::GraphProto& graph, const std::string& output,
                      ByName<Index>& uses) {
  ++uses[output];
  NodeList nodes;
  const auto is_used = [&](const std::string& name) {
    return !name.empty() && uses.contains(name);
  };
  for (int i = graph.node_size(); i-- > 0;) {
    const onnx::NodeProto* node = &graph.node(i);
    if (std::ranges::any_of(node->output(), is_used)) {
      nodes.push_back(node);
      for (const std::string& name : node->input()) {
        ++uses[name];
      }
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

bool reads_only_the_shape(const onnx::NodeProto& node) {
  return operator_name(node) == "Shape" || operator_name(node) == "Size";
}

bool is_elementwise(const Operator& op) {
  return std::ranges::count(arithmetic_operators(), op.name, &Operator::name) > 0 ||
         std::ranges::count(activation_operators(), op.name, &Operator::name) > 0;
}

// The most times that any path from the input meets an activation and then weights. This needs no
// values, so a deep network is refused as such, whatever other operators it has.
Index hidden_layer_count(const NodeList& nodes, const std::string& input) {
  static const std::set<std::string_view> other_layers = {"Conv", "ConvTranspose"};
  static const std::set<std::string_view> other_activations = {"Mish", "HardSwish", "Softsign",
                                                               "ThresholdedRelu", "Shrink"};
  // Twice the layers passed, plus one after an activation.
  ByName<Index> stages = {{input, 0}};
  Index deepest = 0;
  for (const onnx::NodeProto* node : nodes) {
    Index stage = -1;
    for (const std::string& name : node->input()) {
      const auto found = stages.find(name);
      stage = std::max(stage, found == stages.end() ? -1 : found->second);
    }
    if (stage < 0 || reads_only_the_shape(*node)) {
      continue;
    }
    const Operator* known = find_operator(operator_name(*node));
    const Role role = known ? known->role : Role::affine;
    if (role == Role::layer || other_layers.contains(node->op_type())) {
      stage += stage % 2;
    } else if (role == Role::activation || role == Role::head ||
               other_activations.contains(node->op_type())) {
      stage += 1 - stage % 2;
    }
    for (const std::string& name : node->output()) {
      stages[name] = stage;
    }
    deepest = std::max(deepest, stage / 2);
  }
  return deepest;
}

void require_readable(const NodeList& nodes, const std::string& input) {
  const Index depth = hidden_layer_count(nodes, input);
  require(depth <= 1,
          "the network has {} hidden layers, but a two-layer network has one: export one block",
          depth);
  for (const onnx::NodeProto* node : nodes) {
    if (find_operator(operator_name(*node)) == nullptr) {
      refuse("{} is not read: export the model without it, as affine layers around one activation",
             node_text(*node));
    }
  }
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

/// The tensors that some node still has to read. Each is freed after its last use.
class Dataflow {
 public:
  Dataflow(const onnx::GraphProto& graph, const std::filesystem::path& path, Index opset)
      : graph_(graph) {
    reading_.opset = opset;
    reading_.path = path;
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      stored_[tensor.name()] = &tensor;
    }
    for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
      stored_[tensor.values().name()] = &tensor;
    }
  }

  GraphModel read() && {
    const onnx::ValueInfoProto& input = only_input(graph_, stored_);
    require_single_assignment(graph_, input.name());
    const MeantOutput meant = meant_output(graph_, reading_.path);
    const NodeList nodes = needed_nodes(graph_, meant.name, uses_);
    require_readable(nodes, input.name());
    const Shape input_shape = (live_[input.name()] = input_tensor(input, reading_)).shape;
    for (const onnx::NodeProto* node : nodes) {
      settle_inputs(*node);
      try {
        read_node(*node);
      } catch (const InputError& error) {
        refuse("{}: {}", node_text(*node), error.what());
      }
    }
    Tensor output = take(meant.name);
    output = settled(output, reading_);
    output.head.insert(output.head.end(), meant.head.begin(), meant.head.end());
    live_.clear();
    return assemble(std::move(output), std::move(reading_), input_shape);
  }

 private:
  Tensor take(const std::string& name) {
    if (!live_.contains(name)) {
      require(stored_.contains(name),
              "the tensor {} is neither an initializer nor the output of an earlier node",
              in_quotes(name));
      live_[name] = std::visit(
          [&](const auto* proto) { return stored_tensor(*proto, reading_.path); }, stored_[name]);
    }
    if (--uses_[name] == 0) {
      return std::move(live_.extract(name).mapped());
    }
    start_curve(live_[name]);
    return live_[name];
  }

  // Curves pass through operators that keep each element in its place.
  static bool keeps_curve(const Operator& op) {
    return is_elementwise(op) || op.role == Role::relabel;
  }

  // Done first, so that a curve that is no activation is refused in the name of its own node.
  void settle_inputs(const onnx::NodeProto& proto) {
    if (keeps_curve(*find_operator(operator_name(proto)))) {
      return;
    }
    for (const std::string& name : proto.input()) {
      if (const auto found = live_.find(name); found != live_.end()) {
        settled(found->second, reading_);
      }
    }
  }

  Tensor operand(const std::string& name, const Operator& op) {
    Tensor tensor = take(name);
    if (!tensor.head.empty() && op.role != Role::relabel && op.role != Role::head &&
        op.name != "Transpose") {
      refuse("it follows {}, which is read only as the last step: more would make 2 hidden layers",
             tensor.head.back());
    }
    if (tensor.is_constant() && !op.takes_infinity) {
      require_finite_values(tensor.values(), "tensor " + in_quotes(name));
    }
    return keeps_curve(op) ? tensor : settled(tensor, reading_);
  }

  void read_node(const onnx::NodeProto& proto) {
    const Operator& op = *find_operator(operator_name(proto));
    require(std::cmp_less_equal(proto.input_size(), op.max_inputs),
            "it has {} inputs, but takes at most {}", proto.input_size(), op.max_inputs);
    std::vector<std::optional<Tensor>> inputs(proto.input_size());
    for (int i = 0; i < proto.input_size(); ++i) {
      if (!proto.input(i).empty()) {
        inputs[i] = operand(proto.input(i), op);
      }
    }
    for (int i = 0; i < proto.output_size(); ++i) {
      if (!proto.output(i).empty() && uses_.contains(proto.output(i))) {
        Node node(proto, inputs, reading_, i);
        Tensor result = op.read(node);
        node.require_attributes_understood();
        if (!is_elementwise(op) && !result.is_constant()) {
          result.curve = node.input(0).curve;
          result.head = node.input(0).head;
        }
        live_[proto.output(i)] = std::move(result);
      }
    }
  }

  const onnx::GraphProto& graph_;
  Reading reading_;
  ByName<Initializer> stored_;
  ByName<Tensor> live_;
  ByName<Index> uses_;
};

}  // namespace

std::optional<GraphModel> parse_onnx(std::string_view bytes, const std::filesystem::path& path,
                                     const ModelRequest& /*request*/) {
  onnx::ModelProto model;
  if (bytes.size() > INT_MAX ||
      !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !model.has_graph()) {
    return std::nullopt;
  }
  const Index opset = standard_opset(model);
  require(model.graph().node_size() <= kMaxNodes, "the graph has {} nodes, over the limit of {}",
          model.graph().node_size(), kMaxNodes);
  require_no_local_functions(model);
  return Dataflow(model.graph(), path, opset).read();
}

}  // namespace kinkbound::io

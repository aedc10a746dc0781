#include "formats/onnx/outputs.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "formats/containers/file.hpp"
#include "formats/onnx/node.hpp"
#include "formats/onnx/stored_tensor.hpp"
#include "formats/weights/layer_names.hpp"
#include "kinkbound_onnx.pb.h"
#include "lower/head.hpp"

namespace kinkbound::io {
namespace {

constexpr int kMaxOutputs = 64;
// Also ends the walk on a graph with a cycle.
constexpr int kMaxHeadNodes = 32;

class HeadWalk {
 public:
  HeadWalk(const onnx::GraphProto& graph, const std::filesystem::path& path)
      : graph_(graph), path_(path) {
    for (const onnx::NodeProto& node : graph.node()) {
      if (node.output_size() > 0 && node.input_size() > 0) {
        makers_[node.output(0)] = &node;
      }
    }
  }

  /// The node that turns scores into the labels `name`, or null if they are no labels.
  [[nodiscard]] const onnx::NodeProto* decision(std::string name) const {
    for (int step = 0; step < kMaxHeadNodes; ++step) {
      if (const auto* node = maker(name, {"ArgMax", "ai.onnx.ml.Binarizer"})) {
        return node;
      }
      if (const auto* node = maker(name, {"Identity", "Cast", "Reshape", "Squeeze", "Flatten"})) {
        name = node->input(0);
      } else if (const auto* table = maker(name, {"ai.onnx.ml.ArrayFeatureExtractor", "Gather"})) {
        if (table->input_size() != 2 || stored(table->input(0)) == nullptr) {
          break;
        }
        name = table->input(1);
      } else {
        break;
      }
    }
    return nullptr;
  }

  [[nodiscard]] MeantOutput source(const std::string& name) const {
    MeantOutput output{name, {}};
    const onnx::NodeProto* node = decision(name);
    for (int step = 0; step < kMaxHeadNodes; ++step, node = nullptr) {
      if (node == nullptr) {
        node = maker(output.name, {"Identity", "Softmax", "LogSoftmax", "ai.onnx.ml.ZipMap"});
      }
      if (node == nullptr) {
        node = sigmoid_of_two_classes(output.name);
        if (node == nullptr) {
          break;
        }
        output.head.emplace(output.head.begin(), kBothClasses);
      }
      output.name = node->input(0);
      if (node->op_type() != "Identity") {
        output.head.insert(output.head.begin(), node->op_type());
      }
      if (node->op_type().ends_with("Softmax")) {
        output.softmaxes.insert(output.softmaxes.begin(), node);
      }
    }
    return output;
  }

  [[nodiscard]] const onnx::NodeProto* maker(const std::string& name,
                                             const std::set<std::string_view>& operators) const {
    const auto found = makers_.find(name);
    return found != makers_.end() && operators.contains(operator_name(*found->second))
               ? found->second
               : nullptr;
  }

 private:
  [[nodiscard]] const onnx::TensorProto* stored(const std::string& name) const {
    const auto found = std::ranges::find(graph_.initializer(), name, &onnx::TensorProto::name);
    return found == graph_.initializer().end() ? nullptr : &*found;
  }

  // Concat(1 - p, p), where p is a Sigmoid.
  [[nodiscard]] const onnx::NodeProto* sigmoid_of_two_classes(const std::string& name) const {
    const onnx::NodeProto* both = maker(name, {"Concat"});
    if (both == nullptr || both->input_size() != 2) {
      return nullptr;
    }
    const onnx::NodeProto* other = maker(both->input(0), {"Sub"});
    if (other == nullptr || other->input_size() != 2 || other->input(1) != both->input(1) ||
        stored(other->input(0)) == nullptr) {
      return nullptr;
    }
    const Tensor one = stored_tensor(*stored(other->input(0)), path_);
    return one.size() == 1 && one.constants()[0] == 1 ? maker(both->input(1), {"Sigmoid"})
                                                      : nullptr;
  }

  const onnx::GraphProto& graph_;
  const std::filesystem::path& path_;
  std::unordered_map<std::string_view, const onnx::NodeProto*> makers_;
};

std::string output_names(const onnx::GraphProto& graph) {
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    names.push_back(in_quotes(output.name()));
  }
  return listed(names, 12);
}

}  // namespace

MeantOutput meant_output(const onnx::GraphProto& graph, const std::filesystem::path& path,
                         const std::string& chosen) {
  const HeadWalk walk(graph, path);
  if (!chosen.empty()) {
    const auto makes = [&](const auto& node) {
      return std::ranges::count(node.output(), chosen) > 0;
    };
    require(std::ranges::any_of(graph.node(), makes),
            "`graph_output` is {}, but no node makes that tensor; the graph's outputs: {}",
            in_quotes(chosen), output_names(graph));
    return walk.source(chosen);
  }
  require(graph.output_size() > 0 && graph.output_size() <= kMaxOutputs,
          "the graph has {} outputs: name one tensor with `graph_output`", graph.output_size());
  std::vector<MeantOutput> sources;
  for (const bool labels : {false, true}) {
    for (const onnx::ValueInfoProto& output : graph.output()) {
      if ((walk.decision(output.name()) != nullptr) == labels) {
        sources.push_back(walk.source(output.name()));
      }
    }
  }
  // A Sigmoid is a head if labels are made of it, or if its logits are an output too.
  const auto label_count = std::ranges::count_if(
      graph.output(), [&](const auto& output) { return walk.decision(output.name()) != nullptr; });
  for (MeantOutput& source : sources) {
    const onnx::NodeProto* sigmoid = walk.maker(source.name, {"Sigmoid"});
    if (sigmoid != nullptr && (label_count > 0 || std::ranges::count(sources, sigmoid->input(0),
                                                                     &MeantOutput::name) > 0)) {
      source.name = sigmoid->input(0);
      source.head.insert(source.head.begin(), "Sigmoid");
    }
  }
  for (const MeantOutput& source : sources) {
    require(source.name == sources[0].name,
            "the graph has {} outputs, from different tensors: choose among {} with `graph_output`",
            sources.size(), source.name == sources[0].name ? "" : output_names(graph));
  }
  // Labels have no slope, so they count only where there is nothing else.
  const auto scores_end = sources.end() - label_count;
  const auto with_head = std::find_if(
      sources.begin(), scores_end, [](const MeantOutput& source) { return !source.head.empty(); });
  return with_head == scores_end ? sources[0] : *with_head;
}

}  // namespace kinkbound::io

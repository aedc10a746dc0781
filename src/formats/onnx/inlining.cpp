#include "formats/onnx/inlining.hpp"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <functional>

#include "formats/containers/file.hpp"
#include "formats/onnx/operators.hpp"
#include "kinkbound_onnx.pb.h"

// NOLINTBEGIN(misc-no-recursion): calls nest up to kMaxCallDepth, and protobuf limits graphs
namespace kinkbound::io {
namespace {

constexpr int kMaxCallDepth = 32;
constexpr size_t kMaxCopiedBytes = size_t{1} << 30;
/// The numbers of fields that are newer than the schema which Debian 12 has.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

using Renaming = std::function<std::string(const std::string&)>;
using Attributes = std::map<std::string, onnx::AttributeProto>;

/// The bytes of each occurrence of a field, whether or not the schema knows it.
std::vector<std::string> raw_fields(const google::protobuf::MessageLite& message, int number) {
  using Wire = google::protobuf::internal::WireFormatLite;
  const std::string bytes = message.SerializeAsString();
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  std::vector<std::string> found;
  while (const std::uint32_t tag = stream.ReadTag()) {
    const bool wanted = tag == Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED);
    require(
        wanted ? Wire::ReadBytes(&stream, &found.emplace_back()) : Wire::SkipField(&stream, tag),
        "a local function is damaged");
  }
  return found;
}

std::string raw_text(const google::protobuf::MessageLite& message, int number) {
  const std::vector<std::string> found = raw_fields(message, number);
  return found.empty() ? "" : found.back();
}

void rename_in(onnx::NodeProto& node, const Renaming& renamed);

void rename_in(onnx::GraphProto& graph, const Renaming& renamed) {
  const auto rename = [&](auto& named) { named.set_name(renamed(named.name())); };
  std::ranges::for_each(*graph.mutable_input(), rename);
  std::ranges::for_each(*graph.mutable_output(), rename);
  std::ranges::for_each(*graph.mutable_initializer(), rename);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    rename_in(node, renamed);
  }
}

void rename_in(onnx::NodeProto& node, const Renaming& renamed) {
  for (auto* names : {node.mutable_input(), node.mutable_output()}) {
    for (std::string& name : *names) {
      name = name.empty() ? name : renamed(name);
    }
  }
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) {
      rename_in(*attribute.mutable_g(), renamed);
    }
  }
}

/// An attribute that refers to one which the call leaves out is left out too.
void fill_in_attributes(onnx::NodeProto& node, const Attributes& given,
                        const std::function<void(size_t)>& spend) {
  google::protobuf::RepeatedPtrField<onnx::AttributeProto> filled;
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) {
      for (onnx::NodeProto& inner : *attribute.mutable_g()->mutable_node()) {
        fill_in_attributes(inner, given, spend);
      }
    }
    if (attribute.ref_attr_name().empty()) {
      filled.Add()->Swap(&attribute);
    } else if (const auto found = given.find(attribute.ref_attr_name()); found != given.end()) {
      spend(found->second.ByteSizeLong());
      (*filled.Add() = found->second).set_name(attribute.name());
    }
  }
  node.mutable_attribute()->Swap(&filled);
}

Attributes attributes_of_call(const onnx::NodeProto& call, const onnx::FunctionProto& function) {
  Attributes attributes;
  for (const std::string& bytes : raw_fields(function, kFunctionDefaultsField)) {
    onnx::AttributeProto attribute;
    require(attribute.ParseFromString(bytes), "a local function is damaged");
    attributes[attribute.name()] = attribute;
  }
  for (const onnx::AttributeProto& attribute : call.attribute()) {
    attributes[attribute.name()] = attribute;
  }
  return attributes;
}

/// A model that only calls functions need not name the standard operators itself.
void adopt_opset(onnx::ModelProto& model, const onnx::FunctionProto& function) {
  const auto is_standard = [](const auto& opset) { return is_standard_domain(opset.domain()); };
  const auto inner = std::ranges::find_if(function.opset_import(), is_standard);
  const auto outer = std::ranges::find_if(model.opset_import(), is_standard);
  if (inner == function.opset_import().end()) {
    return;
  }
  if (outer == model.opset_import().end()) {
    *model.add_opset_import() = *inner;
    return;
  }
  // These are the versions at which an operator that is read changed its meaning.
  for (const Index change : {7, 11, 13}) {
    require((inner->version() < change) == (outer->version() < change),
            "the local function {} has opset {}, and the model has opset {}",
            in_quotes(function.name()), inner->version(), outer->version());
  }
}

}  // namespace

/// Gathers the graph's new list of nodes.
class Inliner::Expansion {
 public:
  explicit Expansion(Inliner& inliner) : inliner_(inliner) {}

  void add(onnx::NodeProto node, int depth = 0) {
    if (const onnx::FunctionProto* function = called_by(node)) {
      add_call(node, *function, depth + 1);
    } else {
      nodes.Add()->Swap(&node);
    }
  }

  /// A tensor that is defined in a scope gets a mark of that scope.
  std::string new_mark() { return fmt::format(" in scope {}", ++inliner_.scopes_); }

  /// An output may be an input, or be given twice, so it is copied rather than renamed.
  void add_results(const onnx::NodeProto& caller, const std::vector<std::string>& results) {
    require(std::cmp_less_equal(caller.output_size(), results.size()),
            "{} has {} outputs, and is given {}", node_text(caller), caller.output_size(),
            results.size());
    for (int i = 0; i < caller.output_size(); ++i) {
      spend(results[i].size() + caller.name().size());
      onnx::NodeProto& copy = *nodes.Add();
      copy.set_name(caller.name());
      copy.set_op_type("Identity");
      copy.add_input(results[i]);
      copy.add_output(caller.output(i));
    }
  }

  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;

 private:
  [[nodiscard]] const onnx::FunctionProto* called_by(const onnx::NodeProto& node) const {
    const auto& functions = inliner_.functions_;
    const auto first = functions.lower_bound({node.domain(), node.op_type(), ""});
    if (node.output_size() == 0 || first == functions.end() ||
        first->second->domain() != node.domain() || first->second->name() != node.op_type()) {
      return nullptr;
    }
    require(!is_standard_domain(node.domain()) || find_operator(node.op_type()) == nullptr,
            "{} is both a standard operator and a local function", node_text(node));
    const auto found =
        functions.find({node.domain(), node.op_type(), raw_text(node, kNodeOverloadField)});
    require(found != functions.end(), "{} calls an overload that the file lacks", node_text(node));
    return found->second;
  }

  void spend(size_t bytes) {
    inliner_.copied_bytes_ += bytes;
    require(
        ++inliner_.copied_nodes_ <= 4 * kMaxOnnxNodes && nodes.size() <= kMaxOnnxNodes &&
            inliner_.copied_bytes_ <= kMaxCopiedBytes,
        "with its local functions written out, the graph is over the limit of {} nodes or {} MiB",
        kMaxOnnxNodes, kMaxCopiedBytes >> 20U);
  }

  void add_call(const onnx::NodeProto& call, const onnx::FunctionProto& function, int depth) {
    require(depth <= kMaxCallDepth, "local functions nest past the limit of {} levels",
            kMaxCallDepth);
    require(call.input_size() <= function.input_size(), "{} has {} inputs, but takes at most {}",
            node_text(call), call.input_size(), function.input_size());
    spend(function.ByteSizeLong());
    adopt_opset(inliner_.model_, function);
    std::map<std::string, std::string> arguments;
    for (int i = 0; i < function.input_size(); ++i) {
      arguments[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    }
    const Renaming renamed = [&, mark = new_mark()](const std::string& name) {
      const auto found = arguments.find(name);
      inliner_.copied_bytes_ += found != arguments.end() ? found->second.size() : mark.size();
      require(inliner_.copied_bytes_ <= kMaxCopiedBytes, "the names of tensors are over the limit");
      return found != arguments.end() ? found->second : name + mark;
    };
    const Attributes attributes = attributes_of_call(call, function);
    for (onnx::NodeProto node : function.node()) {
      spend(0);
      rename_in(node, renamed);
      fill_in_attributes(node, attributes, [&](size_t bytes) { spend(bytes); });
      add(std::move(node), depth);
    }
    std::vector<std::string> results;
    std::ranges::transform(function.output(), std::back_inserter(results), renamed);
    add_results(call, results);
  }

  Inliner& inliner_;
};

Inliner::Inliner(onnx::ModelProto& model) : model_(model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    const std::tuple key(function.domain(), function.name(),
                         raw_text(function, kFunctionOverloadField));
    require(functions_.emplace(key, &function).second, "the local function {} is defined twice",
            in_quotes(function.name()));
  }
}

void Inliner::expand_calls() {
  if (functions_.empty()) {
    return;
  }
  Expansion expansion(*this);
  for (onnx::NodeProto& node : *model_.mutable_graph()->mutable_node()) {
    expansion.add(std::move(node));
  }
  model_.mutable_graph()->mutable_node()->Swap(&expansion.nodes);
}

void Inliner::take_branch(int place, bool condition) {
  onnx::GraphProto& graph = *model_.mutable_graph();
  const onnx::NodeProto choice = graph.node(place);
  const auto attribute = std::ranges::find(
      choice.attribute(), condition ? "then_branch" : "else_branch", &onnx::AttributeProto::name);
  require(attribute != choice.attribute().end() && attribute->g().sparse_initializer_size() == 0,
          "{} lacks a branch that is read", node_text(choice));
  onnx::GraphProto branch = attribute->g();
  std::set<std::string> own;
  for (const onnx::TensorProto& tensor : branch.initializer()) {
    own.insert(tensor.name());
  }
  for (const onnx::NodeProto& node : branch.node()) {
    own.insert(node.output().begin(), node.output().end());
  }
  Expansion expansion(*this);
  rename_in(branch, [&, mark = expansion.new_mark()](const std::string& name) {
    return own.contains(name) ? name + mark : name;
  });
  graph.mutable_initializer()->MergeFrom(branch.initializer());
  for (int i = 0; i < graph.node_size(); ++i) {
    if (i != place) {
      expansion.nodes.Add()->Swap(graph.mutable_node(i));
      continue;
    }
    for (onnx::NodeProto& node : *branch.mutable_node()) {
      expansion.add(std::move(node));
    }
    std::vector<std::string> results;
    std::ranges::transform(branch.output(), std::back_inserter(results),
                           &onnx::ValueInfoProto::name);
    expansion.add_results(choice, results);
  }
  graph.mutable_node()->Swap(&expansion.nodes);
}

}  // namespace kinkbound::io
// NOLINTEND(misc-no-recursion)

#include "formats/onnx/assemble.hpp"

#include <algorithm>

#include "formats/onnx/batch.hpp"

namespace kinkbound::io {
namespace {

bool reduce_to_block(LinearMap& map, Index copies, bool stacked) {
  std::optional<LinearMap> block = map.repeated_block(copies, stacked);
  if (block) {
    map = std::move(*block);
  }
  return block.has_value();
}

bool reduce_group(HiddenGroup& group, Index copies) {
  if (!reduce_to_block(group.weight, copies, false) || !reduce_to_block(group.bias, copies, true)) {
    return false;
  }
  std::vector<Activation>& all = group.activations;
  const Index kept = all.size() == 1 ? 1 : group.weight.rows();
  const bool repeats = std::equal(all.begin() + kept, all.end(), all.begin());
  all.resize(kept);
  return repeats;
}

// Changes nothing unless every part of the function repeats.
bool reduce_batch(Tensor& output, std::vector<HiddenGroup>& groups, Index copies) {
  Tensor one_output = output;
  std::vector<HiddenGroup> one_groups = groups;
  if (!reduce_to_block(one_output.offset, copies, true)) {
    return false;
  }
  for (auto& [source, term] : one_output.terms) {
    if (!reduce_to_block(term, copies, false) ||
        (source != kInput && !reduce_group(one_groups[source], copies))) {
      return false;
    }
  }
  output = std::move(one_output);
  groups = std::move(one_groups);
  return true;
}

bool any_rounding(const Tensor& output, const std::vector<HiddenGroup>& groups) {
  return output.rounded() || std::ranges::any_of(groups, [](const HiddenGroup& group) {
           return group.weight.rounded() || group.bias.rounded();
         });
}

// The terms of `output` are all hidden.
void set_hidden_layer(Network& network, Tensor& output, std::vector<HiddenGroup>& groups,
                      Index inputs) {
  if (output.terms.size() == 1) {
    auto& [source, term] = *output.terms.begin();
    network.hidden_weight = std::move(groups[source].weight).to_matrix();
    network.hidden_bias = std::move(groups[source].bias).to_matrix();
    network.output_weight = std::move(term).to_matrix();
    network.activations = std::move(groups[source].activations);
    return;
  }
  Index width = 0;
  for (const auto& [source, term] : output.terms) {
    width += term.cols();
  }
  element_count(Shape{width, std::max(inputs, output.size())});
  network.hidden_weight.resize(width, inputs);
  network.hidden_bias.resize(width);
  network.output_weight.resize(output.size(), width);
  std::vector<Activation> activations;
  for (auto& [source, term] : output.terms) {
    HiddenGroup& group = groups[source];
    const Index first = std::ssize(activations);
    const Index units = term.cols();
    network.hidden_weight.middleRows(first, units) = std::move(group.weight).to_matrix();
    network.hidden_bias.segment(first, units) = std::move(group.bias).to_matrix();
    network.output_weight.middleCols(first, units) = std::move(term).to_matrix();
    for (Index unit = 0; unit < units; ++unit) {
      activations.push_back(group.activations[group.activations.size() == 1 ? 0 : unit]);
    }
  }
  if (std::ranges::adjacent_find(activations, std::not_equal_to()) == activations.end()) {
    activations.resize(1);
  }
  network.activations = std::move(activations);
}

}  // namespace

GraphModel assemble(Tensor output, Reading reading, const Shape& input_shape) {
  Index inputs = element_count(input_shape);
  const Index batch = input_shape.size() >= 2 ? input_shape[0] : 1;
  if (batch > 1 && reduce_batch(output, reading.groups, batch)) {
    inputs /= batch;
    note_fixed_batch(batch, reading);
  }
  if (any_rounding(output, reading.groups)) {
    reading.assume("consecutive affine steps are multiplied out in float64, with its rounding");
  }

  Model model;
  if (auto skip = output.terms.extract(kInput)) {
    model.network.skip = std::move(skip.mapped()).to_matrix();
  }
  set_hidden_layer(model.network, output, reading.groups, inputs);
  model.network.output_bias = std::move(output.offset).to_matrix();
  GraphModel result = reading.added_to(std::move(model));
  result.head.steps = std::move(output.head);
  return result;
}

}  // namespace kinkbound::io

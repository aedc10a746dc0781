#include "analysis/audit/floors.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/audit/layers.hpp"
#include "model/question.hpp"
#include "model/ridge/kink_form.hpp"
#include "paper/law/floor_request.hpp"
#include "proof/rows/places.hpp"

namespace kinkbound::auditing {
namespace {

using proof::distance_from_sphere;
using proof::holds_sphere;
using proof::output_shift;

/// Logits are far from one-hot labels, so their error forces nothing. Margins do. This takes the
/// better half of the rows that are right.
RowsFloor margin_floor(const Subject& subject, double shift, const DataFloorOptions& options) {
  const Targets& targets = subject.targets;
  std::vector<std::pair<double, Index>> right;
  for (Index row = 0; row < subject.data.size(); ++row) {
    const double margin = least_margin_below(subject.outputs, row, targets.row_classes[row], shift);
    if (margin > 0) {
      right.emplace_back(margin, row);
    }
  }
  if (right.size() < 2) {
    return {.rows = subject.data.size()};
  }
  std::ranges::sort(right, std::greater());
  const double margin = right[right.size() / 2].first;
  std::erase_if(right, [&](const auto& entry) { return entry.first < margin; });
  Dataset half{Matrix(right.size(), subject.data.inputs.cols()),
               Matrix(right.size(), targets.values.cols())};
  for (Index k = 0; k < half.size(); ++k) {
    half.inputs.row(k) = subject.data.inputs.row(right[k].second);
    half.labels.row(k) = targets.values.row(right[k].second);
  }
  RowsFloor floor{data_floor(half, options), margin, half.size()};
  floor.result.floor = proof::floor_at_margin(floor.result.floor, margin);
  floor.result.fit_constant.reset();
  for (ForcingPair& pair : floor.result.pairs) {
    pair.first = right[pair.first].second;
    pair.second = right[pair.second].second;
  }
  return floor;
}

RowsFloor error_floor(const Subject& subject, double shift, DataFloorOptions options) {
  const Dataset& data = subject.data;
  options.mse = mean_error_above(subject.outputs, subject.targets.values, shift);
  if (!std::isfinite(options.mse)) {
    return {.rows = data.size()};
  }
  return {.result = subject.targets.classes.empty()
                        ? data_floor(data, options)
                        : data_floor({data.inputs, subject.targets.values}, options),
          .rows = data.size()};
}

/// `size` holds the layers and their norms, unless the network has two.
LawAudit measured_law(const Subject& subject, FloorOptions size, InputLaw inputs, bool coins,
                      const Domain& domain) {
  const Graph& graph = subject.graph;
  const bool sphere = inputs == InputLaw::sphere;
  const double distance = sphere ? distance_from_sphere(subject.data.inputs).value_or(0) : 0;
  const double error = mean_error_above(subject.outputs, subject.targets.values,
                                        output_shift(subject.graph, distance));
  Question question;
  question.domain = sphere ? Domain::sphere() : Domain::ball(2);
  LawAudit law{std::move(size), {}};
  LawSetting& setting = law.options.setting;
  setting.samples = subject.data.size();
  setting.dim = graph.inputs();
  setting.inputs = inputs;
  setting.noise = coins ? std::nullopt : subject.options.noise;
  setting.mse = std::min(1.0, error);
  setting.outputs = graph.outputs();
  setting.delta = subject.options.delta;
  if (const Network* network = graph.two_layer()) {
    law.options.kinks = kink_form(*network, checked_question(*network, question)).kink_count();
  } else if (law.options.hidden.empty()) {
    law.options.kinks = 0;
  }
  law.options.measured = true;
  law.result = law_floor(law.options);
  law.comparable = holds_sphere(domain, sphere ? 1 : 2);
  return law;
}

void mark_violated(std::vector<Hypothesis>& all, std::string_view name, std::string evidence) {
  Hypothesis& hypothesis = *std::ranges::find(all, name, &Hypothesis::name);
  hypothesis.state = Hypothesis::State::violated;
  hypothesis.evidence = std::move(evidence);
}

}  // namespace

RowsFloor rows_floor(const Subject& subject, const Domain& domain, double seconds) {
  const Matrix& inputs = subject.data.inputs;
  const std::vector<bool> inside = proof::rows_inside(domain, inputs);
  const bool all_inside = std::find(inside.begin(), inside.end(), false) == inside.end();
  const double distance =
      !all_inside && holds_sphere(domain, 1) ? distance_from_sphere(inputs).value_or(0) : 0;
  const double shift = output_shift(subject.graph, distance);

  const Matrix& targets = subject.targets.values;
  const bool by_error = subject.targets.classes.empty() ||
                        mean_square_error(subject.outputs.value, targets) < mean_variance(targets);
  const DataFloorOptions options{.time_limit = seconds, .run = subject.run("data floor")};
  RowsFloor floor =
      by_error ? error_floor(subject, shift, options) : margin_floor(subject, shift, options);
  floor.result.floor = proof::floor_on_sphere(floor.result.floor, distance);
  floor.comparable = all_inside || distance > 0;
  return floor;
}

void apply_law(const Subject& subject, const InputCheck& inputs, AuditResult& result) {
  const Matrix& targets = subject.targets.values;
  const bool coins = taken_for_coins(targets, subject.options.noise);
  const std::optional<double> level = coins ? 1 : subject.options.noise;
  std::vector<Hypothesis>& all = result.hypotheses;
  all = {inputs.hypothesis, check_independence(subject.data.inputs), check_labels(targets),
         check_noise(subject.data.inputs, inputs.law.has_value(), targets, subject.options.noise),
         check_error(result.mse, result.label_variance, level)};
  const Network* network = subject.graph.two_layer();
  const auto chain = network != nullptr ? std::nullopt : dense_chain(subject.graph);
  all.push_back(network != nullptr ? check_activation(*network) : check_layers(chain));
  if (!level || !inputs.law ||
      std::ranges::count(all, Hypothesis::State::violated, &Hypothesis::state) > 0) {
    return;
  }
  FloorOptions size;
  if (chain && !chain->empty()) {
    size.hidden = *chain;
    size.norms = chain_norms(subject.graph);
    if (std::ranges::max(size.norms) > law::kLargestLayerNorm) {
      mark_violated(all, "layers", fmt::format("a norm is above {}", law::kLargestLayerNorm));
      return;
    }
  }
  LawAudit law = measured_law(subject, std::move(size), *inputs.law, coins, result.domain);
  if (const std::optional<FailedHypothesis>& failed = law.result.failed_hypothesis) {
    mark_violated(all, failed->name == "below_noise" ? "error" : "inputs", failed->reason);
  } else if (!law.result.fit_possible ||
             (law.comparable && law.result.floor > result.constant.bracket.upper())) {
    mark_violated(all, "noise",
                  fmt::format("at level {} the law rules out this very network, so the labels are "
                              "less noisy or another hypothesis fails",
                              *level));
  } else {
    result.law = std::move(law);
  }
}

}  // namespace kinkbound::auditing

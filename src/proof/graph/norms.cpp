#include "proof/graph/norms.hpp"

#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/selection.hpp"
#include "proof/graph/step_norm.hpp"

namespace kinkbound::proof {
namespace {

bool is_usable_weight(double value) { return value >= 1e-250 && value <= 1e250; }

double steepest(const GraphProblem& problem, const Ranges& ranges, Index index, Index entry) {
  return problem.nodes[index].has_units()
             ? magnitude(ranges.units[problem.first_unit[index] + entry].slopes)
             : 1;
}

class WayBack {
 public:
  WayBack(const GraphProblem& problem, const NormAdvice& advice, double safety_factor)
      : problem_(problem),
        advice_(advice),
        selections_(problem),
        weights_(Vector::Zero(problem.first_value.back())),
        share_(safety_factor * chain_error(problem.longest_chain)) {}

  [[nodiscard]] auto weights(Index node) {
    return weights_.segment(problem_.first_value[node], problem_.nodes[node].size());
  }

  /// Each weight is a rounded sum of positive terms, so one factor a node covers all rounding.
  void round_up(Index node) {
    auto own = weights(node).array();
    own = (own > 0).select(own * (1 + share_) + kUnderflow, own);
  }

  bool pass(Index index, const Ranges& ranges) {
    const GraphNode& node = problem_.nodes[index];
    auto own = weights(index);
    round_up(index);
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      const double slope = steepest(problem_, ranges, index, j);
      own[j] = slope == 0 || own[j] == 0 ? 0 : own[j] * slope * slope + kUnderflow;
    }
    if (!own.allFinite()) {
      return false;
    }
    if (pass_selection(index)) {
      return true;
    }
    std::vector<double> shares(node.terms.size(), 1);
    for (Index term = 0; term < std::ssize(shares) && shares.size() > 1; ++term) {
      shares[term] = advice_.share(index, term);
    }
    const double total = sum_above(shares.data(), std::ssize(shares));
    for (Index term = 0; term < std::ssize(shares); ++term) {
      if (!is_usable_weight(shares[term]) || !pass_term(index, term, total / shares[term] * own)) {
        return false;
      }
    }
    return true;
  }

 private:
  bool pass_selection(Index index) {
    const auto own = weights(index);
    handed_on_.clear();
    for (Index j = 0; j < own.size(); ++j) {
      const std::vector<Index>* values = own[j] == 0 ? &none_ : selections_.of(index, j);
      if (values == nullptr) {
        return false;
      }
      for (const Index value : *values) {
        handed_on_.emplace_back(value, own[j]);
      }
    }
    for (const auto& [value, weight] : handed_on_) {
      weights_[value] += weight;
    }
    return true;
  }

  bool pass_term(Index index, Index term, const Vector& given) {
    const auto& [source, step] = problem_.nodes[index].terms[term];
    if (!has_step_norm(step)) {
      // (sum of a t)^2 <= (sum of |a|) (sum of |a| t^2).
      Vector sums = Vector::Zero(step.rows());
      step.add_absolute(sums, Vector::Ones(step.cols()));
      Vector added = Vector::Constant(step.cols(), kUnderflow);
      step.add_absolute_transposed(added, given.cwiseProduct(sums).array() + kUnderflow);
      weights(source) += added;
      return true;
    }
    const ChannelAreas areas = channel_areas(step);
    const Eigen::Map<const Matrix> by_channel(given.data(), step.rows() / areas.output,
                                              areas.output);
    if (!given.allFinite()) {
      return false;
    }
    const Vector stated =
        advice_.input_weights(index, term, by_channel.rowwise().maxCoeff().cwiseSqrt());
    if (stated.size() * areas.input != step.cols()) {
      return false;
    }
    for (Index channel = 0; channel < stated.size(); ++channel) {
      weights(source).segment(channel * areas.input, areas.input).array() += stated[channel];
    }
    return true;
  }

  const GraphProblem& problem_;
  const NormAdvice& advice_;
  Selections selections_;
  Vector weights_;
  double share_;
  std::vector<std::pair<Index, double>> handed_on_;
  const std::vector<Index> none_{};
};

/// From the inf-norm: bounds each tangent's size, node by node. A node that only selects takes the
/// largest of what it may select, where the triangle claim would add three terms for a maximum.
Vector largest_tangents(const GraphProblem& problem, const Ranges& ranges, double share) {
  Selections selections(problem);
  Vector sizes = Vector::Zero(problem.first_value.back());
  sizes.head(problem.inputs()) = problem.slices.input_scales();
  for (Index index = 1; index < problem.size(); ++index) {
    const GraphNode& node = problem.nodes[index];
    Vector sums = Vector::Zero(node.size());
    for (const auto& [source, step] : node.terms) {
      step.add_absolute(sums, sizes.segment(problem.first_value[source], step.cols()));
    }
    for (Index j = 0; j < node.size(); ++j) {
      sums[j] = sums[j] * (1 + share) + kUnderflow;
      if (const std::vector<Index>* values = selections.of(index, j)) {
        sums[j] = values->empty() ? 0 : largest_entry(sizes(*values));
      }
      sizes[problem.first_value[index] + j] = above(sums[j] * steepest(problem, ranges, index, j));
    }
  }
  return sizes.tail(problem.outputs());
}

/// Into the 1-norm: the same for the adjoints, of which each value that may be selected gets all.
Vector largest_adjoints(const GraphProblem& problem, const Ranges& ranges, double share) {
  Selections selections(problem);
  Vector sizes = Vector::Zero(problem.first_value.back());
  sizes.tail(problem.outputs()).setOnes();
  for (Index index = problem.size() - 1; index > 0; --index) {
    const GraphNode& node = problem.nodes[index];
    Vector own = sizes.segment(problem.first_value[index], node.size()) * (1 + share);
    for (Index j = 0; j < node.size(); ++j) {
      own[j] = own[j] == 0 ? 0 : above((own[j] + kUnderflow) * steepest(problem, ranges, index, j));
      if (const std::vector<Index>* values = own[j] == 0 ? nullptr : selections.of(index, j)) {
        sizes(*values).array() += std::exchange(own[j], 0);
      }
    }
    for (const auto& [source, step] : node.terms) {
      Vector added = Vector::Constant(step.cols(), kUnderflow);
      step.add_absolute_transposed(added, own);
      sizes.segment(problem.first_value[source], step.cols()) += added;
    }
  }
  return sizes.head(problem.inputs()) * (1 + share);
}

/// At most the product of the layers' norms, if both sides have the inf-norm or both the 1-norm.
double bound_by_sums(const GraphProblem& problem, const Ranges& ranges, double safety_factor) {
  const double share = safety_factor * chain_error(problem.longest_chain);
  const JacobianSlices& slices = problem.slices;
  if (slices.input_norm() == Norm::l1) {
    const Vector columns =
        largest_adjoints(problem, ranges, share).cwiseProduct(slices.input_scales());
    return above(largest_entry(columns));
  }
  return length_above(largest_tangents(problem, ranges, share), slices.output_norm());
}

}  // namespace

double bound_by_advice(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                       const NormAdvice& advice, double safety_factor) {
  WayBack way(problem, advice, safety_factor);
  const SidePart outputs = problem.slices.outputs(slices);
  // The squared 1-norm of n numbers is at most n times their squared length.
  const bool summed = problem.slices.output_norm() == Norm::l1;
  way.weights(problem.size() - 1)
      .segment(outputs.entries[0].index, std::ssize(outputs.entries))
      .setConstant(summed ? static_cast<double>(outputs.entries.size()) : 1);
  for (Index index = problem.size() - 1; index > 0; --index) {
    if (problem.stop() || !way.pass(index, ranges)) {
      return kUnproved;
    }
  }
  way.round_up(0);
  const SidePart inputs = problem.slices.inputs(slices);
  Vector lengths(inputs.entries.size());
  for (Index place = 0; place < lengths.size(); ++place) {
    const auto [index, factor] = inputs.entries[place];
    lengths[place] = above(above(std::sqrt(way.weights(0)[index])) * std::abs(factor));
  }
  return length_above(lengths, problem.slices.input_norm() == Norm::linf ? Norm::l2 : Norm::linf);
}

double bound_by_norms(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                      const Claim& claim, double safety_factor) {
  std::span<const double> stated = claim.scales;
  const auto take = [&](Index count) -> Vector {
    if (count > std::ssize(stated)) {
      return {};
    }
    return Eigen::Map<const Vector>(std::exchange(stated, stated.subspan(count)).data(), count);
  };
  const NormAdvice advice{
      [&](Index /*node*/, Index /*term*/) { return take(1).sum(); },
      [&](Index node, Index term, const Vector& output_scales) {
        const LinearOperator& step = problem.nodes[node].terms[term].step;
        const Vector weights = take(step.cols() / channel_areas(step).input);
        const bool holds = weights.size() > 0 && std::ranges::all_of(weights, is_usable_weight) &&
                           prove_step_norm(step, output_scales, weights.cwiseSqrt().cwiseInverse(),
                                           {1, 1, safety_factor, problem.stop}) == 1;
        return holds ? weights : Vector();
      }};
  const double bound = bound_by_advice(problem, ranges, slices, advice, safety_factor);
  const double summed =
      claim.scales.empty() ? bound_by_sums(problem, ranges, safety_factor) : kUnproved;
  return summed < bound ? summed : stated.empty() ? bound : kUnproved;
}

}  // namespace kinkbound::proof

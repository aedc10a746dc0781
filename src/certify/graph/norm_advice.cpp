#include "certify/graph/norm_advice.hpp"

#include "certify/norm_product.hpp"
#include "proof/graph/norms.hpp"
#include "proof/graph/step_norm.hpp"

namespace kinkbound {
namespace {

/// Of a norm, at each try that fails.
constexpr double kNormGrowth = 1.004;
/// Of the largest, so that no channel's scale vanishes.
constexpr double kLeastChannelShare = 1e-6;
/// 1/4 would be best for the Frobenius norm, but overdoes it for the 2-norm.
constexpr double kBalancingPower = 0.125;
/// Shares need only rough norms.
constexpr double kRoughTolerance = 0.03;

/// The step with every entry squared, or its transpose, times a vector.
Vector squared_product(const LinearOperator& step, const Vector& vector, bool transpose) {
  Vector sums = Vector::Zero(transpose ? step.cols() : step.rows());
  if (step.is_convolution()) {
    const LinearOperator squared =
        step.with_weight(std::make_shared<const Matrix>(step.weight().cwiseAbs2()));
    transpose ? squared.add_absolute_transposed(sums, vector) : squared.add_absolute(sums, vector);
    return sums;
  }
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index column, double weight) {
      sums[transpose ? column : row] += weight * weight * vector[transpose ? row : column];
    });
  }
  return sums;
}

Vector kept_from_zero(const Vector& values) {
  return values.array() + (kLeastChannelShare * values.maxCoeff() + 1e-200);
}

Vector channel_means(const Vector& values, Index area) {
  return Eigen::Map<const Matrix>(values.data(), values.size() / area, area).rowwise().mean();
}

Vector over_entries(const Vector& channels, Index area) {
  return channels.transpose().replicate(area, 1).reshaped<Eigen::ColMajor>();
}

class NormAdviser {
 public:
  /// Estimates how large each entry's tangent is for a random input, and each term's at worst.
  explicit NormAdviser(const proof::GraphProblem& problem)
      : problem_(problem), variances_{Vector::Ones(problem.inputs())}, shares_(1), mixed_{false} {
    std::vector<double> worst{1};
    for (const GraphNode& node : std::span(problem.nodes).subspan(1)) {
      if (problem.stop()) {
        return;
      }
      Vector variance = Vector::Zero(node.size());
      bool mixed = false;
      for (const auto& [source, step] : node.terms) {
        variance += squared_product(step, variances_[source], false);
        mixed = mixed || mixed_[source] || proof::has_step_norm(step);
      }
      variances_.push_back(kept_from_zero(variance));
      mixed_.push_back(mixed);
      shares_.emplace_back();
      worst.push_back(0);
      for (const auto& [source, step] : node.terms) {
        const double gain = estimate_norm(step, variances_.back().cwiseSqrt().cwiseInverse(),
                                          variances_[source].cwiseSqrt(), kRoughTolerance);
        worst.back() += shares_.back().emplace_back(gain * worst[source] + 1e-100);
      }
    }
  }

  [[nodiscard]] double share(Index node, Index term) const { return shares_[node][term]; }

  // Between two steps, a channel's weight evens out its column in the one and its row in the
  // other. Before the first step only the largest weight counts, so there all are equal.
  [[nodiscard]] Vector input_weights(Index node, Index term, const Vector& output_scales) const {
    const auto& [source, step] = problem_.nodes[node].terms[term];
    const proof::ChannelAreas areas = proof::channel_areas(step);
    const Vector row_scales = over_entries(output_scales, areas.output);
    Vector scales = Vector::Ones(step.cols() / areas.input);
    if (mixed_[source]) {
      const Vector columns = squared_product(step, row_scales.cwiseAbs2(), true);
      scales = channel_means(variances_[source], areas.input)
                   .cwiseQuotient(kept_from_zero(channel_means(columns, areas.input)));
      scales = (scales / scales.maxCoeff()).array().pow(kBalancingPower);
    }
    const double estimate =
        estimate_norm(step, row_scales, over_entries(scales, areas.input), 1e-3);
    const double norm = proof::prove_step_norm(step, output_scales, scales,
                                               {estimate * kNormGrowth + 1e-100, kNormGrowth,
                                                proof::kSafetyFactorWhenFinding, problem_.stop});
    return (1 + 1e-6) * (norm * scales.cwiseInverse()).cwiseAbs2();
  }

 private:
  const proof::GraphProblem& problem_;
  std::vector<Vector> variances_;
  std::vector<std::vector<double>> shares_;
  /// For each node: whether a dense step or a convolution leads to it.
  std::vector<bool> mixed_;
};

}  // namespace

void prove_by_norms(proof::GraphCursor& cursor) {
  const proof::GraphProblem& problem = cursor.region().problem();
  proof::Claim claim;
  claim.reset(proof::Claim::Kind::norms);
  if (problem.slices.input_norm() != Norm::l2) {
    cursor.prove(claim, 0);
  }
  const NormAdviser adviser(problem);
  const proof::NormAdvice advice{
      [&](Index node, Index term) { return claim.scales.emplace_back(adviser.share(node, term)); },
      [&](Index node, Index term, const Vector& output_scales) {
        Vector weights = adviser.input_weights(node, term, output_scales);
        claim.scales.insert(claim.scales.end(), weights.begin(), weights.end());
        return weights;
      }};
  if (proof::bound_by_advice(problem, cursor.ranges(), cursor.region().slices(), advice,
                             proof::kSafetyFactorWhenFinding) < cursor.bound()) {
    cursor.prove(claim, 0);
  }
}

}  // namespace kinkbound

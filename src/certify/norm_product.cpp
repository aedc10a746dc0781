#include "certify/norm_product.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/spectral_estimate.hpp"
#include "certify/graph/cost.hpp"
#include "certify/vectors.hpp"
#include "proof/activations/smooth.hpp"
#include "proof/graph/selection.hpp"

namespace kinkbound {
namespace {

Vector apply_to(const LinearOperator& step, const Vector& vector, bool transpose) {
  Vector image(transpose ? step.cols() : step.rows());
  const View<double> out(image.data(), image.size(), 1, 1);
  const View<const double> in(vector.data(), vector.size(), 1, 1);
  transpose ? step.apply_transposed(out, in, false) : step.apply(out, in, false);
  return image;
}

struct ScaledStep {
  const LinearOperator& step;
  const Vector& row_scales;
  const Vector& column_scales;

  [[nodiscard]] Index rows() const { return step.rows(); }
  [[nodiscard]] Index cols() const { return step.cols(); }
};

Vector apply_to(const ScaledStep& scaled, const Vector& vector, bool transpose) {
  const Vector& before = transpose ? scaled.row_scales : scaled.column_scales;
  const Vector& after = transpose ? scaled.column_scales : scaled.row_scales;
  return after.cwiseProduct(apply_to(scaled.step, before.cwiseProduct(vector), transpose));
}

template <typename Rows>
Vector apply_to(const Rows& matrix, const Vector& vector, bool transpose) {
  return transpose ? witness::combine(matrix, vector) : witness::times(matrix, vector);
}

template <typename Rows>
double spectral_norm(const Rows& matrix, double tolerance = 1e-5) {
  constexpr int kMostProducts = 60;
  Vector start(matrix.cols());
  Random(0).fill_normal(start);
  const auto map = [&](const Vector& vector, bool back) { return apply_to(matrix, vector, back); };
  return estimate_spectral_norm(map, start.normalized(), {tolerance, kMostProducts}).norm;
}

double operator_norm(const Matrix& matrix, Norm norm) {
  if (matrix.size() == 0) {
    return 0;
  }
  if (norm == Norm::l2) {
    const auto sparse = sparse_if_faster(matrix);
    return sparse ? spectral_norm(*sparse) : spectral_norm(matrix);
  }
  return norm == Norm::linf ? matrix.cwiseAbs().rowwise().sum().maxCoeff()
                            : matrix.cwiseAbs().colwise().sum().maxCoeff();
}

double operator_norm(const LinearOperator& step, Norm norm, bool hurried) {
  // A deep network has many layers, and only the first digits of their product are of interest.
  const double tolerance = hurried ? 0.1 : 3e-4;
  if (norm == Norm::l2) {
    const bool dense = step.kind() == LinearOperator::Kind::dense;
    return dense ? spectral_norm(step.weight(), tolerance) : spectral_norm(step, tolerance);
  }
  const bool by_rows = norm == Norm::linf;
  Vector sums = Vector::Zero(by_rows ? step.rows() : step.cols());
  const Vector ones = Vector::Ones(by_rows ? step.cols() : step.rows());
  by_rows ? step.add_absolute(sums, ones) : step.add_absolute_transposed(sums, ones);
  return sums.maxCoeff();
}

/// Through a node that only selects, such as a max pooling, whose norm follows from how often it
/// reads an entry. None for any other node.
std::optional<double> product_of_selection(const proof::GraphProblem& problem, Index index,
                                           proof::Selections& selections,
                                           const std::vector<double>& products, Norm norm) {
  constexpr Index kQuickEntries = 10000;
  std::vector<Index> read;
  for (Index j = 0; j < problem.nodes[index].size(); ++j) {
    const std::vector<Index>* values = selections.of(index, j);
    if (values == nullptr || (j == kQuickEntries && problem.stop())) {
      return std::nullopt;
    }
    read.insert(read.end(), values->begin(), values->end());
  }
  std::ranges::sort(read);
  Vector most_reads = Vector::Zero(index);
  for (auto next = read.begin(); next != read.end();) {
    const auto first = std::exchange(
        next, std::find_if(next, read.end(), [&](Index value) { return value != *next; }));
    double& most = most_reads[problem.node_of_value(*first)];
    most = std::max(most, static_cast<double>(next - first));
  }
  const double power = norm == Norm::l2 ? 0.5 : 1;
  const Vector factors =
      norm == Norm::linf ? Vector(most_reads.cwiseMin(1)) : Vector(most_reads.array().pow(power));
  return witness::length(factors.cwiseProduct(Eigen::Map<const Vector>(products.data(), index)),
                         norm);
}

double chosen_norm(const Matrix& matrix, const Question& question) {
  if (matrix.size() > 0 && question.margin) {
    return operator_norm(matrix.row(question.margin->first) - matrix.row(question.margin->second),
                         question.norm);
  }
  if (matrix.size() > 0 && question.output) {
    return operator_norm(matrix.row(*question.output), question.norm);
  }
  return operator_norm(matrix, question.norm);
}

}  // namespace

double estimate_norm(const LinearOperator& step, const Vector& row_scales,
                     const Vector& column_scales, double tolerance) {
  if (step.kind() == LinearOperator::Kind::identity) {
    return row_scales.cwiseProduct(column_scales).maxCoeff();
  }
  return spectral_norm(ScaledStep{step, row_scales, column_scales}, tolerance);
}

double norm_product(const Network& network, const Question& question) {
  double slope = 0;
  for (const Activation& activation : network.activations) {
    slope = std::max(slope, proof::steepest_slope(activation));
  }
  const double product = operator_norm(network.hidden_weight, question.norm) * slope *
                             chosen_norm(network.output_weight, question) +
                         chosen_norm(network.skip, question);
  return std::isfinite(product) ? product : std::numeric_limits<double>::max();
}

double norm_product(const proof::GraphProblem& problem, const Question& question) {
  const Norm norm = question.output_norm ? Norm::l2 : question.norm;
  const Vector& scales = problem.slices.input_scales();
  std::vector<double> products{norm == Norm::l2 && question.norm == Norm::linf ? scales.norm()
                                                                               : scales.maxCoeff()};
  products[0] *= question.output_norm == Norm::l1 ? std::sqrt(problem.outputs()) : 1;
  proof::Selections selections(problem);
  for (Index index = 1; index < problem.size(); ++index) {
    const GraphNode& node = problem.nodes[index];
    const std::optional<double> selected =
        product_of_selection(problem, index, selections, products, norm);
    double sum = selected.value_or(0);
    for (const auto& [source, step] : node.terms) {
      sum += selected ? 0 : operator_norm(step, norm, problem.stop()) * products[source];
    }
    products.push_back(proof::steepest_slope(node) * sum);
  }
  return std::isfinite(products.back()) ? products.back() : std::numeric_limits<double>::max();
}

double norm_product_unless_stopped(const proof::GraphProblem& problem, const Question& question) {
  constexpr double kMostWorkAfterAStop = 1e8;
  return pass_work(problem) > kMostWorkAfterAStop && problem.stop()
             ? std::numeric_limits<double>::infinity()
             : norm_product(problem, question);
}

}  // namespace kinkbound

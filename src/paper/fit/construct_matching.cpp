// Each unit is the least-norm linear form that is a random sign on the positive rows and 0 on the
// others. Their absolute values agree on the rows, while their gradients point different ways.
#include <algorithm>
#include <cmath>

#include "base/blas.hpp"
#include "base/parallel.hpp"
#include "base/run_monitor.hpp"
#include "kinkbound/certify.hpp"
#include "kinkbound/construct.hpp"
#include "model/squared_error.hpp"
#include "paper/fit/sample_rows.hpp"

namespace kinkbound {
namespace matching {
namespace {

constexpr Index kMostRows = 8192;
constexpr Index kColumnsBetweenPolls = 256;
/// Aiming this much under the wanted error keeps it met in float64.
constexpr double kErrorMargin = 1e-9;
/// How far a unit may miss its values on the rows.
constexpr double kSolveTolerance = 1e-6;
constexpr const char* kDependentRows =
    "the rows are linearly dependent, or nearly so: use fewer rows or more inputs";

void require_valid(const Dataset& data, const MatchingOptions& options) {
  validate(data);
  require(data.classes.empty() && data.labels.cols() == 1 && (data.labels.array().abs() == 1).all(),
          "the matching network needs one column of labels that are -1 or 1");
  require(data.size() <= data.inputs.cols(),
          "there are {} rows of {} inputs, but the matching network needs no more rows than inputs",
          data.size(), data.inputs.cols());
  require(data.size() <= kMostRows,
          "the data has {} rows, over the limit of {} for the matching network", data.size(),
          kMostRows);
  require(options.width >= 1, "the width is {}, but must be at least 1", options.width);
  sampling::require_size(options.width, data.inputs.cols(), 2);
  require(options.mse >= 0 && options.mse < 1, "the MSE is {}, but must be at least 0 and below 1",
          options.mse);
}

/// The Cholesky factor of the rows' inner products.
Matrix gram_factor(const Matrix& rows, RunMonitor& monitor) {
  Matrix gram = Matrix::Zero(rows.rows(), rows.rows());
  for (Index first = 0; first < rows.cols(); first += kColumnsBetweenPolls) {
    if (monitor.stopped()) {
      throw Interrupted();
    }
    monitor.report(
        [&] { return fmt::format("inner products: {} of {} inputs", first, rows.cols()); });
    const Index end = std::min(first + kColumnsBetweenPolls, rows.cols());
    add_gram(gram, View<const double>(rows).col_range(first, end));
  }
  require(cholesky(gram), kDependentRows);
  return gram;
}

/// One row for each unit.
Matrix unit_weights(const Dataset& data, const MatchingOptions& options, RunMonitor& monitor) {
  Random random(options.seed, sampling::kConstructionStream);
  Matrix values(options.width, data.size());
  for (Index row = 0; row < data.size(); ++row) {
    for (Index unit = 0; unit < options.width; ++unit) {
      const double sign = random.below(2) == 0 ? -1 : 1;
      values(unit, row) = data.labels(row, 0) > 0 ? sign : 0;
    }
  }
  const Matrix factor = gram_factor(data.inputs, monitor);
  Matrix mixture = values;
  solve_right(mixture, transposed(factor));
  solve_right(mixture, factor);
  Matrix weights = product(mixture, data.inputs);
  const Matrix reached = product(weights, transposed(data.inputs));
  require(((reached - values).array().abs() <= kSolveTolerance).all(), kDependentRows);
  return weights;
}

}  // namespace
}  // namespace matching

Construction construct_matching(const Dataset& data, const MatchingOptions& options) {
  matching::require_valid(data, options);
  const ThreadBudget budget(options.run.threads);
  RunMonitor monitor(options.run);
  Construction built{.kind = Construction::Kind::matching,
                     .network = sampling::blank_network(options.width, 0)};
  Network& network = built.network;
  const double height = 1 - std::sqrt(options.mse) * (1 - matching::kErrorMargin);
  const double weight = 2 * height / static_cast<double>(options.width);
  network.hidden_weight = matching::unit_weights(data, options, monitor);
  network.output_weight.setConstant(weight);
  network.output_bias[0] = -height;
  network.activations = {Activation::named("abs")};

  CertifyOptions proof;
  proof.quick = true;
  proof.run = options.run;
  const CertifyResult constant = certify(network, proof);
  if (constant.status == Status::interrupted) {
    throw Interrupted();
  }
  // The slope of an absolute value jumps by 2.
  built.coefficient = 2 * weight * network.hidden_weight.rowwise().norm().maxCoeff();
  built.slope = constant.bracket.lower();
  built.upper = constant.bracket.upper();
  built.mse = mean_square_error(evaluate(network, data.inputs), data.labels);
  return built;
}

}  // namespace kinkbound

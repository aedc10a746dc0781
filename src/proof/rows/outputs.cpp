// A running error analysis of the forward pass. Each node's values carry two bounds on their error:
// one for each entry, which passes a step A as |A| does, and one on its 2-norm, which passes as the
// spectral norm does. The first does not mind units of very different scales, and the second grows
// far less with depth. Each is cut down to what the other implies.
#include "proof/rows/outputs.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "base/require.hpp"
#include "model/graph.hpp"
#include "proof/activations/smooth.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/arithmetic/spectral_norm.hpp"
#include "proof/values/problem.hpp"

namespace kinkbound::proof {
namespace {

/// Bounds the memory that a node's values take, whatever the number of rows.
constexpr Index kEnclosedValuesPerBlock = Index{1} << 20;
/// Bounds the multiplications between two looks at the caller's `stop`.
constexpr double kEnclosedWorkPerStep = 2e9;
/// Up to this depth, errors grow too little to pay for spectral norms.
constexpr Index kDepthWithoutSpectralNorms = 2;

/// An activation's value at z, and how far that may be from the truth.
std::pair<double, double> enclosed_value(const Activation& activation, double steepest, double z) {
  if (!activation.is_piecewise_linear()) {
    const auto [low, high] = smooth_value_at(activation, z);
    const double value = low / 2 + high / 2;
    return {value, std::isfinite(z) ? above(larger(high - value, value - low)) : kUnproved};
  }
  // The pieces that are added up span the way from the first breakpoint to z.
  const std::vector<double>& breakpoints = activation.breakpoints();
  const double way = std::abs(z) + (breakpoints.empty() ? 0 : std::abs(breakpoints[0]));
  return {activation(z), kUnderflow + chain_error(std::ssize(breakpoints) + 3) *
                                          (std::abs(activation.parameter()) + steepest * way)};
}

/// At least the spectral norm.
double spectral_above(const Matrix& matrix) {
  const double frobenius = norm_above(matrix.data(), matrix.size());
  const bool small = smaller(matrix.rows(), matrix.cols()) <= 1 || !(frobenius < 1e70);
  return std::fmin(frobenius, small ? kUnproved : SpectralNorm(matrix, 1).tight_bound());
}

/// At least the 2-norm of each column.
Vector column_norms_above(const Matrix& matrix) {
  Vector squares = Vector::Constant(matrix.cols(), kUnderflow);
  for (Index row = 0; row < matrix.rows(); ++row) {
    squares += matrix.row(row).cwiseAbs2().transpose();
  }
  return squares.cwiseSqrt() * (1 + chain_error(matrix.rows()));
}

/// At least the 2-norm of each row.
Vector step_row_norms(const LinearOperator& step) {
  Vector norms(step.rows());
  for (Index row = 0; row < step.rows(); ++row) {
    double square = kUnderflow;
    step.for_each_in_row(row, [&](Index /*column*/, double value) { square += value * value; });
    norms[row] = std::sqrt(square) * (1 + chain_error(step.longest_row()));
  }
  return norms;
}

/// At least the spectral norm. Unless `tight`, a Frobenius norm stands in for that of a matrix.
double step_norm_above(const LinearOperator& step, bool tight) {
  if (step.kind() == LinearOperator::Kind::dense || step.is_convolution()) {
    const Matrix& weight = step.weight();
    const double norm = tight ? spectral_above(weight) : norm_above(weight.data(), weight.size());
    // The kernel meets the image patch by patch, and no entry is in more patches than this.
    const Index patches = step.is_convolution() ? step.shape().kernel_area() : 1;
    return above(norm * above(std::sqrt(static_cast<double>(patches))));
  }
  // Schur's test.
  Vector rows = Vector::Constant(step.rows(), kUnderflow);
  Vector columns = Vector::Constant(step.cols(), kUnderflow);
  step.add_absolute(rows, Vector::Ones(step.cols()));
  step.add_absolute_transposed(columns, Vector::Ones(step.rows()));
  return std::sqrt(largest_entry(rows)) * std::sqrt(largest_entry(columns)) *
         (1 + chain_error(step.longest_row() + step.longest_column() + 4));
}

/// The step with the absolute value of each entry.
LinearOperator absolute_step(const LinearOperator& step) {
  using Kind = LinearOperator::Kind;
  if (step.kind() == Kind::identity) {
    return step;
  }
  if (step.kind() == Kind::dense) {
    return LinearOperator::dense(Matrix(step.weight().cwiseAbs()));
  }
  if (step.is_convolution()) {
    return (step.kind() == Kind::convolution
                ? LinearOperator::convolution
                : LinearOperator::transposed_convolution)(step.shape(), step.weight().cwiseAbs());
  }
  SparseRows<double> rows;
  rows.reset(step.cols());
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row,
                         [&](Index column, double value) { rows.add(column, std::abs(value)); });
    rows.end_row();
  }
  return LinearOperator::sparse(std::move(rows));
}

double steepest_unit(const GraphNode& node) {
  double steepest = node.has_units() ? 0 : 1;
  for (const Activation& activation : node.activations()) {
    steepest = larger(steepest, steepest_slope(activation));
  }
  return steepest;
}

}  // namespace

/// One node's values on a block of rows, with one column for each row.
struct EnclosedValues {
  Matrix value;
  /// Of each entry. Empty for the input, which has none.
  Matrix error{};
  /// Of each column, in the 2-norm.
  Vector error_norms{};
};

/// What the analysis needs of one node, whatever the rows.
class NodeRounding {
 public:
  NodeRounding(const GraphNode& node, bool tight) : node_(node), steepest_(steepest_unit(node)) {
    Index operations = std::ssize(node.terms) + 16;
    for (const auto& [source, step] : node.terms) {
      operations += step.longest_row();
      const bool by_norms = source == 0 && step.kind() == LinearOperator::Kind::dense;
      terms_.push_back({by_norms ? std::nullopt : std::optional(absolute_step(step)),
                        step_row_norms(step), source == 0 ? 0 : step_norm_above(step, tight)});
    }
    chain_ = chain_error(operations);
    for (const Activation& activation : node.activations()) {
      steepest_slopes_.push_back(steepest_slope(activation));
    }
  }

  /// `earlier` holds the nodes that this one reads.
  EnclosedValues enclose(const std::vector<EnclosedValues>& earlier, Index count) const {
    EnclosedValues sum{node_.bias.replicate(1, count), Matrix::Zero(node_.size(), count),
                       Vector::Zero(count)};
    // The sizes of the products that each entry adds up, which scale its own rounding.
    Matrix sizes = node_.bias.cwiseAbs().replicate(1, count);
    for (size_t k = 0; k < terms_.size(); ++k) {
      add_term(k, earlier[node_.terms[k].source], sum, sizes);
    }
    sizes = (chain_ * sizes).array() + kUnderflow;
    sum.error = (sum.error + sizes) * (1 + chain_);
    sum.error_norms = (sum.error_norms + column_norms_above(sizes)) * (1 + chain_);
    if (node_.has_units()) {
      activate(sum, sizes);
    }
    sum.error_norms = sum.error_norms.binaryExpr(column_norms_above(sum.error), &lesser);
    return sum;
  }

 private:
  struct Term {
    /// None where the Cauchy-Schwarz inequality saves the product with it.
    std::optional<LinearOperator> absolute;
    Vector row_norms;
    double norm;
  };

  /// Either bound may have overflowed to NaN.
  static double lesser(double first, double second) { return std::fmin(first, second); }

  void add_term(size_t k, const EnclosedValues& source, EnclosedValues& sum, Matrix& sizes) const {
    const Term& term = terms_[k];
    node_.terms[k].step.apply<double>(sum.value, source.value, true);
    if (!term.absolute) {
      sizes += term.row_norms.lazyProduct(column_norms_above(source.value).transpose());
      return;
    }
    const Matrix magnitudes = source.value.cwiseAbs();
    term.absolute->apply<double>(sizes, magnitudes, true);
    if (source.error.size() > 0) {
      Matrix passed(sum.error.rows(), sum.error.cols());
      term.absolute->apply<double>(passed, source.error, false);
      sum.error +=
          passed.binaryExpr(term.row_norms.lazyProduct(source.error_norms.transpose()), &lesser);
      sum.error_norms += term.norm * source.error_norms;
    }
  }

  /// `own` is scratch space.
  void activate(EnclosedValues& sum, Matrix& own) const {
    for (Index unit = 0; unit < node_.size(); ++unit) {
      const double steepest = steepest_slopes_[steepest_slopes_.size() == 1 ? 0 : unit];
      for (Index k = 0; k < sum.value.cols(); ++k) {
        std::tie(sum.value(unit, k), own(unit, k)) =
            enclosed_value(node_.activation(unit), steepest, sum.value(unit, k));
        sum.error(unit, k) = (steepest * sum.error(unit, k) + own(unit, k)) * (1 + chain_);
      }
    }
    sum.error_norms = (steepest_ * sum.error_norms + column_norms_above(own)) * (1 + chain_);
  }

  const GraphNode& node_;
  double steepest_;
  double chain_ = 0;
  std::vector<Term> terms_;
  std::vector<double> steepest_slopes_;
};

namespace {

Index rows_per_block(const std::vector<GraphNode>& nodes) {
  Index widest = 1;
  double work = 1;
  for (const GraphNode& node : nodes) {
    widest = larger(widest, node.size());
    for (const GraphTerm& term : node.terms) {
      work = larger(work, term.step.work());
    }
  }
  return smaller(kEnclosedValuesPerBlock / widest,
                 static_cast<Index>(kEnclosedWorkPerStep / work)) +
         1;
}

}  // namespace

struct RowEncloser::Plan {
  Graph graph;
  std::vector<Index> readers;
  std::vector<NodeRounding> roundings{};
  /// A graph with couplings or elementary functions is enclosed by intervals.
  std::optional<GraphProblem> general{};

  [[nodiscard]] Outputs by_rounding(const Matrix& inputs) const {
    const std::vector<GraphNode>& nodes = graph.nodes();
    std::vector<EnclosedValues> values(nodes.size());
    values[0].value = inputs.transpose();
    Vector sums = Vector::Zero(inputs.rows());
    for (Index index = 1; index < std::ssize(nodes); ++index) {
      values[index] = roundings[index].enclose(values, inputs.rows());
      // This keeps an overflow that a later activation would hide.
      sums += (0 * values[index].value + 0 * values[index].error).colwise().sum().transpose();
      for (const GraphTerm& term : nodes[index].terms) {
        if (readers[term.source] == index) {
          values[term.source] = {};
        }
      }
    }
    return {values.back().value.transpose(), values.back().error.transpose().colwise() + sums};
  }

  [[nodiscard]] Outputs by_intervals(const GraphProblem& problem, const Matrix& inputs) const {
    Outputs outputs{Matrix(inputs.rows(), graph.outputs()), Matrix(inputs.rows(), graph.outputs())};
    for (Index row = 0; row < inputs.rows(); ++row) {
      const Ranges ranges = ranges_at_point(problem, inputs.row(row).transpose(), 1);
      for (Index k = 0; k < graph.outputs(); ++k) {
        const auto [low, high] =
            ranges.empty ? kWholeLine : ranges.units[problem.units() - graph.outputs() + k].range;
        const double value = outputs.value(row, k) = low / 2 + high / 2;
        outputs.error(row, k) = above(larger(high - value, value - low));
      }
    }
    return outputs;
  }
};

RowEncloser::RowEncloser(const Graph& graph, RunMonitor& monitor) {
  auto plan = std::make_unique<Plan>(Plan{graph, last_readers(graph.nodes())});
  if (first_general_node(graph.nodes()) != nullptr) {
    plan->general = problem_with_ranged_outputs(graph);
  }
  const bool deep = graph.depth() > kDepthWithoutSpectralNorms;
  for (size_t index = 0; index < graph.nodes().size() && !plan->general; ++index) {
    throw_if_stopped(monitor);
    plan->roundings.emplace_back(graph.nodes()[index], deep);
  }
  plan_ = std::move(plan);
}

RowEncloser::~RowEncloser() = default;

Outputs RowEncloser::operator()(const Matrix& inputs) const {
  const std::optional<GraphProblem>& general = plan_->general;
  const Outputs found =
      general ? plan_->by_intervals(*general, inputs) : plan_->by_rounding(inputs);
  const auto finite = found.value.array().isFinite() && found.error.array().isFinite();
  return {finite.select(found.value, 0), finite.select(found.error, kUnproved)};
}

Outputs RowEncloser::of_table(const Matrix& inputs, RunMonitor& monitor) const {
  const Graph& graph = plan_->graph;
  const Index block = plan_->general ? 1 : rows_per_block(graph.nodes());
  Outputs outputs{Matrix(inputs.rows(), graph.outputs()), Matrix(inputs.rows(), graph.outputs())};
  for (Index first = 0; first < inputs.rows(); first += block) {
    monitor.report([&] { return fmt::format("evaluating row {} of {}", first, inputs.rows()); });
    throw_if_stopped(monitor);
    const Index count = smaller(block, inputs.rows() - first);
    const Outputs found = (*this)(inputs.middleRows(first, count));
    require(found.error.allFinite(),
            "the network's outputs on these rows overflow float64{}: rescale the inputs",
            plan_->general ? ", or have no value" : "");
    outputs.value.middleRows(first, count) = found.value;
    outputs.error.middleRows(first, count) = found.error;
  }
  return outputs;
}

Outputs enclose_rows(const Graph& graph, const Matrix& inputs, RunMonitor& monitor) {
  return RowEncloser(graph, monitor).of_table(inputs, monitor);
}

double mean_error_above(const Outputs& outputs, const Matrix& targets, double shift) {
  const Matrix errors = (outputs.value - targets).cwiseAbs() + outputs.error;
  const double root =
      norm_above(errors.data(), errors.size()) / std::sqrt(static_cast<double>(errors.rows())) +
      shift;
  return root * root / static_cast<double>(errors.cols()) * (1 + chain_error(14)) + kUnderflow;
}

double layer_norm_above(const Matrix& weight, const Vector& bias) {
  Matrix layer(weight.rows(), weight.cols() + 1);
  layer << weight, bias;
  return spectral_above(layer);
}

double crude_constant(const Graph& graph) {
  if (std::ranges::any_of(graph.nodes(), &GraphNode::coupling)) {
    return kUnproved;
  }
  const bool deep = graph.depth() > kDepthWithoutSpectralNorms;
  std::vector<double> constants{1};
  for (const GraphNode& node : std::span(graph.nodes()).subspan(1)) {
    double sum = 0;
    for (const auto& [source, step] : node.terms) {
      sum = above(sum + above(step_norm_above(step, deep) * constants[source]));
    }
    constants.push_back(above(steepest_unit(node) * sum));
  }
  return std::fmin(constants.back(), kUnproved);
}

double output_shift(const Graph& graph, double distance) {
  return distance > 0 ? above(distance * crude_constant(graph)) : 0;
}

double floor_on_sphere(double floor, double distance) {
  return distance > 0 ? larger(0.0, below(floor * below(1 - distance))) : floor;
}

double floor_at_margin(double floor, double margin) { return larger(0.0, below(floor * margin)); }

double least_margin_below(const Outputs& outputs, Index row, Index own, double shift) {
  double least = kUnproved;
  for (Index other = 0; other < std::max<Index>(outputs.value.cols(), 2); ++other) {
    least = other == own ? least : smaller(least, margin_below(outputs, row, own, other));
  }
  return below(least - 2 * shift);
}

double margin_below(const Outputs& outputs, Index row, Index own, Index other) {
  if (outputs.value.cols() == 1) {
    return below((own == 1 ? 1 : -1) * outputs.value(row, 0) - outputs.error(row, 0));
  }
  return below(below(outputs.value(row, own) - outputs.value(row, other)) -
               above(outputs.error(row, own) + outputs.error(row, other)));
}

}  // namespace kinkbound::proof

// A running error analysis of the forward pass. Each node's values carry two bounds on their error:
// one for each entry, which passes a step A as |A| does, and one on its 2-norm, which passes as the
// spectral norm does. The first does not mind units of very different scales, and the second grows
// far less with depth. Each is cut down to what the other implies.
#include "proof/rows/outputs.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/interrupt.hpp"
#include "base/require.hpp"
#include "model/graph.hpp"
#include "proof/enclose.hpp"
#include "proof/rounding.hpp"
#include "proof/rows/products.hpp"
#include "proof/smooth.hpp"
#include "proof/value_norm.hpp"

namespace kinkbound::proof {
namespace {

/// Bounds the memory that a node's values take, whatever the number of rows.
constexpr Index kEnclosedValuesPerBlock = Index{1} << 20;
/// Bounds the multiplications between two looks at the caller's `stop`.
constexpr double kEnclosedWorkPerStep = 2e9;
/// Up to this depth, errors grow too little to pay for spectral norms.
constexpr Index kDepthWithoutSpectralNorms = 2;

/// Bounds how far an activation, as computed, is from its true value.
class ActivationError {
 public:
  explicit ActivationError(const Activation& activation)
      : activation_(activation), steepest_(steepest_slope(activation)) {}

  [[nodiscard]] double steepest() const { return steepest_; }

  /// `value` was computed at `z`.
  double operator()(double z, double value) {
    return kUnderflow + (activation_.is_piecewise_linear() ? of_pieces(z) : of_smooth(z, value));
  }

 private:
  struct Anchor {
    double value;
    Interval slopes;
  };

  /// The pieces that are added up span the way from the first breakpoint to z.
  [[nodiscard]] double of_pieces(double z) const {
    const std::vector<double>& breakpoints = activation_.breakpoints();
    const double way = std::abs(z) + (breakpoints.empty() ? 0 : std::abs(breakpoints[0]));
    return chain_error(std::ssize(breakpoints) + 3) *
           (std::abs(activation_.parameter()) + steepest_ * way);
  }

  /// libm proves nothing, and MPFR is too slow for every value. So values are checked by the mean
  /// value theorem against the nearest point of a grid, which is coarse where curvature has died.
  double of_smooth(double z, double value) {
    if (!(std::abs(z) < 1e300)) {
      return kUnproved;
    }
    const double step = std::abs(z) < 16 ? 0x1p-8 : std::ldexp(1, std::ilogb(z) - 6);
    const double center = (std::floor(z / step) + 0.5) * step;
    auto found = anchors_.find(center);
    if (found == anchors_.end()) {
      found = anchors_.emplace(center, anchor_at(center, step / 2)).first;
    }
    const Anchor& anchor = found->second;
    const double rise = value - anchor.value;
    const double run = z - center;
    return larger(std::abs(rise - anchor.slopes.low * run),
                  std::abs(rise - anchor.slopes.high * run)) +
           chain_error(4) * (std::abs(value) + std::abs(anchor.value) + steepest_ * step) + 0x1p-63;
  }

  [[nodiscard]] Anchor anchor_at(double center, double reach) const {
    const Network unit{Matrix::Ones(1, 1), Vector::Zero(1), Matrix::Ones(1, 1),
                       Vector::Zero(1),    Matrix(),        {activation_}};
    const ExactPoint point(Vector::Constant(1, center));
    return {round_down(enclose_outputs(unit, point, 64)[0].center),
            slope_range(activation_, {center - reach, center + reach})};
  }

  Activation activation_;
  double steepest_;
  std::unordered_map<double, Anchor> anchors_;
};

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

double steepest_unit(const GraphNode& node) {
  double steepest = node.has_units() ? 0 : 1;
  for (const Activation& activation : node.activations) {
    steepest = larger(steepest, steepest_slope(activation));
  }
  return steepest;
}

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
  NodeRounding(const GraphNode& node, bool tight, std::map<std::string, ActivationError>& by_name)
      : node_(node), steepest_(steepest_unit(node)) {
    Index operations = std::ssize(node.terms) + 16;
    for (const auto& [source, step] : node.terms) {
      operations += step.longest_row();
      const bool by_norms = source == 0 && step.kind() == LinearOperator::Kind::dense;
      terms_.push_back({by_norms ? std::nullopt : std::optional(absolute_step(step)),
                        step_row_norms(step), source == 0 ? 0 : step_norm_above(step, tight)});
    }
    chain_ = chain_error(operations);
    for (const Activation& activation : node.activations) {
      errors_.push_back(&by_name.try_emplace(activation.name(), activation).first->second);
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
      ActivationError& error = *errors_[errors_.size() == 1 ? 0 : unit];
      for (Index k = 0; k < sum.value.cols(); ++k) {
        const double z = sum.value(unit, k);
        const double value = sum.value(unit, k) = node_.activation(unit)(z);
        own(unit, k) = error(z, value);
        sum.error(unit, k) = (error.steepest() * sum.error(unit, k) + own(unit, k)) * (1 + chain_);
      }
    }
    sum.error_norms = (steepest_ * sum.error_norms + column_norms_above(own)) * (1 + chain_);
  }

  const GraphNode& node_;
  double steepest_;
  double chain_ = 0;
  std::vector<Term> terms_;
  std::vector<ActivationError*> errors_;
};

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

Outputs enclose_rows(const Graph& graph, const Matrix& inputs, RunMonitor& monitor) {
  const std::vector<GraphNode>& nodes = graph.nodes();
  const bool deep = graph.depth() > kDepthWithoutSpectralNorms;
  std::map<std::string, ActivationError> by_name;
  std::vector<NodeRounding> roundings;
  roundings.reserve(nodes.size());
  for (const GraphNode& node : nodes) {
    throw_if_stopped(monitor);
    roundings.emplace_back(node, deep, by_name);
  }
  const std::vector<Index> readers = last_readers(nodes);
  const Index block = rows_per_block(nodes);
  Outputs outputs{Matrix(inputs.rows(), graph.outputs()), Matrix(inputs.rows(), graph.outputs())};
  for (Index first = 0; first < inputs.rows(); first += block) {
    monitor.report([&] { return fmt::format("evaluating row {} of {}", first, inputs.rows()); });
    const Index count = smaller(block, inputs.rows() - first);
    std::vector<EnclosedValues> values(nodes.size());
    values[0].value = inputs.middleRows(first, count).transpose();
    for (Index index = 1; index < std::ssize(nodes); ++index) {
      throw_if_stopped(monitor);
      values[index] = roundings[index].enclose(values, count);
      require(values[index].value.allFinite() && values[index].error.allFinite(),
              "the network's outputs on these rows overflow float64: rescale the inputs");
      for (const GraphTerm& term : nodes[index].terms) {
        if (readers[term.source] == index) {
          values[term.source] = {};
        }
      }
    }
    outputs.value.middleRows(first, count) = values.back().value.transpose();
    outputs.error.middleRows(first, count) = values.back().error.transpose();
  }
  return outputs;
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

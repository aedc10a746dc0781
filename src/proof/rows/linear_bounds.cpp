// Rounding: a computed coefficient of a value errs by a small share of the absolute terms that it
// is the sum of. Times the size of the value, and summed over a node's sources, that is the same
// share of (the node's absolute coefficients) * (its absolute sums). These products are added up as
// the nodes are passed, with the sizes of the lines' offsets, and the total times that share is the
// error. An overflow anywhere makes that total infinite or NaN, which proves nothing.
#include "proof/rows/linear_bounds.hpp"

#include "base/simd.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/rows/lane_sums.hpp"
#include "proof/rows/products.hpp"
#include "proof/rows/sigmoid_lines.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kBatchValues = Index{1} << 14;
constexpr Index kMostBatchRows = 64;
constexpr Index kBlockCoefficients = Index{1} << 16;
/// A block leaves the cache to keep this many rows, for the sake of the products, but memory is
/// limited.
constexpr Index kLeastBlock = 32;
constexpr Index kMostBlockCoefficients = Index{1} << 23;
/// A tuned slope first moves by this much, and then by this share of its last move.
constexpr double kFirstSlopeStep = 0.4;
constexpr double kSlopeStepDecay = 0.7;
/// A ReLU that is always on needs no tight upper end, until intervals have grown by this factor.
constexpr double kMostSlack = 1e4;

bool is_relu_node(const GraphNode& node) { return node.rule.is_relu(); }

/// One step from the input, intervals are exact.
bool can_narrow(const GraphNode& node) {
  return node.has_units() && !(node.terms.size() == 1 && node.terms[0].source == 0);
}

/// Empty in the inf-norm.
Vector dual_row_norms(const LinearOperator& step, const Neighbourhood& neighbourhood) {
  Vector norms(neighbourhood.norm == Norm::linf ? 0 : step.rows());
  for (Index row = 0; row < norms.size(); ++row) {
    double square = kUnderflow;
    double largest = kUnderflow;
    step.for_each_in_row(row, [&](Index column, double weight) {
      const double scaled = std::abs(weight) * neighbourhood.scale[column];
      square += scaled * scaled;
      largest = larger(largest, scaled);
    });
    norms[row] = (neighbourhood.norm == Norm::l2 ? std::sqrt(square) : largest) *
                 (1 + chain_error(step.longest_row()));
  }
  return norms;
}

/// The upper line is the chord, raised over both ends. The lower line is the longer piece.
KINKBOUND_VECTORISED void set_relu_lines(const double* lows, const double* highs, Index count,
                                         double* __restrict lower_slope,
                                         double* __restrict upper_slope,
                                         double* __restrict upper_offset) {
  for (Index j = 0; j < count; ++j) {
    const double low = lows[j];
    const double high = highs[j];
    const double chord = high / (high - low);
    const double left = -chord * low;
    const double right = (1 - chord) * high;
    const double offset = (left > right ? left : right) * (1 + chain_error(2)) + kUnderflow;
    lower_slope[j] = high > -low ? 1 : 0;
    const double unless_off = low >= 0 ? 1 : chord;
    upper_slope[j] = high <= 0 ? 0 : unless_off;
    const double unless_on = high <= 0 ? 0 : offset;
    upper_offset[j] = low >= 0 ? 0 : unless_on;
  }
}

std::pair<Line, Line> enclosing_lines(const Activation& activation, Interval range) {
  if (is_sigmoidal(activation) && std::isfinite(range.high - range.low)) {
    return sigmoid_lines(activation, range);
  }
  const UnitBounds unit = unit_bounds(activation, range);
  return {unit.lower, unit.upper};
}

struct LineRows {
  const double* lower_slope;
  const double* lower_offset;
  const double* upper_slope;
  const double* upper_offset;
};

/// Turns coefficients of units' values into those of their pre-activations. Returns what the
/// offsets and biases add to the constant, and the sizes that scale the rounding.
KINKBOUND_VECTORISED std::array<double, 2> pass_lines(double* coefficients, LineRows lines,
                                                      const double* bias,
                                                      const double* absolute_sums, Index count) {
  return lane_sums(count, [=](Index j) {
    const double value = coefficients[j];
    const Line lower{lines.lower_slope[j], lines.lower_offset[j]};
    const Line upper{lines.upper_slope[j], lines.upper_offset[j]};
    const double offset = value * (value > 0 ? upper.offset : lower.offset);
    const double passed = coefficients[j] = value * (value > 0 ? upper.slope : lower.slope);
    return std::pair(offset + passed * bias[j],
                     std::abs(offset) + std::abs(passed) * absolute_sums[j]);
  });
}

/// <coefficients, values> and <|coefficients|, sizes>.
KINKBOUND_VECTORISED std::array<double, 2> dot_and_size(const double* coefficients,
                                                        const double* values, const double* sizes,
                                                        Index count) {
  return lane_sums(count, [=](Index j) {
    return std::pair(coefficients[j] * values[j], std::abs(coefficients[j]) * sizes[j]);
  });
}

}  // namespace

LinearBoundPlan::LinearBoundPlan(const Graph& graph, const Neighbourhood& neighbourhood)
    : nodes_(graph.nodes()), neighbourhood_(neighbourhood) {
  Index operations = 32;
  for (const GraphNode& node : nodes_) {
    values_ += node.size();
    operations += 4 * node.size();
    last_narrowed_ = can_narrow(node) ? std::ssize(terms_) : last_narrowed_;
    std::vector<Term>& terms = terms_.emplace_back();
    for (const auto& [source, step] : node.terms) {
      operations += step.longest_row() + step.longest_column() + 2;
      terms.push_back(
          {absolute_step(step), source == 0 ? dual_row_norms(step, neighbourhood) : Vector()});
    }
  }
  share_ = chain_error(operations);
}

Index LinearBoundPlan::batch_rows() const {
  return std::clamp<Index>(kBatchValues / values_, 1, kMostBatchRows);
}

LinearBounds::LinearBounds(const LinearBoundPlan& plan, std::function<bool()> stop)
    : plan_(plan),
      nodes_(plan.nodes_),
      stop_(std::move(stop)),
      bounds_(nodes_.size()),
      coefficients_(nodes_.size()) {}

Index LinearBounds::block_size() const {
  return smaller(larger(kLeastBlock, kBlockCoefficients / plan_.values_),
                 kMostBlockCoefficients / plan_.values_ + 1);
}

void LinearBounds::set_rows(Matrix rows, Vector radii) {
  rows_ = std::move(rows);
  radii_ = std::move(radii);
  rooms_.resize(rows_.rows());
  NodeBounds& input = bounds_[0];
  input.center = input.at_row = rows_;
  input.radius.resizeLike(rows_);
  input.size.resizeLike(rows_);
  for (Index row = 0; row < rows_.rows(); ++row) {
    Room& room = rooms_[row];
    plan_.neighbourhood_.find_room(&rows_(row, 0), radii_[row], room);
    input.center.row(row) += (room.up - room.down).transpose() / 2;
    input.radius.row(row) = (room.up + room.down).transpose() / 2;
    // The floor pays for halves that underflow.
    input.size.row(row) =
        (rows_.row(row).cwiseAbs() + room.up.cwiseMax(room.down).transpose()).array() + 0x1p-900;
  }
  largest_ = input.size.rowwise().sum();
  for (Index index = 1; index < std::ssize(nodes_); ++index) {
    enclose(index);
    if (index <= plan_.last_narrowed_) {
      narrow_unstable_units(index);
    }
    set_lines(index);
  }
}

// Interval arithmetic, but on a ball of inputs Hoelder's inequality.
void LinearBounds::enclose(Index index) {
  const GraphNode& node = nodes_[index];
  NodeBounds& own = bounds_[index];
  own.center = node.bias.transpose().replicate(rows_.rows(), 1);
  own.radius.setZero(rows_.rows(), node.size());
  own.absolute_sum = own.center.cwiseAbs();
  for (size_t k = 0; k < node.terms.size(); ++k) {
    const auto& [source, step] = node.terms[k];
    const auto& [absolute, dual_norms] = plan_.terms_[index][k];
    if (dual_norms.size() > 0) {
      add_applied(own.center, step, rows_);
      own.radius += radii_.lazyProduct(dual_norms.transpose());
    } else {
      add_applied(own.center, step, bounds_[source].center);
      add_applied(own.radius, absolute, bounds_[source].radius);
    }
    add_applied(own.absolute_sum, absolute, bounds_[source].size);
  }
  const double share = plan_.share_;
  own.absolute_sum = own.absolute_sum.array() * (1 + share) + kUnderflow;
  own.radius = (own.radius * (1 + share) + share * own.absolute_sum).array() + kUnderflow;
  own.low = own.center - own.radius;
  own.high = own.center + own.radius;
  largest_ += (own.absolute_sum + own.radius).rowwise().sum();
}

void LinearBounds::narrow_ends(Index index, std::span<const Difference> ends) {
  NodeBounds& own = bounds_[index];
  for (Index first = 0; first < std::ssize(ends) && !stop_(); first += block_size()) {
    const auto block = ends.subspan(first, smaller(block_size(), std::ssize(ends) - first));
    const Vector bounds = upper_bounds(index, block, false);
    for (Index k = 0; k < bounds.size(); ++k) {
      const auto [row, plus, minus] = block[k];
      if (plus >= 0) {
        own.high(row, plus) = std::fmin(own.high(row, plus), bounds[k]);
      } else {
        own.low(row, minus) = std::fmax(own.low(row, minus), -bounds[k]);
      }
    }
  }
}

// The end that could show a ReLU to be stable goes first. If it does, the other is not needed.
void LinearBounds::narrow_unstable_units(Index index) {
  const GraphNode& node = nodes_[index];
  NodeBounds& own = bounds_[index];
  own.at_row = node.bias.transpose().replicate(rows_.rows(), 1);
  for (const auto& [source, step] : node.terms) {
    add_applied(own.at_row, step, bounds_[source].at_row);
  }
  if (!node.has_units()) {
    return;
  }
  const bool relu = is_relu_node(node);
  const bool wanted = can_narrow(node);
  const auto unstable = [&](Index row, Index j) {
    const Activation& activation = node.activation(j);
    const Interval range{own.low(row, j), own.high(row, j)};
    return !activation.is_piecewise_linear() ||
           std::ranges::any_of(activation.breakpoints(),
                               [&](double level) { return strictly_inside(level, range); });
  };
  std::vector<Difference> ends;
  for (Index row = 0; row < rows_.rows(); ++row) {
    for (Index j = 0; j < node.size(); ++j) {
      double& value = own.at_row(row, j);
      if (wanted && unstable(row, j)) {
        ends.push_back(value > 0 ? Difference{row, -1, j} : Difference{row, j, -1});
      }
      value = relu ? larger(value, 0.0) : node.activation(j)(value);
    }
  }
  narrow_ends(index, ends);
  std::erase_if(ends, [&](const Difference& end) {
    const Index j = larger(end.plus, end.minus);
    return relu && own.high(end.row, j) <= kMostSlack * larger(own.low(end.row, j), 0.0);
  });
  for (Difference& end : ends) {
    std::swap(end.plus, end.minus);
  }
  narrow_ends(index, ends);
}

void LinearBounds::set_lines(Index index) {
  const GraphNode& node = nodes_[index];
  NodeBounds& own = bounds_[index];
  // These two hold the ends of the values' ranges at first.
  Matrix& least = own.center;
  Matrix& most = own.radius;
  least = own.low;
  most = own.high;
  if (node.has_units()) {
    for (Matrix* lines :
         {&own.lower_slope, &own.lower_offset, &own.upper_slope, &own.upper_offset}) {
      lines->setZero(rows_.rows(), node.size());
    }
  }
  if (is_relu_node(node)) {
    set_relu_lines(own.low.data(), own.high.data(), own.low.size(), own.lower_slope.data(),
                   own.upper_slope.data(), own.upper_offset.data());
    least = least.cwiseMax(0);
    most = most.cwiseMax(0);
  } else if (node.has_units()) {
    for (Index row = 0; row < rows_.rows(); ++row) {
      for (Index j = 0; j < node.size() && std::isfinite(largest_[row]); ++j) {
        const Interval range{own.low(row, j), own.high(row, j)};
        const auto [lower, upper] = enclosing_lines(node.activation(j), range);
        own.lower_slope(row, j) = lower.slope;
        own.lower_offset(row, j) = lower.offset;
        own.upper_slope(row, j) = upper.slope;
        own.upper_offset(row, j) = upper.offset;
        const Interval values = value_range(node.activation(j), range);
        least(row, j) = values.low;
        most(row, j) = values.high;
      }
    }
  }
  own.size = least.cwiseAbs().cwiseMax(most.cwiseAbs()).array() + 0x1p-900;
  most = most / 2 - least / 2;
  least += most;
  // The radius keeps a NaN at either end, which the larger of the two might not.
  largest_ += (own.size + 0 * most).rowwise().sum();
}

Matrix& LinearBounds::reach(Index index, Index count) {
  Coefficients& coefficients = coefficients_[index];
  if (!std::exchange(coefficients.reached, true)) {
    coefficients.current.setZero(count, nodes_[index].size());
  }
  return coefficients.current;
}

// A difference starts as rows of the node's own steps, which saves a product.
void LinearBounds::seed(Index index, std::span<const Difference> differences) {
  const GraphNode& node = nodes_[index];
  const Index count = std::ssize(differences);
  const auto add_entry = [&](Index k, Index entry, double sign) {
    constants_[k] += sign * node.bias[entry];
    sizes_[k] += bounds_[index].absolute_sum(differences[k].row, entry);
    for (const auto& [source, step] : node.terms) {
      auto row = reach(source, count).row(k);
      if (step.kind() == LinearOperator::Kind::dense) {
        row += sign * step.weight().row(entry);
      } else {
        step.for_each_in_row(entry, [&](Index j, double weight) { row[j] += sign * weight; });
      }
    }
  };
  for (Index k = 0; k < count; ++k) {
    if (differences[k].plus >= 0) {
      add_entry(k, differences[k].plus, 1);
    }
    if (differences[k].minus >= 0) {
      add_entry(k, differences[k].minus, -1);
    }
  }
}

void LinearBounds::substitute(Index index, std::span<const Difference> differences, bool tuning) {
  const GraphNode& node = nodes_[index];
  const NodeBounds& own = bounds_[index];
  Coefficients& coefficients = coefficients_[index];
  if (tuning) {
    coefficients.of_values = coefficients.current;
  }
  const bool tuned = tuning && is_relu_node(node);
  for (Index k = 0; k < std::ssize(differences); ++k) {
    const Index row = differences[k].row;
    double* current = &coefficients.current(k, 0);
    const double* sums = &own.absolute_sum(row, 0);
    const auto [constant, size] =
        node.has_units()
            ? pass_lines(
                  current,
                  {tuned ? &coefficients.lower_slope(k, 0) : &own.lower_slope(row, 0),
                   &own.lower_offset(row, 0), &own.upper_slope(row, 0), &own.upper_offset(row, 0)},
                  node.bias.data(), sums, node.size())
            : dot_and_size(current, node.bias.data(), sums, node.size());
    constants_[k] += constant;
    sizes_[k] += size;
  }
  for (const auto& [source, step] : node.terms) {
    add_pulled_back(reach(source, std::ssize(differences)), step, coefficients.current);
  }
}

Vector LinearBounds::upper_bounds(Index index, std::span<const Difference> differences,
                                  bool tuning) {
  const Index count = std::ssize(differences);
  constants_.setZero(count);
  sizes_.setZero(count);
  for (Coefficients& coefficients : coefficients_) {
    coefficients.reached = false;
  }
  seed(index, differences);
  for (Index earlier = index - 1; earlier > 0; --earlier) {
    if (coefficients_[earlier].reached && nodes_[earlier].size() > 0) {
      substitute(earlier, differences, tuning);
    }
  }
  const Matrix& slopes = reach(0, count);
  Vector bounds(count);
  for (Index k = 0; k < count; ++k) {
    const Index row = differences[k].row;
    const auto [value, size] =
        dot_and_size(&slopes(k, 0), &rows_(row, 0), &bounds_[0].size(row, 0), rows_.cols());
    const double gain = plan_.neighbourhood_.largest_gain(&slopes(k, 0), rooms_[row], radii_[row]);
    // A coefficient that underflows is off by a fixed amount, times the size of its value.
    const double error = plan_.share_ * (sizes_[k] + size) + kUnderflow * (1 + largest_[row]);
    const double bound = above(above(constants_[k] + value + gain) + error);
    bounds[k] = std::isfinite(constants_[k] + value + gain + error) ? bound : kUnproved;
  }
  return bounds;
}

// About where each linear bound is largest. Like the next function, this only proposes.
Matrix LinearBounds::steepest_points(std::span<const Difference> differences) const {
  const Neighbourhood& neighbourhood = plan_.neighbourhood_;
  Matrix points(std::ssize(differences), rows_.cols());
  for (Index k = 0; k < points.rows(); ++k) {
    const Index row = differences[k].row;
    const Room& room = rooms_[row];
    const auto slopes = coefficients_[0].current.row(k).transpose().array();
    Vector change = (slopes > 0).select(room.up.array(), -room.down.array());
    if (neighbourhood.norm != Norm::linf) {
      Vector pull = (change.array() != 0).select(slopes * neighbourhood.scale.array(), 0);
      if (neighbourhood.norm == Norm::l1) {
        pull = (pull.array().abs() < largest_entry(pull.cwiseAbs())).select(0, pull);
      }
      change = radii_[row] * pull.normalized().cwiseProduct(neighbourhood.scale);
    }
    points.row(k) = rows_.row(row) + change.transpose();
  }
  return points;
}

// The bound's derivative in a lower slope is the unit's coefficient, which is negative, times its
// pre-activation when the steepest point passes through the lines.
void LinearBounds::tune_slopes(std::span<const Difference> differences, double step) {
  std::vector<Matrix> values{steepest_points(differences)};
  for (Index index = 1; index + 1 < std::ssize(nodes_); ++index) {
    const GraphNode& node = nodes_[index];
    Matrix sums = node.bias.transpose().replicate(std::ssize(differences), 1);
    for (const GraphTerm& term : node.terms) {
      add_applied(sums, term.step, values[term.source]);
    }
    const NodeBounds& own = bounds_[index];
    Coefficients& coefficients = coefficients_[index];
    const bool relu = is_relu_node(node);
    for (Index k = 0; k < sums.rows() && node.has_units(); ++k) {
      const Index row = differences[k].row;
      for (Index j = 0; j < node.size(); ++j) {
        double& value = sums(k, j);
        if (coefficients.of_values(k, j) > 0) {
          value = own.upper_slope(row, j) * value + own.upper_offset(row, j);
        } else if (relu && own.upper_offset(row, j) > 0) {
          double& slope = coefficients.lower_slope(k, j);
          const double moved = std::clamp(slope + (value > 0 ? step : -step), 0.0, 1.0);
          value *= std::exchange(slope, moved);
        } else {
          value = own.lower_slope(row, j) * value + own.lower_offset(row, j);
        }
      }
    }
    values.push_back(std::move(sums));
  }
}

void LinearBounds::prove_by_tuning(std::span<const Difference> all, std::vector<Index> open,
                                   int steps, std::vector<bool>& proved) {
  std::vector<Difference> differences;
  differences.reserve(open.size());
  for (const Index place : open) {
    differences.push_back(all[place]);
  }
  for (size_t index = 0; index < nodes_.size(); ++index) {
    Matrix& slopes = coefficients_[index].lower_slope;
    slopes.resize(is_relu_node(nodes_[index]) ? std::ssize(open) : 0, nodes_[index].size());
    for (Index k = 0; k < slopes.rows(); ++k) {
      slopes.row(k) = bounds_[index].lower_slope.row(differences[k].row);
    }
  }
  const Index last = std::ssize(nodes_) - 1;
  upper_bounds(last, differences, true);
  for (int step = 0; step < steps && !stop_(); ++step) {
    tune_slopes(differences, kFirstSlopeStep * std::pow(kSlopeStepDecay, step));
    const Vector bounds = upper_bounds(last, differences, true);
    for (Index k = 0; k < bounds.size(); ++k) {
      proved[open[k]] = proved[open[k]] || bounds[k] < 0;
    }
  }
}

std::vector<bool> LinearBounds::prove_negative(std::span<const Difference> differences,
                                               int tuning_steps) {
  std::vector<bool> proved;
  std::vector<Index> open;
  const bool tunable = tuning_steps > 0 && std::ranges::any_of(nodes_, is_relu_node);
  for (Index first = 0; first < std::ssize(differences) && !stop_(); first += block_size()) {
    const Index count = smaller(block_size(), std::ssize(differences) - first);
    const Vector bounds =
        upper_bounds(std::ssize(nodes_) - 1, differences.subspan(first, count), false);
    for (Index k = 0; k < count; ++k) {
      proved.push_back(bounds[k] < 0);
      if (tunable && !proved.back()) {
        open.push_back(first + k);
      }
    }
    const bool done = first + count == std::ssize(differences);
    if (!open.empty() && (done || std::ssize(open) >= block_size())) {
      prove_by_tuning(differences, std::exchange(open, {}), tuning_steps, proved);
    }
  }
  proved.resize(differences.size(), false);
  return proved;
}

}  // namespace kinkbound::proof

// A dense tableau gives every row of the folded goal, and every variable, in terms of the slacks of
// as many active constraints as there are variables. The goal's coefficients are never positive, so
// its constant is a bound after every step. It starts from the lines that back-substitution takes.
//
// A smaller part only adds constraints. The active ones of a larger part still hold there, so they
// stay until a step replaces them.
#include "base/simd.hpp"
#include "certify/values/solver.hpp"

namespace kinkbound {
namespace {

/// Slacks are scaled to vary by about 1.
constexpr double kFeasibleSlack = 1e-9;
constexpr double kLeastPivotShare = 1e-9;

/// out = constant - p * first - q * second. Returns its squared length, less the constant.
KINKBOUND_VECTORISED double slack_row(double* __restrict out, const double* first,
                                      const double* second, double p, double q, Index width) {
  double squares[8] = {};
  for (Index start = 0; start < width; start += 8) {
    for (Index k = 0; k < 8; ++k) {
      const double entry = out[start + k] = -p * first[start + k] - q * second[start + k];
      squares[k] += start + k == 0 ? 0 : entry * entry;
    }
  }
  return squares[0] + squares[1] + squares[2] + squares[3] + squares[4] + squares[5] + squares[6] +
         squares[7];
}

KINKBOUND_VECTORISED void exchange_slack(double* __restrict rows, Index count, Index width,
                                         const double* __restrict slack, Index column) {
  const double inverse = 1 / slack[column];
  for (Index row = 0; row < count; ++row, rows += width) {
    if (const double factor = rows[column] * inverse; factor != 0) {
      for (Index start = 0; start < width; start += 8) {
        for (Index k = 0; k < 8; ++k) {
          rows[start + k] -= factor * slack[start + k];
        }
      }
      rows[column] = factor;
    }
  }
}

class DualSimplex : public RelaxedSolver {
  /// on_sum * row `sum` + on_value * row `value` <= limit.
  struct Constraint {
    Index sum;
    Index value;
    double on_sum;
    double on_value;
    double limit;
  };

 public:
  DualSimplex(const proof::ValueProblem& problem, const FoldedGoal& folded)
      : problem_(problem), folded_(folded), first_variable_(folded.rows.rows() - 1) {}

  [[nodiscard]] std::unique_ptr<RelaxedSolver> copy() const override {
    return std::make_unique<DualSimplex>(*this);
  }

  void solve(proof::ValueChecker& checker, double cutoff, RelaxedSolution& solution) override {
    std::vector<Constraint> constraints = constraints_on(checker);
    if (active_.empty()) {
      start(checker);
    }
    Vector values(table_.rows());
    std::optional<std::pair<Constraint, double>> ray;
    for (Index step = 0; step < 6 * folded_.variables() + 20 && table_(0, 0) > cutoff; ++step) {
      values = table_.col(0);
      const Constraint* violated = most_violated(constraints, values);
      if (violated == nullptr) {
        break;
      }
      if (const std::optional<double> weight = enter(*violated, cutoff)) {
        ray = {*violated, *weight};
        break;
      }
    }
    report(checker, ray, solution);
  }

 private:
  [[nodiscard]] bool is_face(const Constraint& constraint) const {
    return constraint.sum > first_variable_;
  }

  [[nodiscard]] Constraint face(Index column, const proof::Interval& side, bool upper) const {
    const double scale = (upper ? 1 : -1) / (side.high - side.low);
    return {first_variable_ + column, 0, scale, 0, scale * (upper ? side.high : side.low)};
  }

  static Constraint under_or_over(Index sum, Index value, const proof::Line& line, bool upper,
                                  const proof::UnitBounds& bounds) {
    const double spread = (bounds.range.high - bounds.range.low) * magnitude(bounds.slopes);
    const double scale = (upper ? 1 : -1) / (spread > 1e-100 ? spread : 1);
    return {sum, value, -scale * line.slope, scale, scale * line.offset};
  }

  std::vector<Constraint> constraints_on(proof::ValueChecker& checker) const {
    const proof::Ranges& ranges = checker.ranges();
    std::vector<Constraint> all;
    all.reserve(2 * folded_.inputs.size() + 8 * folded_.units.size() + 2 * folded_.pairs.size());
    for (Index column = 1; const Index input : folded_.inputs) {
      all.push_back(face(column, checker.box()[input], false));
      all.push_back(face(column++, checker.box()[input], true));
    }
    for (Index row = 1; const auto& [unit, activation, column] : folded_.units) {
      const proof::UnitBounds& bounds = ranges.units[unit];
      const auto [low, high] = bounds.range;
      // At an end of a norm's square, the multipliers would say nothing of the units before it.
      if (activation->kind() == Activation::Kind::square && column > 0) {
        all.push_back(under_or_over(row++, first_variable_ + column, bounds.upper, true, bounds));
        continue;
      }
      if (bounds.stable() || !proof::is_homogeneous(*activation)) {
        const double scale = 1 / std::max(high - low, 1e-100);
        all.push_back({row, 0, -scale, 0, -scale * low});
        all.push_back({row, 0, scale, 0, scale * high});
      }
      const std::array<SideLines, 2> sides = side_lines(*activation, bounds);
      for (int side = 0; side < 2 && column > 0; ++side) {
        for (const proof::Line& line : std::span(sides[side].lines).first(sides[side].count)) {
          all.push_back(under_or_over(row, first_variable_ + column, line, side == 1, bounds));
        }
      }
      ++row;
    }
    for (Index row = folded_.row_of_pair(0); const proof::UnitPair* pair : folded_.pairs) {
      const proof::UnitBounds& delta = ranges.units[pair->delta];
      all.push_back(under_or_over(row, row + 1, delta.lower, false, delta));
      all.push_back(under_or_over(row, row + 1, delta.upper, true, delta));
      row += 2;
    }
    return all;
  }

  double set_slack(const Constraint& constraint) {
    const double square =
        slack_row(slack_.data(), &table_(constraint.sum, 0), &table_(constraint.value, 0),
                  constraint.on_sum, constraint.on_value, table_.cols());
    slack_[0] += constraint.limit;
    return square;
  }

  /// `slack_` must be the constraint's.
  void make_active(const Constraint& constraint, Index column) {
    exchange_slack(table_.data(), table_.rows(), table_.cols(), slack_.data(), column);
    active_[column] = constraint;
  }

  void start(proof::ValueChecker& checker) {
    table_.setZero(folded_.rows.rows() + folded_.variables(), folded_.rows.cols());
    table_.topRows(folded_.rows.rows()) = folded_.rows;
    slack_.resize(table_.cols());
    active_.resize(folded_.variables() + 1);
    for (Index column = 1; column <= folded_.variables(); ++column) {
      table_(first_variable_ + column, column) = 1;
    }
    for (Index place = std::ssize(folded_.units) - 1; place >= 0; --place) {
      if (const Index column = folded_.units[place].column; column > 0) {
        const proof::UnitBounds& bounds = checker.ranges().units[folded_.units[place].unit];
        const bool upper = table_(0, column) > 0;
        const Constraint line =
            under_or_over(FoldedGoal::row_of_unit(place), first_variable_ + column,
                          upper ? bounds.upper : bounds.lower, upper, bounds);
        set_slack(line);
        make_active(line, column);
      }
    }
    for (Index column = 1; const Index input : folded_.inputs) {
      const Constraint& end = active_[column] =
          face(column, checker.box()[input], table_(0, column) > 0);
      table_.col(column) /= -end.on_sum;
      table_.col(0) -= end.limit * table_.col(column++);
    }
  }

  /// By the dual steepest edge.
  const Constraint* most_violated(const std::vector<Constraint>& constraints,
                                  const Vector& values) {
    const Constraint* best = nullptr;
    double best_score = 0;
    for (const Constraint& each : constraints) {
      const double slack =
          each.limit - each.on_sum * values[each.sum] - each.on_value * values[each.value];
      if (slack < -kFeasibleSlack && slack * slack > best_score) {
        if (const double score = slack * slack / (1 + set_slack(each)); score > best_score) {
          best_score = score;
          best = &each;
        }
      }
    }
    return best;
  }

  /// Of the columns that could make room for the constraint, the one that costs the least.
  [[nodiscard]] Index cheapest_column(double least_pivot) const {
    Index best = 0;
    double best_ratio = HUGE_VAL;
    for (Index column = 1; column <= folded_.variables(); ++column) {
      if (const double pivot = slack_[column]; pivot > least_pivot) {
        const double ratio = (std::max(-table_(0, column), 0.0) + 1e-13 * least_pivot) / pivot;
        best = ratio < best_ratio ? column : best;
        best_ratio = std::min(ratio, best_ratio);
      }
    }
    return best;
  }

  /// If nothing meets the constraint, it stays out, and this returns a weight for it that takes
  /// the bound well under the cutoff.
  std::optional<double> enter(const Constraint& constraint, double cutoff) {
    const double least_pivot = kLeastPivotShare * std::sqrt(set_slack(constraint));
    double ratio = 0;
    for (Index column = cheapest_column(least_pivot); column > 0;
         column = cheapest_column(least_pivot)) {
      Constraint& leaving = active_[column];
      if (!is_face(leaving) || slack_[0] + slack_[column] >= 0) {
        make_active(constraint, column);
        return std::nullopt;
      }
      // The input goes all the way to its other face, and that is not yet enough.
      ratio = -table_(0, column) / slack_[column];
      leaving = {leaving.sum, 0, -leaving.on_sum, 0, 1 - leaving.limit};
      table_.col(0) += table_.col(column);
      table_.col(column) *= -1;
      slack_[0] += slack_[column];
      slack_[column] *= -1;
    }
    const double fall =
        std::max(table_(0, 0) - cutoff, 0.0) + std::abs(table_(0, 0)) + std::abs(cutoff);
    const double weight = std::max(ratio, fall / -slack_[0]);
    table_.row(0) += weight * slack_.transpose();
    return weight;
  }

  void report(const proof::ValueChecker& checker,
              const std::optional<std::pair<Constraint, double>>& ray,
              RelaxedSolution& solution) const {
    solution.bound = table_(0, 0);
    solution.point.resize(problem_.joint().inputs());
    for (Index k = 0, column = 1; k < solution.point.size(); ++k) {
      const auto [low, high] = checker.box()[k];
      solution.point[k] =
          low < high ? std::clamp(table_(first_variable_ + column++, 0), low, high) : low;
    }
    solution.units.clear();
    solution.pairs.assign(folded_.pairs.size(), {});
    for (Index row = 1; const FoldedGoal::Unit& unit : folded_.units) {
      solution.units.push_back({0, 0, table_(first_variable_ + unit.column, 0), table_(row++, 0)});
    }
    const auto add = [&](const Constraint& constraint, double weight) {
      if (weight > 0 && !is_face(constraint)) {
        const Index past_units = constraint.sum - folded_.row_of_pair(0);
        RelaxedSolution::Entry& entry =
            past_units < 0 ? solution.units[constraint.sum - 1] : solution.pairs[past_units / 2];
        entry.of_value += weight * constraint.on_value;
        entry.of_sum -= weight * constraint.on_sum;
      }
    };
    for (Index column = 1; column <= folded_.variables(); ++column) {
      add(active_[column], -table_(0, column));
    }
    if (ray) {
      add(ray->first, ray->second);
    }
  }

  const proof::ValueProblem& problem_;
  const FoldedGoal& folded_;
  /// The variable of column c is in the row that is c after this one.
  Index first_variable_;
  Matrix table_;
  Vector slack_;
  /// By column, from 1.
  std::vector<Constraint> active_;
};

}  // namespace

std::unique_ptr<RelaxedSolver> dual_simplex(const proof::ValueProblem& problem,
                                            const FoldedGoal& folded) {
  return std::make_unique<DualSimplex>(problem, folded);
}

}  // namespace kinkbound

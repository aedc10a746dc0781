// Rounding: the goal plus all that is added is exactly a quadratic whose entries, but for the
// constant, are the rounding errors of the sums that were meant to cancel them. With every variable
// at most `reach_` in size, these come to a small share of the squared 1-norms of the rows whose
// squares were added. `magnitude_` sums those.
#include "proof/values/squares.hpp"

#include "base/narrow.hpp"
#include "base/simd.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kPivotsPerPanel = 48;

/// Adds what the squares in the first `count` rows of `panel` give to row `variable`.
KINKBOUND_VECTORISED void add_pending_squares(double* __restrict row, const double* panel,
                                              Index stride, Index count, Index variable) {
  for (; count > 0; --count, panel += stride) {
    const double factor = panel[variable];
    for (Index k = 0; k <= variable; ++k) {
      row[k] += factor * panel[k];
    }
  }
}

class SquareCompleter {
 public:
  SquareCompleter(const ValueProblem& problem, const SquareForm& form, Pivots& pivots)
      : problem_(problem),
        form_(form),
        pivots_(pivots),
        shears_(Vector::Zero(std::ssize(form.variables))) {}

  double bound(Index goal, std::span<const Tilt> tilts) {
    write_goal(goal);
    if (!add_tilts(tilts)) {
      return kUnproved;
    }
    take_out_last_stage();
    for (auto stage = form_.stages.rbegin() + 1; stage != form_.stages.rend(); ++stage) {
      if (stage->first == 1) {
        add_ball(stage->count());
      }
      if (!take_out(*stage)) {
        return kUnproved;
      }
    }
    // Three sums in a row can each pass every variable.
    const double share =
        problem_.safety_factor() * chain_error(6 * shears_.size() + 4 * rows_.rows());
    const double rounding = reach_ * reach_ * (share * magnitude_ + kUnderflow);
    return above(quadratic_(0, 0) + (rounding + misses_) * (1 + share));
  }

  std::vector<Multiplier> chosen;

 private:
  /// The goal is row 0 times row 1, plus the squares of the rest.
  void write_goal(Index goal) {
    const bool squared = problem_.graph().norm() == Norm::l2;
    rows_.setZero(2 + (squared ? form_.outputs.rows() : 0), form_.outputs.cols());
    row_errors_.setZero(rows_.rows());
    rows_(0, 0) = 1;
    if (squared) {
      rows_.bottomRows(form_.outputs.rows()) = form_.outputs;
      row_errors_.tail(form_.outputs.rows()) = form_.output_errors;
    } else {
      rows_.row(1) = ValueGraph::sign_of(goal) * form_.outputs.row(goal / 2);
      row_errors_[1] = form_.output_errors[goal / 2];
    }
  }

  bool add_tilts(std::span<const Tilt> tilts) {
    std::vector<const Tilt*> tilt_of(problem_.joint().units());
    for (const Tilt& tilt : tilts) {
      if (tilt.unit < 0 || tilt.unit >= std::ssize(tilt_of) || !(tilt.slope <= 1)) {
        return false;
      }
      tilt_of[tilt.unit] = &tilt;
    }
    for (const auto& [first, sources] : form_.stages) {
      for (Index j = first; j < first + sources.rows(); ++j) {
        const SquareForm::Variable& variable = form_.variables[j];
        const Tilt* tilt =
            variable.kinked ? tilt_of[variable.name - problem_.joint().inputs()] : nullptr;
        if (tilt != nullptr && variable.base > 0) {
          const double base_size = form_.variables[variable.base].size;
          shears_[j] = tilt->slope * (base_size / variable.size);
        } else if (tilt != nullptr && tilt->weight > 0 && tilt->slope >= -1) {
          const double weight = tilt->weight * variable.size;
          rows_(1, j) += weight;
          rows_.row(1).head(first) -= weight * tilt->slope * sources.row(j - first).head(first);
          row_errors_[1] += weight * (variable.error + form_.share) + kUnderflow;
        }
      }
    }
    reach_ = above(1 + largest_entry(shears_.cwiseAbs()));
    row_errors_ = reach_ * (row_errors_ + form_.share * rows_.cwiseAbs().rowwise().sum());
    shear_columns(rows_, shears_.size());
    return true;
  }

  void shear_columns(Matrix& rows, Index end) const {
    for (Index j = 1; j < end; ++j) {
      if (shears_[j] != 0) {
        rows.col(form_.variables[j].base) -= shears_[j] * rows.col(j);
      }
    }
  }

  /// Returns the root of the variable's pivot, and notes that of its y.
  double choose(Index variable, std::span<const double> products, double own) {
    const double wanted = pivots_.pivot(variable, products, own);
    const SquareForm::Variable& named = form_.variables[variable];
    chosen.push_back({static_cast<std::int32_t>(named.name), wanted / named.size / named.size});
    const double pivot = wanted > 0 ? larger(wanted, -own) : NAN;
    roots_[variable] = std::sqrt(own + pivot);
    magnitude_ += own + pivot;
    return std::sqrt(pivot);
  }

  void add_squares_of_sources(const SquareForm::Stage& stage) {
    Matrix sources = stage.sources;
    Vector errors(stage.count());
    for (Index j = stage.first; j < stage.first + stage.count(); ++j) {
      const SquareForm::Variable& variable = form_.variables[j];
      errors[j - stage.first] = variable.error;
      if (shears_[j] != 0) {
        sources.row(j - stage.first) += shears_[j] * stage.sources.row(variable.base - stage.first);
        errors[j - stage.first] += std::abs(shears_[j]) * form_.variables[variable.base].error;
      }
    }
    shear_columns(sources, stage.first);
    for (Index row = 0; row < stage.count(); ++row) {
      sources.row(row) *= roots_[stage.first + row];
      const double length = sources.row(row).lpNorm<1>();
      const double error = reach_ * errors[row] * roots_[stage.first + row];
      magnitude_ += length * length;
      misses_ += error * (2 * reach_ * length + error);
    }
    add_gram(quadratic_.topLeftCorner(stage.first, stage.first),
             transposed(sources.leftCols(stage.first)));
  }

  void take_out_last_stage() {
    const SquareForm::Stage& stage = form_.stages.back();
    const Vector lengths = rows_.cwiseAbs().rowwise().sum();
    const Index squares = rows_.rows() - 2;
    Matrix weights = Matrix::Identity(rows_.rows(), rows_.rows());
    weights.topLeftCorner(2, 2) << 0, 0.5, 0.5, 0;
    magnitude_ = lengths[1] + lengths.tail(squares).squaredNorm();
    misses_ = row_errors_[1] +
              row_errors_.tail(squares).dot((2 * reach_ * lengths + row_errors_).tail(squares));
    roots_.resize(shears_.size());
    pivots_.begin(rows_);
    Vector column(rows_.rows());
    Vector products(rows_.rows());
    for (Index j = shears_.size() - 1; j >= stage.first; --j) {
      column = rows_.col(j);
      products.noalias() = weights.lazyProduct(column);
      const double root =
          choose(j, {products.data(), static_cast<size_t>(products.size())}, products.dot(column));
      products /= root;
      weights.noalias() += products.lazyProduct(products.transpose());
      const double length = products.cwiseAbs().dot(lengths) + root;
      magnitude_ += length * length;
    }
    const auto rest = rows_.leftCols(stage.first);
    quadratic_ = product(transposed(rest), product(weights, rest));
    add_squares_of_sources(stage);
  }

  void add_ball(Index inputs) {
    const double weight = pivots_.reach_inputs(quadratic_.topLeftCorner(inputs + 1, inputs + 1));
    if (!problem_.region().is_round() || !(weight > 0)) {
      return;
    }
    const GraphProblem& joint = problem_.joint();
    chosen.push_back({static_cast<std::int32_t>(joint.inputs() + joint.units()), weight});
    const double radius = problem_.region().domain().radius();
    quadratic_(0, 0) += weight * (radius * radius - form_.middle.squaredNorm());
    for (Index j = 1; j <= inputs; ++j) {
      const Index k = form_.variables[j].name;
      quadratic_(j, 0) -= weight * (form_.middle[k] * form_.halves[k]);
      quadratic_(j, j) -= weight * (form_.halves[k] * form_.halves[k]);
    }
    const double sizes = radius * radius + (form_.middle.cwiseAbs() + form_.halves).squaredNorm();
    misses_ +=
        weight * (problem_.safety_factor() * chain_error(form_.middle.size()) * sizes + kUnderflow);
    magnitude_ += weight * sizes;
  }

  bool take_out(const SquareForm::Stage& stage) {
    const Index end = stage.first + stage.count();
    Matrix panel(smaller(kPivotsPerPanel, stage.count()), end);
    Index pending = 0;
    for (Index j = end - 1; j >= stage.first; --j) {
      auto row = quadratic_.row(j).head(j);
      add_pending_squares(row.data(), panel.data(), end, pending, j);
      const double root = choose(j, {row.data(), static_cast<size_t>(j)}, quadratic_(j, j));
      auto square = panel.row(pending++).head(j);
      square = row / root;
      const double length = square.lpNorm<1>() + root;
      magnitude_ += length * length;
      if (pending == panel.rows() || j == stage.first) {
        add_gram(quadratic_.topLeftCorner(j, j), transposed(panel.topLeftCorner(pending, j)));
        pending = 0;
        if (problem_.joint().stop()) {
          return false;
        }
      }
    }
    add_squares_of_sources(stage);
    return true;
  }

  const ValueProblem& problem_;
  const SquareForm& form_;
  Pivots& pivots_;
  /// For each variable, the multiple of its base that is added to it.
  Vector shears_;
  double reach_ = 1;
  Matrix rows_;
  Vector row_errors_;
  /// Only its lower triangle counts.
  Matrix quadratic_;
  Vector roots_;
  double magnitude_ = 0;
  /// What the errors of rows can add.
  double misses_ = 0;
};

class StatedPivots : public Pivots {
 public:
  StatedPivots(const SquareForm& form, Vector by_name)
      : form_(form), by_name_(std::move(by_name)) {}

  double pivot(Index variable, std::span<const double> /*products*/, double /*own*/) override {
    const SquareForm::Variable& named = form_.variables[variable];
    return by_name_[named.name] * named.size * named.size;
  }
  double reach_inputs(View<const double> /*quadratic*/) override { return by_name_.tail(1)[0]; }

 private:
  const SquareForm& form_;
  Vector by_name_;
};

}  // namespace

double bound_by_squares(const ValueProblem& problem, const SquareForm& form, Index goal,
                        Pivots& pivots, Claim& claim) {
  SquareCompleter completer(problem, form, pivots);
  const double bound = completer.bound(goal, claim.tilts);
  claim.multipliers = std::move(completer.chosen);
  return bound;
}

double bound_by_squares(const ValueProblem& problem, const Ranges& ranges,
                        std::span<const Interval> box, Index goal, const Claim& claim) {
  const GraphProblem& joint = problem.joint();
  Vector by_name = Vector::Zero(joint.inputs() + joint.units() + 1);
  std::vector<Index> units;
  for (const auto [name, weight] : claim.multipliers) {
    if (name < 0 || name >= by_name.size() || problem.graph().is_general()) {
      return kUnproved;
    }
    by_name[name] = weight;
    if (name >= joint.inputs() && name + 1 < by_name.size()) {
      units.push_back(name - joint.inputs());
    }
  }
  const std::optional<SquareForm> form = SquareForm::make(problem, ranges, box, units);
  if (!form) {
    return kUnproved;
  }
  StatedPivots pivots(*form, std::move(by_name));
  return SquareCompleter(problem, *form, pivots).bound(goal, claim.tilts);
}

}  // namespace kinkbound::proof

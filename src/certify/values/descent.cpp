// Each unit has a mean of two lines to choose, and each cut a multiplier. Going back through the
// units gives the bound, and going forward from its steepest point gives its derivatives in both.
// Adam (Kingma and Ba, 2015) takes the steps.
#include "base/simd.hpp"
#include "certify/values/solver.hpp"

namespace kinkbound {
namespace {

constexpr int kFirstDescentSteps = 40;
constexpr int kLaterDescentSteps = 16;
constexpr double kShareStep = 0.2;
/// As a share of the units' typical coefficient.
constexpr double kCutStep = 0.5;
constexpr double kDescentDecay = 0.92;

KINKBOUND_VECTORISED void add_multiple(double* __restrict out, const double* row, double factor,
                                       Index count) {
  for (Index k = 0; k < count; ++k) {
    out[k] += factor * row[k];
  }
}

KINKBOUND_VECTORISED double padded_dot(const double* one, const double* other, Index width) {
  double sums[8] = {};
  for (Index start = 0; start < width; start += 8) {
    for (Index k = 0; k < 8; ++k) {
      sums[k] += one[start + k] * other[start + k];
    }
  }
  return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

class MultiplierDescent : public RelaxedSolver {
  struct Parameter {
    double value = 0;
    double mean = 0;
    double square = 0;

    void descend(double gradient, double step) {
      mean = 0.5 * mean + 0.5 * gradient;
      square = square == 0 ? gradient * gradient : 0.9 * square + 0.1 * gradient * gradient;
      value -= step * mean / std::sqrt(square + 1e-290);
    }
  };
  struct Choice {
    /// Of the second line.
    Parameter share;
    /// Positive on the range's lower end, and negative on its upper.
    Parameter cut;
  };
  struct UnitLines {
    std::array<SideLines, 2> sides;
    proof::Interval range;
    bool is_cut;
    /// As the last pass back chose.
    proof::Line line{};
  };

 public:
  MultiplierDescent(const proof::ValueProblem& problem, const FoldedGoal& folded)
      : problem_(problem), folded_(folded) {}

  [[nodiscard]] std::unique_ptr<RelaxedSolver> copy() const override {
    return std::make_unique<MultiplierDescent>(*this);
  }

  void solve(proof::ValueChecker& checker, double cutoff, RelaxedSolution& solution) override {
    const int steps = choices_.empty() ? kFirstDescentSteps : kLaterDescentSteps;
    std::vector<UnitLines> lines = lines_on(checker);
    RelaxedSolution trial{
        0, Vector(problem_.joint().inputs()), {lines.size(), RelaxedSolution::Entry()}, {}};
    std::vector<Choice> best = choices_;
    Vector row(folded_.rows.cols());
    double step = 1;
    for (int count = 0; count < steps; ++count, step *= kDescentDecay) {
      go_back(lines, row, trial);
      go_forward(lines, checker.box(), row, trial);
      if (count == 0 || trial.bound < solution.bound) {
        solution = trial;
        best = choices_;
      }
      if (solution.bound <= cutoff) {
        break;
      }
      descend(lines, trial, step);
    }
    choices_ = std::move(best);
  }

 private:
  std::vector<UnitLines> lines_on(proof::ValueChecker& checker) {
    const std::vector<Index> cuts = checker.cut_units();
    std::vector<UnitLines> lines;
    lines.reserve(folded_.units.size());
    for (const auto& [unit, activation, column] : folded_.units) {
      const proof::UnitBounds& bounds = checker.ranges().units[unit];
      lines.push_back({side_lines(*activation, bounds), bounds.range,
                       !activation->is_elementary() && std::ranges::count(cuts, unit) > 0});
      if (choices_.size() < lines.size()) {
        choices_.push_back(
            {{bounds.range.high / (bounds.range.high - bounds.range.low + 1e-290)}, {}});
      }
    }
    return lines;
  }

  /// Leaves the bound's constant and its slopes in `row`.
  void go_back(std::vector<UnitLines>& lines, Vector& row, RelaxedSolution& trial) const {
    row = folded_.rows.row(0).transpose();
    for (Index place = std::ssize(lines) - 1; place >= 0; --place) {
      const Index column = folded_.units[place].column;
      UnitLines& unit = lines[place];
      RelaxedSolution::Entry& entry = trial.units[place];
      entry.of_value = column > 0 ? row[column] : 0;
      const SideLines& side = unit.sides[entry.of_value > 0 ? 1 : 0];
      const double share = side.count == 2 ? choices_[place].share.value : 0;
      unit.line = side.lines[0];
      unit.line.slope += share * (side.lines[1].slope - side.lines[0].slope);
      const double cut = choices_[place].cut.value;
      entry.of_sum = entry.of_value * unit.line.slope + cut;
      row[0] +=
          entry.of_value * unit.line.offset - cut * (cut > 0 ? unit.range.low : unit.range.high);
      if (entry.of_sum != 0) {
        add_multiple(row.data(), &folded_.rows(FoldedGoal::row_of_unit(place), 0), entry.of_sum,
                     column > 0 ? column : row.size());
      }
    }
  }

  void go_forward(const std::vector<UnitLines>& lines, std::span<const proof::Interval> box,
                  Vector& row, RelaxedSolution& trial) const {
    Vector slopes = Vector::Zero(trial.point.size());
    for (Index column = 1; const Index input : folded_.inputs) {
      slopes[input] = row[column++];
    }
    const double price = problem_.region().steepest_point(slopes.data(), box, trial.point.data());
    trial.bound = row[0] + (price > 0 ? problem_.region().largest_gain(slopes, box)
                                      : slopes.dot(trial.point));
    row.setZero();
    row[0] = 1;
    for (Index column = 1; const Index input : folded_.inputs) {
      row[column++] = trial.point[input];
    }
    for (Index place = 0; place < std::ssize(lines); ++place) {
      RelaxedSolution::Entry& entry = trial.units[place];
      entry.sum =
          padded_dot(&folded_.rows(FoldedGoal::row_of_unit(place), 0), row.data(), row.size());
      entry.value = lines[place].line.slope * entry.sum + lines[place].line.offset;
      if (const Index column = folded_.units[place].column; column > 0) {
        row[column] = entry.value;
      }
    }
  }

  void descend(const std::vector<UnitLines>& lines, const RelaxedSolution& trial, double step) {
    double typical = 0;
    for (const RelaxedSolution::Entry& entry : trial.units) {
      typical += std::abs(entry.of_value) / static_cast<double>(lines.size());
    }
    typical = typical > 0 ? typical
                          : folded_.rows.row(0).tail(folded_.rows.cols() - 1).cwiseAbs().maxCoeff();
    for (size_t place = 0; place < lines.size(); ++place) {
      const RelaxedSolution::Entry& entry = trial.units[place];
      auto& [share, cut] = choices_[place];
      if (lines[place].sides[entry.of_value > 0 ? 1 : 0].count == 2) {
        share.descend(entry.of_value * entry.sum, kShareStep * step);
        share.value = std::clamp(share.value, 0.0, 1.0);
      }
      if (lines[place].is_cut) {
        const auto [low, high] = lines[place].range;
        const bool lower = cut.value > 0 || (cut.value == 0 && entry.sum - low < high - entry.sum);
        cut.descend(entry.sum - (lower ? low : high), kCutStep * typical * step);
        cut.value = lower ? std::max(cut.value, 0.0) : std::min(cut.value, 0.0);
      }
    }
  }

  const proof::ValueProblem& problem_;
  const FoldedGoal& folded_;
  std::vector<Choice> choices_;
};

}  // namespace

std::unique_ptr<RelaxedSolver> multiplier_descent(const proof::ValueProblem& problem,
                                                  const FoldedGoal& folded) {
  return std::make_unique<MultiplierDescent>(problem, folded);
}

}  // namespace kinkbound

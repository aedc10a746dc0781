// Rounding: a coefficient errs by a small share of the absolute terms that it is the sum of. Times
// the tangents that they stand for, these add up to the same share of (a node's absolute
// coefficients) * (its absolute tangents), which is charged to the row.
#include "proof/graph/folding.hpp"

#include <numeric>

#include "base/narrow.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/triangle.hpp"

namespace kinkbound::proof {
namespace {

class Folding {
 public:
  Folding(const GraphProblem& problem, double safety_factor)
      : problem_(problem), safety_factor_(safety_factor), adjoints_(problem.size()) {}

  bool read(const Ranges& ranges, const Claim& claim) {
    std::span<const UnitRadius> stated = claim.radii;
    middles_.resize(problem_.size());
    first_row_ = {0};
    for (Index index = 0; index < problem_.size(); ++index) {
      if (!read_listed_units(problem_, index, ranges, stated, middles_[index], units_)) {
        return false;
      }
      first_row_.push_back(std::ssize(units_));
    }
    const Index rows = std::ssize(units_) + problem_.outputs();
    if (!stated.empty() || rows * (rows + problem_.inputs()) > kMostEllipsoidEntries) {
      return false;
    }
    sizes_ = absolute_tangents(problem_, ranges, safety_factor_);
    of_inputs_.setZero(rows, problem_.inputs());
    of_units_.setZero(rows, std::ssize(units_));
    errors_.setZero(rows);
    constexpr Index kMostEntries = Index{1} << 22;
    const Index block = padded(kMostEntries / problem_.first_value.back() + 1);
    for (Index first = 0; first < rows && !problem_.stop(); first += block) {
      pass_back(first, smaller(first + block, rows));
    }
    return !problem_.stop() && errors_.allFinite();
  }

  double prove(SliceRange slices, Claim claim) {
    const Index rows = errors_.size();
    std::vector<GraphNode> nodes;
    const auto append = [&](std::vector<GraphTerm> terms) {
      const Index size = terms.empty() ? problem_.inputs() : terms[0].step.rows();
      nodes.push_back({std::move(terms), Vector::Zero(size), {}, {}});
      return std::ssize(nodes) - 1;
    };
    const auto part = [&](Index node, Index first, Index count) {
      std::vector<Index> entries(count);
      std::iota(entries.begin(), entries.end(), first);
      return GraphTerm{node, LinearOperator::gather(entries, nodes[node].size())};
    };
    // `rest` holds the rows that are still to come, with what is known of them so far.
    Index rest = append({{append({}), LinearOperator::dense(std::move(of_inputs_))}});
    for (Index index = 1; index < problem_.size(); ++index) {
      const Index first = first_row_[index];
      const Index next = first_row_[index + 1];
      if (next > first) {
        const Index deviations = append({part(rest, 0, next - first)});
        nodes.back().rule = Activation();
        rest = append({part(rest, next - first, rows - next),
                       {deviations, LinearOperator::dense(Matrix(of_units_.block(
                                        next, first, rows - next, next - first)))}});
      }
    }
    Ranges ranges;
    for (std::int32_t unit = 0; unit < std::ssize(units_); ++unit) {
      const Interval slopes{-units_[unit].half_width, units_[unit].half_width};
      ranges.units.push_back({.slopes = slopes});
      claim.radii[unit] = {unit, units_[unit].radius, slopes};
    }
    const GraphProblem folded(std::move(nodes), problem_);
    return EllipsoidBound(folded, safety_factor_, errors_).prove(ranges, slices, claim);
  }

 private:
  /// The most roundings in a coefficient of any node's values.
  [[nodiscard]] Index longest_way_back() const {
    std::vector<Index> lengths(problem_.size());
    for (const GraphNode& node : problem_.nodes) {
      for (const auto& [source, step] : node.terms) {
        lengths[source] += step.longest_column() + 1;
      }
    }
    return std::ranges::max(lengths) + 4;
  }

  /// Turns the coefficients of a node's values into those of its pre-activations.
  void pass_units(Index index, Index first, Index last) {
    Matrix& adjoints = adjoints_[index];
    for (Index row = first_row_[index]; row < first_row_[index + 1]; ++row) {
      of_units_.col(row).segment(first, last - first) =
          adjoints.row(units_[row].entry).head(last - first);
    }
    adjoints = middles_[index].asDiagonal() * adjoints;
    // A row's own coefficient is 0 until here, so adding 1 is exact.
    const bool output = index == problem_.size() - 1;
    const Index end = output ? last : smaller(last, first_row_[index + 1]);
    for (Index row = larger(first, first_row_[index]); row < end; ++row) {
      adjoints(output ? row - first_row_[index] : units_[row].entry, row - first) = 1;
    }
  }

  void pass_back(Index first, Index last) {
    const Index width = padded(last - first);
    const auto reach = [&](Index node) {
      if (adjoints_[node].size() == 0) {
        adjoints_[node].setZero(problem_.nodes[node].size(), width);
      }
    };
    const double share = safety_factor_ * chain_error(longest_way_back());
    Eigen::RowVectorXd sums = Eigen::RowVectorXd::Zero(width);
    for (Index index = problem_.size() - 1; index > 0; --index) {
      if (first_row_[index] >= last) {
        continue;
      }
      reach(index);
      pass_units(index, first, last);
      for (Index j = 0; j < adjoints_[index].rows(); ++j) {
        sums += sizes_[index][j] * adjoints_[index].row(j).cwiseAbs();
      }
      sums.array() += problem_.underflow / share *
                      (1 + largest_entry(sizes_[index]) + largest_entry(sizes_[0]));
      for (const auto& [source, step] : problem_.nodes[index].terms) {
        reach(source);
        step.apply_transposed<double>(adjoints_[source], adjoints_[index], true);
      }
      adjoints_[index] = {};
    }
    reach(0);
    of_inputs_.middleRows(first, last - first) = adjoints_[0].leftCols(last - first).transpose();
    adjoints_[0] = {};
    errors_.segment(first, last - first) = share * sums.head(last - first);
  }

  const GraphProblem& problem_;
  double safety_factor_;
  /// The rows are the listed units' pre-activations, and then the outputs.
  std::vector<ListedUnit> units_;
  std::vector<Index> first_row_;
  std::vector<Vector> middles_;
  std::vector<Vector> sizes_;
  std::vector<Matrix> adjoints_;
  Matrix of_inputs_;
  Matrix of_units_;
  Vector errors_;
};

}  // namespace

double prove_folded(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                    const Claim& claim, double safety_factor) {
  Folding folding(problem, safety_factor);
  return folding.read(ranges, claim) ? folding.prove(slices, claim) : kUnproved;
}

}  // namespace kinkbound::proof

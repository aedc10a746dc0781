// The bound for piecewise-linear graphs with few inputs. A region is a *cell*: a polytope that is
// cut along kinks. With it goes the network *folded* down to the kinks that are still open there.
//
//   kinks.hpp          the graph as a sum of ReLUs
//   exact_walls.hpp    the tests that rounding cannot decide
//   lanes/polytope     a cell's vertices, which are advice, and proved bounds over it
//   lanes/folding      the folded network and its rounding
//   lanes/root_fold    the first fold, from the graph
//   lanes/relaxation   the bound on the folded network's Jacobian
//   lanes/low_rank       the multipliers for that bound, which are advice
//   lanes/ball         cells that miss a ball
//   lanes/path         the cells along a path of splits
//   lanes/region       the claims, and advice for the search
//
// The files in lanes/ are compiled once for each vector width. They fuse no operation and add in a
// fixed order, so that the same splits give the same cells on every processor, bit for bit.
#pragma once

#include <optional>

#include "proof/graph/problem.hpp"
#include "proof/tree/region_checker.hpp"

namespace kinkbound::proof {

constexpr Index kMostCellInputs = 8;

class CellRegion : public RegionChecker {
 public:
  /// How many more splits a claim may make by itself, where its bound does not hold at once.
  virtual void allow_splits(std::int64_t splits) = 0;

  // The rest is advice.

  /// An estimate of the least bound that can be proved here. It ends early once that passes `goal`.
  virtual double relax(double goal) = 0;
  /// How much of a bound here is for rounding, at most.
  virtual double rounding() = 0;
  /// A bound that always holds.
  virtual double absolute_bound() = 0;
  [[nodiscard]] virtual Index open_kinks() = 0;
  /// The multiplications of a pass through the folded network.
  [[nodiscard]] virtual double pass_work() = 0;

  struct Branch {
    Split split;
    /// The side that the relaxation takes for the steeper.
    int first_side;
  };
  /// After `relax`. None if no split can lower the bound.
  virtual std::optional<Branch> branch() = 0;
  /// A point of the domain that is likely to be well inside the cell. False if none is known.
  virtual bool find_inner_point(Vector& point) = 0;
  /// The same for the small cell that is reached by always taking the side with the higher
  /// estimate. False once that falls under `least`.
  virtual bool find_steep_point(double least, Vector& point) = 0;
  /// The folded network's Jacobian at a point, with the inputs' scales.
  virtual void find_jacobian(const Vector& point, Matrix& jacobian) = 0;
};

/// For tests.
struct CellSettings {
  /// Limits the vector width, which changes no bit of a result.
  int most_lanes = 8;
  /// Moves each new vertex along its edge by up to twice this share, which must harm no proof.
  double spoiler = 0;
};

/// A problem, folded on its whole domain.
class CellProblem {
 public:
  /// Null if the graph does not suit cells, is too large for them, or `problem.stop` ended the
  /// work. `problem` must outlive it.
  static std::unique_ptr<CellProblem> make(const GraphProblem& problem, CellSettings settings = {});
  /// Whether its inputs are few, and its smooth units few and followed by no other unit.
  static bool suits(const GraphProblem& problem);

  CellProblem() = default;
  CellProblem(const CellProblem&) = delete;
  CellProblem& operator=(const CellProblem&) = delete;
  virtual ~CellProblem() = default;

  [[nodiscard]] virtual std::unique_ptr<CellRegion> new_region() const = 0;
};

}  // namespace kinkbound::proof

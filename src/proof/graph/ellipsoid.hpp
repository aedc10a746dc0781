// The bound of LipSDP-Neuron (Fazlyab et al., 2019), proved one node at a time as in ECLipsE (Xu
// and Sivaranjani, 2024).
//
// A tangent passes an unstable unit as m u + e with |e| <= h |u|, where u is the tangent of its
// pre-activation, and m and h are the middle and half-width of its slopes. A claim gives each such
// unit a radius r. The tangents that later nodes still read are kept as F s, for some s of length
// at most 1. If U holds the rows u / r of F for a node's unstable units, and I - U'U = L L' is
// positive definite, then |L's|^2 + sum (e / (h r))^2 <= 1. So F becomes F inverse(L'), with one
// more column h r for each unit. At the output, the norm of F bounds the Jacobian's.
//
// F is kept in place of F F' since a convolution applies to its columns as to a batch of images,
// and since rounding can then be charged to each row in proportion to its length.
#pragma once

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

/// Of any one matrix: 1 GB.
constexpr Index kMostEllipsoidEntries = Index{1} << 27;

struct ListedUnit {
  /// In its node.
  Index entry;
  double half_width;
  double radius;
};

/// Takes one node's part of `stated`: sets the middle slopes of all its entries, and appends its
/// listed units. False if a slope is not allowed for, as that of an unstable unit that is left out.
bool read_listed_units(const GraphProblem& problem, Index index, const Ranges& ranges,
                       std::span<const UnitRadius>& stated, Vector& middles,
                       std::vector<ListedUnit>& listed);

/// A claim's weights for the groups of inputs and of outputs. Empty where the norm needs none.
struct GroupWeights {
  std::span<const double> inputs;
  std::span<const double> outputs;
};

/// None if they are too few, too many or out of range.
std::optional<GroupWeights> group_weights(const GraphProblem& problem, const SidePart& inputs,
                                          const SidePart& outputs, const Claim& claim);
/// At least the root of their sum, or 1 if there are none.
double root_of_sum(std::span<const double> weights);

class EllipsoidBound {
 public:
  /// May change the radii of one node's unstable units, given their rows of F.
  using RadiusChooser = std::function<void(const Matrix& rows, Vector& radii)>;

  /// `first_errors`, if given, is how far each tangent of node 1 may be off.
  EllipsoidBound(const GraphProblem& problem, double safety_factor, Vector first_errors = {})
      : problem_(problem),
        safety_factor_(safety_factor),
        first_errors_(std::move(first_errors)),
        tangents_(problem.size()) {}

  /// A bound on these slices of the Jacobian wherever `ranges` hold, or kUnproved. That is the
  /// claim's own bound, or if it is 0, the least that its radii allow.
  double prove(const Ranges& ranges, SliceRange slices, const Claim& claim,
               const RadiusChooser& choose = {});
  /// On one of the slices of the last proof, which must have succeeded, into the inf-norm.
  [[nodiscard]] double slice_bound(Index output) const;
  /// The radii that the last proof used, by rising unit.
  [[nodiscard]] const std::vector<double>& radii() const { return radii_; }

 private:
  /// One node's rows of F. A tangent is within `error` of its row times s. Both are 0 for a unit
  /// of slope 0.
  struct Tangents {
    /// Has `shared_` columns, or the pending ones too.
    Matrix rows;
    Vector error;
    /// At least the length of each row, pending column included.
    Vector length;
  };

  /// `planned`, if given, lists the nodes before which the errors are taken in.
  double pass(const Ranges& ranges, SliceRange slices, const Claim& claim,
              const RadiusChooser& choose, const std::vector<Index>* planned);
  void start(const SidePart& inputs, std::span<const double> weights);
  bool map_sources();
  void add_term(const GraphTerm& term, Matrix& rows) const;
  /// `largest` is about the size of the newest rows.
  void rescale(double largest);
  void measure(Index node);
  bool pass_units(const RadiusChooser& choose);
  bool test_unstable_units(const RadiusChooser& choose);
  void write_out_pending();
  bool compress();
  [[nodiscard]] Index live_rows() const;
  [[nodiscard]] Index columns() const { return shared_ + std::ssize(pending_); }
  double finish(const SidePart& outputs, std::span<const double> weights, double stated);

  const GraphProblem& problem_;
  double safety_factor_;
  Vector first_errors_;
  Index node_ = 0;
  std::vector<Tangents> tangents_;
  std::vector<Index> live_;
  Index shared_ = 0;
  /// The columns of F after the shared ones. Each has one entry, in the rows of node `owner_`.
  std::vector<std::pair<Index, double>> pending_;
  Index owner_ = 0;
  /// The true tangents are 2^exponent_ times those here, and s may be as long as `growth_`.
  long exponent_ = 0;
  double growth_ = 1;
  Vector middles_;
  std::vector<ListedUnit> unstable_;
  std::vector<double> radii_;
  /// The nodes before which the last pass took the errors in.
  std::vector<Index> blurred_;
};

}  // namespace kinkbound::proof

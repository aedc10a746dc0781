#include "proof/tree/checker.hpp"

#include "base/require.hpp"
#include "model/exact.hpp"
#include "proof/arithmetic/extremes.hpp"

namespace kinkbound {

Bracket::Bracket(double lower, double upper, Witness witness)
    : lower_(lower), upper_(upper), witness_(std::move(witness)) {
  if (!(0 <= lower && lower <= upper && upper < proof::kUnproved)) {
    throw std::logic_error(fmt::format("the checker made {} <= L <= {}", lower, upper));
  }
}

}  // namespace kinkbound

namespace kinkbound::proof {
namespace {

Vector with_fixed_inputs(const Vector& free_point, const Domain& domain) {
  if (domain.kind() != Domain::Kind::box) {
    return free_point;
  }
  Vector point = domain.lower();
  for (Index k = 0, next = 0; k < point.size(); ++k) {
    if (domain.lower()[k] < domain.upper()[k]) {
      point[k] = free_point[next++];
    }
  }
  return point;
}

Vector point_of(const Domain& domain, Index inputs) {
  if (domain.kind() == Domain::Kind::box) {
    return domain.lower();
  }
  return domain.kind() == Domain::Kind::ball ? domain.center() : Vector::Unit(inputs, 0);
}

}  // namespace

void Checker::plant(size_t trees, int exponent) {
  roots_.resize(trees);
  exponent_ = exponent;
}

void Checker::offer_witness(const Witness& free_points) {
  offer_whole_witness({with_fixed_inputs(free_points.x, question_.domain),
                       with_fixed_inputs(free_points.y, question_.domain)});
}

void Checker::offer_whole_witness(Witness witness) {
  double slope = 0;
  try {
    slope = slope_between(witness);
  } catch (const CertificateRejected&) {
    // Rounding has put a point outside the domain.
    const Vector point = point_of(question_.domain, witness.x.size());
    witness = {point, point};
  }
  if (slope > lower_ || witness_.x.size() == 0) {
    lower_ = slope;
    witness_ = std::move(witness);
  }
}

void Checker::adopt_witness(const Checker& other) {
  if (other.lower_ > lower_ || witness_.x.size() == 0) {
    lower_ = other.lower_;
    witness_ = other.witness_;
  }
}

double Checker::true_scale(double bound) const {
  return std::isfinite(bound) ? round_up(scaled(bound, exponent_)) : kUnproved;
}

double Checker::tree_scale(double bound) const {
  return std::isfinite(bound) ? round_down(scaled(bound, -exponent_))
                              : std::numeric_limits<double>::max();
}

std::pair<std::vector<size_t>, double> Checker::proving_trees() const {
  std::vector<double> bounds;
  bounds.reserve(roots_.size());
  for (const Node& root : roots_) {
    bounds.push_back(root.subtree_bound());
  }
  std::vector<size_t> trees = best_trees(bounds);
  double bound = 0;
  for (const size_t tree : trees) {
    bound = larger(bound, bounds[tree]);
  }
  return {std::move(trees), bound};
}

Bracket Checker::bracket() const {
  const double bound = upper();
  if (bound == kUnproved && stopped()) {
    throw Interrupted();
  }
  require(bound < kUnproved, "the network's Lipschitz bound is too large for float64");
  Bracket bracket(lower_, bound, witness_);
  bracket.randomised_ = has_randomised_claim(bound);
  return bracket;
}

std::string Checker::statement() const {
  CertificateHeader header{0, question_, 0, 0, {}, {}};
  describe({0}, header);
  std::string bytes;
  write_header(header, bytes);
  seal(bytes);
  return bytes;
}

std::string Checker::certificate() const {
  const auto [trees, bound] = proving_trees();
  CertificateHeader header{0, question_, lower_, true_scale(bound), witness_, {}};
  header.cell_bound = bound;
  header.preparation = preparation();
  describe(trees, header);
  std::string bytes;
  write_header(header, bytes);
  for (const size_t tree : trees) {
    roots_[tree].write(bound, bytes);
  }
  seal(bytes);
  return bytes;
}

}  // namespace kinkbound::proof

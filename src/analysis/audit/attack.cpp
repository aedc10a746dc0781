#include "analysis/audit/attack.hpp"

#include <algorithm>
#include <numeric>

#include "model/pass.hpp"
#include "proof/rows/places.hpp"

namespace kinkbound::auditing {
namespace {

constexpr int kAttackSteps = 16;
constexpr int kBriefAttackSteps = 8;
/// The share of the averaged model that each new linearisation takes.
constexpr double kModelUpdate = 0.4;
/// A step goes this much beyond the model's boundary. A miss doubles that, and a hit halves it.
constexpr double kFirstOvershoot = 0.01;
constexpr double kLargestOvershoot = 4;
constexpr int kRayHalvings = 9;
constexpr int kNewtonSteps = 4;

/// The leads and their gradients at a batch of points.
class LeadPass {
 public:
  LeadPass(const Graph& graph, std::span<const RowLead> leads)
      : pass_(graph.nodes()), signs_(Matrix::Zero(std::ssize(leads), graph.outputs())) {
    for (Index k = 0; k < signs_.rows(); ++k) {
      for (const auto& [entry, sign] :
           {std::pair(leads[k].gap.plus, 1), {leads[k].gap.minus, -1}}) {
        if (entry >= 0) {
          signs_(k, entry) = sign;
        }
      }
    }
  }

  Vector forward(const Matrix& points) {
    return pass_.forward(points).cwiseProduct(signs_).rowwise().sum();
  }
  /// At the points of the last forward pass.
  Matrix gradients() { return pass_.gradients(signs_); }

 private:
  GraphPass pass_;
  Matrix signs_;
};

/// The moves from 0 to `caps` of least norm with <gains, moves> = need, or else about `caps`.
Vector least_moves(const Vector& gains, const Vector& caps, double need, Norm norm) {
  Vector moves = Vector::Zero(gains.size());
  if (norm == Norm::l1) {
    std::vector<Index> order(gains.size());
    std::iota(order.begin(), order.end(), 0);
    const auto weaker = [&](Index a, Index b) { return gains[a] < gains[b]; };
    std::ranges::make_heap(order, weaker);
    for (; need > 0 && !order.empty() && gains[order[0]] > 0; order.pop_back()) {
      std::ranges::pop_heap(order, weaker);
      const Index k = order.back();
      moves[k] = std::min(caps[k], need / gains[k]);
      need = moves[k] < caps[k] ? 0 : need - moves[k] * gains[k];
    }
    return moves;
  }
  // The moves are min(caps, level * rates), whose gain is concave in the level.
  const Vector rates = norm == Norm::l2 ? gains : Vector(gains.cwiseSign());
  double level = 0;
  for (int step = 0; step < kNewtonSteps; ++step) {
    double gain = 0;
    double slope = 0;
    for (Index k = 0; k < gains.size(); ++k) {
      gain += gains[k] * moves[k];
      slope += gains[k] * rates[k] * static_cast<double>(moves[k] < caps[k]);
    }
    if (!(slope > 0 && gain < 0.999 * need)) {
      break;
    }
    level += (need - gain) / slope;
    moves = caps.cwiseMin(level * rates);
  }
  return moves;
}

class Attack {
 public:
  Attack(const Graph& graph, const proof::Neighbourhood& neighbourhood, const Matrix& rows,
         std::span<const RowLead> leads)
      : neighbourhood_(neighbourhood),
        pass_(graph, leads),
        origins_(std::ssize(leads), rows.cols()),
        changes_(Matrix::Zero(origins_.rows(), origins_.cols())),
        best_(changes_),
        slopes_(changes_),
        distances_(Vector::Constant(origins_.rows(), HUGE_VAL)),
        overshoots_(Vector::Constant(origins_.rows(), kFirstOvershoot)),
        offsets_(Vector::Zero(origins_.rows())) {
    for (Index k = 0; k < origins_.rows(); ++k) {
      origins_.row(k) = rows.row(leads[k].row);
    }
  }

  void step(double update) {
    const std::vector<bool> hits = try_changes();
    const Matrix gradients = pass_.gradients();
    for (Index k = 0; k < origins_.rows(); ++k) {
      const double offset = leads_[k] - gradients.row(k).dot(changes_.row(k));
      if (std::isfinite(offset)) {
        slopes_.row(k) += update * (gradients.row(k) - slopes_.row(k));
        offsets_[k] += update * (offset - offsets_[k]);
      }
      overshoots_[k] = std::min(overshoots_[k] * (hits[k] ? 0.5 : 2), kLargestOvershoot);
      if (offsets_[k] < 0) {
        go_to_boundary(k);
      } else {
        changes_.row(k) /= 2;
      }
    }
  }

  /// Bisects the way from each row to its best point.
  void shorten(const std::function<bool()>& stop) {
    const Matrix ends = best_;
    Vector shares = Vector::Constant(origins_.rows(), 0.5);
    for (int halving = 0; halving < kRayHalvings && !stop(); ++halving) {
      changes_ = shares.asDiagonal() * ends;
      const std::vector<bool> hits = try_changes();
      for (Index k = 0; k < shares.size(); ++k) {
        shares[k] += std::ldexp(hits[k] ? -1 : 1, -halving - 2);
      }
    }
  }

  [[nodiscard]] const Vector& distances() const { return distances_; }

  /// Tries one point for the only row.
  void try_point(const Vector& point) {
    changes_.row(0) = point.transpose() - origins_.row(0);
    try_changes();
  }

 private:
  std::vector<bool> try_changes() {
    const Domain& domain = neighbourhood_.domain;
    Matrix points = origins_ + changes_;
    for (Index k = 0; k < points.rows() && domain.kind() == Domain::Kind::box; ++k) {
      points.row(k) =
          points.row(k).cwiseMax(domain.lower().transpose()).cwiseMin(domain.upper().transpose());
    }
    leads_ = pass_.forward(points);
    std::vector<bool> hits(points.rows());
    for (Index k = 0; k < points.rows(); ++k) {
      hits[k] =
          leads_[k] > 0 && points.row(k).allFinite() &&
          (domain.kind() != Domain::Kind::ball || proof::rows_inside(domain, points.row(k))[0]);
      const double distance = hits[k] ? length(points.row(k) - origins_.row(k)) : HUGE_VAL;
      if (distance < distances_[k]) {
        distances_[k] = distance;
        best_.row(k) = changes_.row(k);
      }
    }
    return hits;
  }

  [[nodiscard]] double length(Vector change) const {
    change =
        (neighbourhood_.scale.array() > 0).select(change.cwiseQuotient(neighbourhood_.scale), 0);
    if (neighbourhood_.norm == Norm::l2) {
      return change.stableNorm();
    }
    return neighbourhood_.norm == Norm::l1 ? change.cwiseAbs().sum() : change.cwiseAbs().maxCoeff();
  }

  void go_to_boundary(Index k) {
    const Vector& scale = neighbourhood_.scale;
    const Vector gains = slopes_.row(k).transpose().cwiseAbs().cwiseProduct(scale);
    const Domain& domain = neighbourhood_.domain;
    Vector caps = Vector::Constant(scale.size(), HUGE_VAL);
    if (domain.kind() == Domain::Kind::box) {
      const double* lower = domain.lower().data();
      const double* upper = domain.upper().data();
      for (Index j = 0; j < scale.size(); ++j) {
        const std::array walls{lower[j], upper[j]};
        caps[j] = std::abs(walls[static_cast<size_t>(slopes_(k, j) > 0)] - origins_(k, j));
      }
    }
    caps = (scale.array() > 0).select(caps.cwiseQuotient(scale), 0);
    const Vector moves =
        least_moves(gains, caps, -offsets_[k] * (1 + overshoots_[k]), neighbourhood_.norm);
    for (Index j = 0; j < scale.size(); ++j) {
      changes_(k, j) = std::copysign(moves[j] * scale[j], slopes_(k, j));
    }
  }

  const proof::Neighbourhood& neighbourhood_;
  LeadPass pass_;
  Matrix origins_;
  Matrix changes_;
  Matrix best_;
  /// The model of a lead is offset + <slopes, change>.
  Matrix slopes_;
  Vector distances_;
  Vector overshoots_;
  Vector offsets_;
  Vector leads_;
};

}  // namespace

Vector attack_distances(const Graph& graph, const proof::Neighbourhood& neighbourhood,
                        const Matrix& rows, std::span<const RowLead> leads, AttackEffort effort,
                        const std::function<bool()>& stop) {
  Attack attack(graph, neighbourhood, rows, leads);
  const bool brief = effort == AttackEffort::brief;
  for (int step = 0; step < (brief ? kBriefAttackSteps : kAttackSteps) && !stop(); ++step) {
    attack.step(step == 0 ? 1 : kModelUpdate);
  }
  if (!brief) {
    attack.shorten(stop);
  }
  return attack.distances();
}

double attack_distance_from(const Graph& graph, const proof::Neighbourhood& neighbourhood,
                            const Matrix& rows, RowLead lead, const Vector& point) {
  Attack attack(graph, neighbourhood, rows, {&lead, 1});
  attack.try_point(point);
  attack.shorten([] { return false; });
  return attack.distances()[0];
}

}  // namespace kinkbound::auditing

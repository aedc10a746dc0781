#include "certify/values/pairing.hpp"

#include "model/pass.hpp"

namespace kinkbound {
namespace {

/// Units are paired if their squared distance is at most this share of their summed squares.
constexpr double kPairedShare = 0.25;
/// Units of one index that are this near are paired with no search.
constexpr double kPlainlyPairedShare = 0.01;
constexpr double kMostPairingWork = 2e9;

std::vector<Index> nodes_with_units(const Graph& graph) {
  std::vector<Index> indices;
  for (Index index = 0; index < std::ssize(graph.nodes()); ++index) {
    if (graph.nodes()[index].has_units()) {
      indices.push_back(index);
    }
  }
  return indices;
}

/// Each matrix has a row for each unit.
std::vector<Index> nearest_partners(const GraphNode& own, const Matrix& own_sums,
                                    const GraphNode& other, const Matrix& other_sums) {
  const auto share = [&](Index j, Index k) {
    const double size = own_sums.row(j).squaredNorm() + other_sums.row(k).squaredNorm() + 1e-300;
    const double distance = (own_sums.row(j) - other_sums.row(k)).squaredNorm() / size;
    return own.activation(j) == other.activation(k) && distance >= 0 ? distance : HUGE_VAL;
  };
  const Vector squares = other_sums.rowwise().squaredNorm();
  std::vector<Index> partners(own.size(), -1);
  double work = 0;
  for (Index j = 0; j < own.size(); ++j) {
    Index best = std::min(j, other.size() - 1);
    if (share(j, best) > kPlainlyPairedShare && work < kMostPairingWork) {
      work += static_cast<double>(other_sums.size());
      Index nearest = 0;
      const Matrix dots =
          product(View<const double>(own_sums).row_range(j, j + 1), transposed(other_sums));
      (squares - 2 * dots.transpose()).minCoeff(&nearest);
      best = share(j, nearest) < share(j, best) / 2 ? nearest : best;
    }
    partners[j] = share(j, best) <= kPairedShare ? best : -1;
  }
  return partners;
}

}  // namespace

std::vector<proof::NodePairing> pair_units(const Graph& first, const Graph& second,
                                           const Matrix& samples) {
  if (first_general_node(first.nodes()) != nullptr ||
      first_general_node(second.nodes()) != nullptr) {
    return {};
  }
  GraphPass own_pass(first.nodes());
  GraphPass other_pass(second.nodes());
  own_pass.forward(samples);
  other_pass.forward(samples);
  const std::vector<Index> own = nodes_with_units(first);
  const std::vector<Index> other = nodes_with_units(second);
  std::vector<proof::NodePairing> pairing;
  for (size_t k = 0; k < std::min(own.size(), other.size()); ++k) {
    std::vector<Index> partners =
        nearest_partners(first.nodes()[own[k]], own_pass.sums(own[k]), second.nodes()[other[k]],
                         other_pass.sums(other[k]));
    if (std::ranges::count(partners, -1) < std::ssize(partners)) {
      pairing.push_back({own[k], other[k], std::move(partners)});
    }
  }
  return pairing;
}

}  // namespace kinkbound

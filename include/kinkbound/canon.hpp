#pragma once

#include <vector>

#include "kinkbound/domain.hpp"
#include "kinkbound/network.hpp"
#include "kinkbound/run_control.hpp"

namespace kinkbound {

/// What became of a hidden unit on the domain. Of several that apply, the first counts.
enum class UnitFate {
  kept,       ///< It has a kink that no other unit shares.
  merged,     ///< It shares a kink with other units.
  cancelled,  ///< It bends in the domain, and other units undo that.
  dead,       ///< It adds a constant: no weights in or out, or flat on the whole domain.
  affine,     ///< It does not bend in the domain, and is part of the skip term.
};

/// The term alpha * relu(<u, x> - threshold), where the unit normal u is the direction of the
/// kink's row in `CanonResult::network`, over the inputs that the domain lets vary. Both numbers
/// are rounded.
struct CanonKink {
  double threshold = 0;
  /// The Euclidean norm of alpha over the outputs.
  double strength = 0;
  /// The units of the original network that bend here, in increasing order.
  std::vector<Index> units;
};

struct CanonOptions {
  Domain domain;
  /// Nearly equal kinks are merged too, as long as the outputs provably move by at most this
  /// much, in the Euclidean norm, anywhere on the domain. On R^d the allowance at x is
  /// tolerance * (1 + |x|).
  double tolerance = 0;
  RunControl run;
};

struct CanonResult {
  /// ReLU, with unit j for kink j. The skip term is empty if it is zero.
  Network network;
  std::vector<CanonKink> kinks;
  /// One for each unit of the original network.
  std::vector<UnitFate> fates;
  /// The number of kinks before any were merged within the tolerance.
  Index exact_kinks = 0;
  /// Proved: at each x of the domain the two networks' outputs differ by at most
  /// change + change_per_norm * |x|, in the Euclidean norm. The second is 0 on bounded domains.
  double change = 0;
  double change_per_norm = 0;

  /// Whether the two networks are proved equal on the domain.
  [[nodiscard]] bool exact() const { return change == 0 && change_per_norm == 0; }
};

/// The kinks of a piecewise-linear network on a domain, and the network with one ReLU unit for
/// each. Throws InputError for smooth activations, and Interrupted.
CanonResult canon(const Network& network, const CanonOptions& options = {});

}  // namespace kinkbound

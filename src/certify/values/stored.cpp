// The part of a certificate that one search writes, as docs/reference/certificate-values.md lays it
// out.
#include "base/require.hpp"
#include "certify/values/search.hpp"

namespace kinkbound {
namespace {

/// The nodes that may mend a tree: a few, and some more for each that it has.
constexpr Index kLeastMendingNodes = 256;
constexpr Index kMendingNodesPerNode = 8;

void write_narrowing(const proof::Narrowing& narrowing, std::string& bytes) {
  proof::write_count(narrowing.unit, bytes);
  proof::write_number(narrowing.change, bytes);
  proof::write_floats(narrowing.radii, bytes);
  proof::write_numbers(narrowing.scales, bytes);
}

proof::Narrowing read_narrowing(proof::CertificateReader& reader) {
  proof::Narrowing narrowing{reader.read_count(), reader.read_number(), reader.read_floats(), {}};
  const Vector scales = reader.read_numbers();
  narrowing.scales.assign(scales.begin(), scales.end());
  return narrowing;
}

}  // namespace

void ValueSearch::write(std::string& bytes) const {
  proof::write_count(std::ssize(problem_.narrowings()), bytes);
  for (const proof::Narrowing& narrowing : problem_.narrowings()) {
    write_narrowing(narrowing, bytes);
  }
  for (Index goal = 0; goal < goals(); ++goal) {
    const Tree& tree = trees_[best_tree(goal)];
    proof::write_number(tree.bound, bytes);
    if (tree.bound < HUGE_VAL) {
      tree.root.write(tree.bound, bytes);
    }
  }
}

Index ValueSearch::replay_tree(proof::CertificateReader& reader, Index goal, double stated,
                               const std::function<bool()>& stop, bool& by_squares) {
  constexpr Index kDeepestStoredSplit = 1000;
  ValueExplorer& cursor = explorers_[0];
  cursor.seek(goal, &trees_[2 * goal].root);
  proof::Split split;
  proof::Claim claim;
  std::vector<int> sides;
  for (Index count = 1;; ++count) {
    if (stop()) {
      throw Interrupted();
    }
    if (reader.read_node(split, claim)) {
      if (!cursor.allows(split) || cursor.depth() >= kDeepestStoredSplit) {
        throw CertificateRejected("the certificate holds a split that its region does not allow");
      }
      cursor.split(split);
      cursor.descend(sides.emplace_back(0));
      continue;
    }
    if (!cursor.prove(claim, stated)) {
      by_squares = by_squares || !claim.multipliers.empty();
      trees_[2 * goal].open.push_back(cursor.node());
    }
    for (; !sides.empty() && sides.back() == 1; sides.pop_back()) {
      cursor.ascend(stated);
    }
    if (sides.empty()) {
      return count;
    }
    cursor.ascend(-HUGE_VAL);
    cursor.descend(sides.back() = 1);
  }
}

void ValueSearch::replay(proof::CertificateReader& reader, const std::function<bool()>& stop) {
  for (Index left = reader.read_count(); left > 0; --left) {
    // The leaves that needed one that fails will fail too.
    problem_.narrow(read_narrowing(reader));
  }
  for (Index goal = 0; goal < goals(); ++goal) {
    const double stated = reader.read_number();
    if (!(stated < HUGE_VAL)) {
      continue;
    }
    bool by_squares = false;
    const Index size = replay_tree(reader, goal, stated, stop, by_squares);
    run_round(2 * goal, by_squares, stated, kLeastMendingNodes + kMendingNodesPerNode * size, stop);
    if (stop()) {
      throw Interrupted();
    }
    if (!(trees_[2 * goal].bound <= stated)) {
      throw CertificateRejected(fmt::format("the leaves prove the bound {}, not the stated {}",
                                            trees_[2 * goal].bound, stated));
    }
    trees_[2 * goal].bound = stated;
  }
}

}  // namespace kinkbound

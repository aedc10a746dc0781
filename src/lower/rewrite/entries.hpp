// Follows single entries of a graph back through its slices, transposes, sums and scalings, so that
// a formula looks the same whichever reader has built it.
#pragma once

#include <compare>
#include <map>

#include "model/graph.hpp"

namespace kinkbound::io::rewrite {

struct Entry {
  Index node;
  /// Whether it is the input or a unit's value. Otherwise it is the node's affine sum.
  bool activated;
  Index place;

  // NOLINTNEXTLINE: clang-tidy reads the code that the compiler writes for it
  auto operator<=>(const Entry&) const = default;
};

/// The sum that a unit takes.
inline Entry argument_of(Entry unit) { return {unit.node, false, unit.place}; }

struct Multiple {
  Entry entry;
  double factor = 1;

  // NOLINTNEXTLINE: likewise
  auto operator<=>(const Multiple&) const = default;
};

struct Sum {
  std::vector<Multiple> terms;
  double constant = 0;

  bool operator==(const Sum&) const = default;
};

Sum scaled(Sum sum, double factor);
Sum operator+(Sum left, const Sum& right);

class Entries {
 public:
  explicit Entries(const std::vector<GraphNode>& nodes) : nodes_(nodes) {}

  /// The earliest entry of which this one is a multiple. A constant has no term.
  Sum traced(Entry entry);
  /// In terms of inputs, units and rows of dense layers, in a fixed order. A limit on the work of
  /// all calls together may leave further sums in it.
  Sum expanded(const Sum& sum);
  Sum expanded(Entry entry) { return expanded(Sum{{{entry}}}); }
  /// What `expanded` adds to its terms, with the biases of their dense layers.
  double shift(Entry entry);
  /// The factor by which `base` gives `multiple`, to within rounding, if there is one.
  std::optional<double> ratio(const Sum& multiple, const Sum& base);
  [[nodiscard]] bool has_work_left() const { return work_left_ > 0; }

  /// Null unless it is the value of a unit of a single entry.
  [[nodiscard]] const Activation* activation(Entry entry) const;
  [[nodiscard]] bool is(Entry entry, Activation::Kind kind) const;
  /// Null unless it is a value of a coupling with such a rule.
  template <typename Rule>
  [[nodiscard]] const Rule* rule(Entry entry) const {
    const Coupling* coupling = nodes_[entry.node].coupling();
    return entry.activated && coupling != nullptr ? std::get_if<Rule>(&coupling->rule) : nullptr;
  }
  /// The pairs of factors of a value of products, and else none.
  [[nodiscard]] std::vector<std::pair<Entry, Entry>> products(Entry entry) const;

 private:
  /// Empty if it is a unit's value, or a row of a dense layer.
  std::optional<Sum> definition(Entry entry);

  const std::vector<GraphNode>& nodes_;
  Index work_left_ = Index{1} << 25;
};

}  // namespace kinkbound::io::rewrite

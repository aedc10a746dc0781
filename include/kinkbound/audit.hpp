// One network and its data: the fit, the bracket, the floors and, for a classifier, proved radii.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kinkbound/canon.hpp"
#include "kinkbound/certify.hpp"
#include "kinkbound/data_floor.hpp"
#include "kinkbound/dataset.hpp"
#include "kinkbound/floor.hpp"

namespace kinkbound {

struct AuditOptions {
  /// Default: where the law measures, if the inputs look drawn from one of its laws; else R^d.
  std::optional<Domain> domain{};
  /// Default: told from the labels and the number of outputs.
  std::optional<LearningTask> task{};
  /// The label of each output in turn. For one logit: the negative class, then the positive.
  std::vector<std::string> classes{};
  /// The norm of a classifier's radii. The bracket and the floors are always in the 2-norm.
  Norm norm = Norm::l2;
  /// Your statement that E Var(y | x) is at least this. None: signs are taken for fair coins, and
  /// other labels get no floor from the law.
  std::optional<double> noise{};
  /// The probability, over the data, that the law's floor is wrong.
  double delta = 0.01;
  /// Seconds for the whole audit. The rows' outputs and first brackets are always finished.
  double time_limit = 10;
  std::uint64_t seed = 0;
  RunControl run{};
  /// Radii that are tried for every row of a classifier, the least first. Default: a few round
  /// ones, chosen afterwards.
  std::vector<double> radii{};
  /// As in Question, for the radii: their units, and the only inputs that change.
  Vector input_scale{};
  std::vector<Index> inputs{};
};

struct Hypothesis {
  enum class State { consistent, violated, not_checkable };

  /// One of inputs, independence, labels, noise, error and activation, or for a deep network
  /// layers.
  std::string name;
  State state = State::not_checkable;
  std::string evidence;
};

struct KinkAudit {
  std::vector<CanonKink> kinks;
  std::vector<UnitFate> fates;
  /// Each kink's strength as a share of its rigidity limit, twice the upper bound. On the sphere
  /// the strength is first multiplied by sqrt(1 - threshold^2). Empty on the circle.
  std::vector<double> shares;
};

/// A floor for any function that does as well as the network on these rows.
struct RowsFloor {
  /// The rows of its pairs are those of the whole data set.
  DataFloor result{};
  /// If set, "as well" means at least this margin on the same `rows` rows, and not the same error.
  std::optional<double> margin{};
  Index rows = 0;
  /// Whether it bounds the constant on the audit's domain, which must hold the rows.
  bool comparable = false;
};

/// For a deep network, `options` holds its layers and the proved bounds on their norms.
struct LawAudit {
  FloorOptions options;
  FloorResult result;
  /// Whether it bounds the constant on the audit's domain, which must hold the law's.
  bool comparable = false;
};

struct ClassifierAudit {
  /// The label of each output; for one logit, the negative class and the positive.
  std::vector<std::string> classes;
  /// For each row, its index into `classes`.
  std::vector<Index> row_classes;
  /// Rows whose own class is strictly ahead in float64.
  Index correct = 0;
  Norm norm = Norm::l2;
  Domain domain;
  /// Proved: at every point of `domain` within this distance of the row, the row's class is
  /// strictly ahead. It is 0 for a mistake, a tie, and a row outside `domain`.
  std::vector<double> radii;
  /// Margins that got a bound of their own. Others use one that all share.
  Index margins_bounded = 0;
  /// True if time ran out before the attack, the linear bounds or the margins' bounds were done.
  bool cut_short = false;
  /// As in AuditOptions.
  Vector input_scale{};
  std::vector<Index> inputs{};
  /// The radii at which to report, rising: AuditOptions::radii, or else round ones.
  std::vector<double> grid{};
  /// For each row, the distance to a point of `domain` that float64 gives another class, so that no
  /// radius this large can be proved. It is 0 for a mistake, and infinite if the attack found none.
  std::vector<double> attack_distances{};
  /// If radii were listed: the rows that the first pass proved at each, and what that pass took.
  std::vector<Index> first_pass_rows{};
  double first_pass_seconds = 0;
  /// Rows that are right, but that lie outside `domain` or that the attack had no time for. They
  /// count as survivors only within their proved radius.
  std::vector<Index> not_attacked{};
  /// Whether a radius may rest on a constant whose Bracket is randomised.
  bool randomised = false;
};

struct AuditResult {
  Domain domain;
  /// Of all outputs together, in the 2-norm, on `domain`.
  CertifyResult constant;
  Index rows = 0;
  /// Means over rows and outputs, in float64. Classes count as one-hot, or as -1 and 1 for a logit.
  double mse = 0;
  double label_variance = 0;
  /// None for smooth activations and deep networks, or if time ran out first.
  std::optional<KinkAudit> kinks{};
  /// sqrt(rows / kinks), or with the width for smooth units. A rate: it bounds nothing.
  /// None unless the network has two layers.
  std::optional<double> rate{};
  std::vector<Hypothesis> hypotheses{};
  /// None if a hypothesis is violated, or the noise level is unknown.
  std::optional<LawAudit> law{};
  RowsFloor data_floor{};
  std::optional<ClassifierAudit> classifier{};
  /// What the audit had to choose or leave out, one sentence each.
  std::vector<std::string> assumptions{};
  bool interrupted = false;
  double seconds = 0;
};

/// Throws InputError if the data do not match the network or their classes are ambiguous, and
/// Interrupted if stopped before every row is evaluated or, from 20,000 units on, before a bracket.
AuditResult audit(const Graph& graph, const Dataset& data, const AuditOptions& options = {});

}  // namespace kinkbound

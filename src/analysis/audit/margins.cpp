#include "analysis/audit/margins.hpp"

#include <algorithm>

#include "kinkbound/error.hpp"

namespace kinkbound::auditing {
namespace {

/// A radius is not worth branching for once its bound is this close.
constexpr double kMarginGap = 0.02;
/// A deep network's first bracket can take seconds. The shared bound waits at least this long for
/// it.
constexpr double kSharedBoundSeconds = 0.5;

/// None for a graph with couplings whose constant has no finite bound on the radii's domain.
std::optional<CertifyResult> finite_constant(const Graph& graph, const CertifyOptions& options) {
  try {
    return certify(graph, options);
  } catch (const Interrupted&) {
    // Such a graph has no quick bound to fall back on when its time is up.
    if (first_general_node(graph.nodes()) == nullptr) {
      throw;
    }
    return std::nullopt;
  } catch (const InputError&) {
    if (first_general_node(graph.nodes()) == nullptr) {
      throw;
    }
    return std::nullopt;
  }
}

}  // namespace

MarginConstants::MarginConstants(const Subject& subject, const Question& question,
                                 proof::ProvedRadii& radii)
    : subject_(subject), question_(question), radii_(radii), rows_of_class_(radii.class_count()) {
  for (Index row = 0; row < subject.data.size(); ++row) {
    if (radii.is_ahead(row)) {
      rows_of_class_[subject.targets.row_classes[row]].push_back(row);
    }
  }
}

CertifyOptions MarginConstants::search(ClassPair pair, const Stage& stage, int threads) const {
  CertifyOptions options = subject_.search("radii", question_, 0);
  if (subject_.graph.outputs() > 1) {
    options.question.margin = pair;
  }
  options.gap = kMarginGap;
  options.quick = true;
  options.run = {threads, [&stage] { return stage.over(); }, {}};
  return options;
}

Index MarginConstants::closest_rival(Index row) const {
  const Index own = subject_.targets.row_classes[row];
  Index closest = own == 0 ? 1 : 0;
  for (Index other = 0; other < radii_.class_count(); ++other) {
    if (radii_.radius_against(row, other) < radii_.radius_against(row, closest)) {
      closest = other;
    }
  }
  return closest;
}

template <typename Wanted>
std::vector<MarginConstants::ClassPair> MarginConstants::limiting(const Wanted& wanted) const {
  std::map<ClassPair, Index> rows_limited;
  for (Index own = 0; own < radii_.class_count(); ++own) {
    for (const Index row : rows_of_class_[own]) {
      const Index rival = closest_rival(row);
      if (const ClassPair pair = std::minmax(own, rival); wanted(row, rival, pair)) {
        ++rows_limited[pair];
      }
    }
  }
  std::vector<ClassPair> pairs;
  pairs.reserve(rows_limited.size());
  for (const auto& entry : rows_limited) {
    pairs.push_back(entry.first);
  }
  std::ranges::stable_sort(pairs, std::greater(),
                           [&](const ClassPair& pair) { return rows_limited[pair]; });
  return pairs;
}

void MarginConstants::bound_together(std::optional<double> known) {
  CertifyOptions options = subject_.search("radii", question_, subject_.seconds_left() * 0.1);
  // This is only a fallback, and not worth a narrow bracket.
  options.gap = 0.25;
  RunMonitor& monitor = subject_.monitor;
  const double end = monitor.seconds() + std::max(kSharedBoundSeconds, 3 * options.time_limit);
  if (subject_.graph.two_layer() == nullptr) {
    options.run.stop = [&monitor, end] { return monitor.stopped() || monitor.seconds() > end; };
  }
  double constant = known.value_or(HUGE_VAL);
  if (const auto found = known ? std::nullopt : finite_constant(subject_.graph, options)) {
    constant = found->bracket.upper();
    randomised_ = randomised_ || found->bracket.randomised();
  }
  if (subject_.graph.outputs() > 1) {
    constant = proof::any_margin_constant(constant, question_.norm);
  } else if (known) {
    bounds_[{0, 1}] = {0, false, 0};
  }
  for (Index row = 0; row < subject_.data.size(); ++row) {
    for (Index other = 0; other < radii_.class_count(); ++other) {
      radii_.add_constant(row, other, constant);
    }
  }
}

bool MarginConstants::bound_limiting(const Stage& stage) {
  for (;;) {
    const std::vector<ClassPair> pairs = limiting(
        [&](Index /*row*/, Index /*rival*/, ClassPair pair) { return !bounds_.contains(pair); });
    if (pairs.empty() || stage.over()) {
      return pairs.empty();
    }
    bound(pairs, std::nullopt, stage);
  }
}

void MarginConstants::narrow() {
  const std::vector<ClassPair> pairs = limiting([&](Index row, Index rival, ClassPair pair) {
    const auto found = bounds_.find(pair);
    const double margin =
        proof::margin_below(subject_.outputs, row, subject_.targets.row_classes[row], rival);
    return found != bounds_.end() && found->second.open &&
           margin > (1 + kMarginGap) * radii_.radius(row) * found->second.lower;
  });
  double spent = 0;
  for (const ClassPair& pair : pairs) {
    spent += bounds_.at(pair).seconds;
  }
  // Each search starts afresh, so it gains only with much more time than it had.
  const double threads = std::min<double>(ThreadBudget::current(), std::ssize(pairs));
  if (const double seconds = 0.9 * subject_.seconds_left() * threads; seconds > 2 * spent) {
    bound(pairs, seconds / static_cast<double>(pairs.size()),
          Stage(subject_, "radii: narrowing margin", 1));
  }
}

// With no `seconds` for each, by one relaxation.
void MarginConstants::bound(const std::vector<ClassPair>& pairs, std::optional<double> seconds,
                            const Stage& stage) {
  std::vector<std::optional<Bound>> found(pairs.size());
  const int threads = std::max(1, ThreadBudget::current() / static_cast<int>(pairs.size()));
  stage.share_out(std::ssize(pairs), [&](Index k, Index /*worker*/) {
    CertifyOptions options = search(pairs[k], stage, threads);
    options.time_limit = seconds.value_or(0);
    options.quick = !seconds;
    const std::optional<CertifyResult> finite = finite_constant(subject_.graph, options);
    if (!finite) {
      found[k] = {0, false, 0};
      return;
    }
    const CertifyResult& result = *finite;
    if (result.bracket.randomised()) {
      randomised_ = true;
    }
    if (result.status != Status::interrupted) {
      found[k] = {result.bracket.lower(), result.status != Status::closed, result.seconds};
    }
    // No other pair touches these entries of the ledger.
    for (const auto& [own, other] : {pairs[k], {pairs[k].second, pairs[k].first}}) {
      for (const Index row : rows_of_class_[own]) {
        radii_.add_constant(row, other, result.bracket.upper());
      }
    }
  });
  for (size_t k = 0; k < pairs.size(); ++k) {
    if (const std::optional<Bound>& bound = found[k]) {
      bounds_[pairs[k]] = *bound;
    }
  }
}

}  // namespace kinkbound::auditing

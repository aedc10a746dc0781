#include "study/audit/radii.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <numbers>

#include "base/parallel.hpp"
#include "proof/rounding.hpp"
#include "study/audit/places.hpp"

namespace kinkbound::auditing {
namespace {

using ClassPair = std::pair<Index, Index>;

/// A radius is not worth branching for once its bound is this close.
constexpr double kMarginGap = 0.02;

struct MarginBound {
  double upper;
  bool open = false;
  double seconds = 0;
};

/// Bounds margins lazily: only those that limit some row's radius, the commonest first. With many
/// classes that is a small part of all pairs.
class RadiusSearch {
 public:
  RadiusSearch(const Subject& subject, const Domain& domain, double shared)
      : subject_(subject),
        domain_(domain),
        shared_(shared),
        inside_(rows_inside(domain, subject.data.inputs)),
        radii_(subject.data.size()) {}

  /// Recomputes the radii, and returns the margins that limit them.
  std::vector<ClassPair> update() {
    std::map<ClassPair, Index> rows_limited;
    for (Index row = 0; row < subject_.data.size(); ++row) {
      if (const std::optional<ClassPair> pair = inside_[row] ? update_row(row) : std::nullopt) {
        ++rows_limited[*pair];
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

  /// False if time ran out before every limiting margin had a bound of its own.
  bool bound_limiting_margins() {
    for (;;) {
      std::vector<ClassPair> pairs = update();
      std::erase_if(pairs, [&](const ClassPair& pair) { return bounds_.contains(pair); });
      if (pairs.empty() || subject_.must_end()) {
        return pairs.empty();
      }
      bound(pairs, std::nullopt);
    }
  }

  /// Shares the time that is left among limiting margins whose brackets are open.
  void narrow_open_margins() {
    std::vector<ClassPair> pairs = update();
    std::erase_if(pairs, [&](const ClassPair& pair) { return !bounds_.at(pair).open; });
    double spent = 0;
    for (const ClassPair& pair : pairs) {
      spent += bounds_.at(pair).seconds;
    }
    // Each search starts afresh, so it gains only with much more time than it had.
    const double threads = std::min<double>(ThreadBudget::current(), std::ssize(pairs));
    if (const double seconds = 0.9 * subject_.seconds_left() * threads; seconds > 2 * spent) {
      bound(pairs, seconds / static_cast<double>(pairs.size()));
    }
  }

  [[nodiscard]] const std::vector<double>& radii() const { return radii_; }
  [[nodiscard]] Index margins_bounded() const { return std::ssize(bounds_); }

 private:
  /// None if the row has no radius.
  std::optional<ClassPair> update_row(Index row) {
    const Index own = subject_.targets.row_classes[row];
    double least = std::numeric_limits<double>::max();
    std::optional<ClassPair> limit;
    for (Index other = 0; other < std::ssize(subject_.targets.classes); ++other) {
      if (other == own) {
        continue;
      }
      const double margin = proof::margin_below(subject_.outputs, row, own, other);
      if (!(margin > 0)) {
        return std::nullopt;
      }
      if (margin / shared_ >= least) {
        continue;
      }
      const ClassPair pair = std::minmax(own, other);
      const auto found = bounds_.find(pair);
      const double radius = margin / (found == bounds_.end() ? shared_ : found->second.upper);
      if (radius < least) {
        least = radius;
        limit = pair;
      }
    }
    radii_[row] = std::max(0.0, proof::below(least));
    return limit;
  }

  /// With no `seconds` for each, by one relaxation.
  void bound(const std::vector<ClassPair>& pairs, std::optional<double> seconds) {
    std::vector<std::optional<MarginBound>> found(pairs.size());
    std::atomic<std::size_t> next = 0;
    const auto stop = [&] {
      subject_.monitor.report([&] {
        return fmt::format("radii: {} margin {} of {}", seconds ? "narrowing" : "bounding",
                           std::min(next.load(), pairs.size()), pairs.size());
      });
      return subject_.must_end();
    };
    const Index workers = std::min<Index>(ThreadBudget::current(), std::ssize(pairs));
    const int threads_each = std::max(1, ThreadBudget::current() / static_cast<int>(workers));
    parallel_for(workers, [&](Index /*worker*/) {
      for (std::size_t k = next++; k < pairs.size() && !stop(); k = next++) {
        CertifyOptions options =
            subject_.search("radii", domain_, subject_.options.norm, seconds.value_or(0));
        options.question.margin = pairs[k];
        options.gap = kMarginGap;
        options.quick = !seconds;
        options.run = {threads_each, stop, {}};
        const CertifyResult result = certify(subject_.graph, options);
        found[k] = {result.bracket.upper(), result.status != Status::closed, result.seconds};
      }
    });
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      if (const std::optional<MarginBound>& bound = found[k]) {
        MarginBound& kept = bounds_.try_emplace(pairs[k], MarginBound{shared_}).first->second;
        kept = {std::min(kept.upper, bound->upper), bound->open, bound->seconds};
      }
    }
  }

  const Subject& subject_;
  const Domain& domain_;
  double shared_;
  std::vector<bool> inside_;
  std::vector<double> radii_;
  std::map<ClassPair, MarginBound> bounds_;
};

/// A bound on every margin's constant: that of all outputs, times the dual norm of (1, -1).
double shared_margin_bound(const Subject& subject, const Domain& domain,
                           std::optional<double> known) {
  const Norm norm = subject.options.norm;
  const bool logit = subject.graph.outputs() == 1;
  CertifyOptions options =
      subject.search("radii", domain, norm, subject.seconds_left() * (logit ? 0.95 : 0.1));
  // With several outputs this is only a fallback, and not worth a narrow bracket.
  options.gap = logit ? kMarginGap : 0.25;
  const double upper = known ? *known : certify(subject.graph, options).bracket.upper();
  if (logit || norm == Norm::l1) {
    return upper;
  }
  return proof::above(upper * (norm == Norm::l2 ? std::numbers::sqrt2 : 2));
}

Index correct_rows(const Matrix& outputs, const std::vector<Index>& row_classes) {
  Index correct = 0;
  for (Index row = 0; row < outputs.rows(); ++row) {
    const Index own = row_classes[row];
    const bool ahead = outputs.cols() == 1
                           ? (own == 1 ? 1 : -1) * outputs(row, 0) > 0
                           : (outputs.row(row).array() >= outputs(row, own)).count() == 1;
    correct += ahead ? 1 : 0;
  }
  return correct;
}

}  // namespace

ClassifierAudit certified_radii(const Subject& subject, const Domain& domain,
                                std::optional<double> known) {
  RadiusSearch search(subject, domain, shared_margin_bound(subject, domain, known));
  const bool finished = subject.graph.outputs() == 1 || search.bound_limiting_margins();
  if (finished && subject.graph.outputs() > 1) {
    search.narrow_open_margins();
    search.bound_limiting_margins();
  } else if (finished) {
    search.update();
  }
  return {.classes = subject.targets.classes,
          .row_classes = subject.targets.row_classes,
          .correct = correct_rows(subject.outputs.value, subject.targets.row_classes),
          .norm = subject.options.norm,
          .domain = domain,
          .radii = search.radii(),
          .margins_bounded = search.margins_bounded(),
          .cut_short = !finished};
}

}  // namespace kinkbound::auditing

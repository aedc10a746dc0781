// Chooses the Lipschitz constants that narrow a GainTable: those of the whole network, of each
// output and of each input, which bound many entries at once, and then one for each end of each
// range. The work goes in rounds, so that no entry has a second turn before all have had one.
#include "kinkbound/gains.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <span>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "base/spread_order.hpp"
#include "certify/upper_end.hpp"
#include "proof/certificate/bundle.hpp"
#include "proof/certificate/certificate.hpp"
#include "proof/graph/gain_table.hpp"

namespace kinkbound {
namespace {

/// So wide that the first bracket meets it.
constexpr double kAnyGap = 1e9;
/// A first bracket that is cut short is of little use, so it may take this share of the time left.
constexpr double kFirstBracketShare = 0.05;
/// An attained slope is known to within this share of its range.
constexpr double kAttainedPrecision = 1e-8;
/// With no branching, an attained slope comes within the gap of its bound only if so few units can
/// switch, or if the whole range is within so many gaps.
constexpr Index kFewUnstableUnits = 48;
constexpr double kFewGaps = 16;

/// One end of one range. Times `sign`, it is an upper end.
struct GainEnd {
  Index output;
  Index input;
  double sign;
  /// Of the network's core, where all that matters is whether it is beyond 0.
  bool of_core = false;
  /// A slope that some pair of points has, times `sign`. It only steers the search.
  double attained = -HUGE_VAL;
  /// Branching has done all that it can.
  bool exhausted = false;
  bool passed_to_core = false;
};

/// What one constant may take.
struct GainTurn {
  double seconds;
  int threads;
  /// Whether its lower end is of use.
  bool with_witness = true;
};

bool has_few_unstable_units(const proof::GainTable& table) {
  return table.unstable_units() <= kFewUnstableUnits;
}

class GainSearch {
 public:
  GainSearch(const Graph& graph, const GainsOptions& options)
      : options_(options),
        monitor_(options.run),
        table_(graph, options.question, [this] { return over(); }),
        needs_branching_(graph.two_layer() != nullptr && !has_few_unstable_units(table_)) {
    const Question& question = table_.question();
    for (Index i = 0; i < graph.outputs(); ++i) {
      if (question.output.value_or(i) == i) {
        outputs_.push_back(i);
      }
    }
    for (Index j = 0; j < graph.inputs(); ++j) {
      if (question.inputs.empty() || std::ranges::binary_search(question.inputs, j)) {
        inputs_.push_back(j);
      }
    }
    const std::vector<Index> order = spread_order(std::ssize(outputs_) * std::ssize(inputs_));
    for (const double sign : {1, -1}) {
      for (const Index k : order) {
        open_.push_back(
            {outputs_[k / std::ssize(inputs_)], inputs_[k % std::ssize(inputs_)], sign});
      }
    }
    if (options.certificate) {
      bundle_.parts.push_back({0, proof::bare_header(proof::fingerprint(graph), question)});
    }
  }

  GainsResult run() {
    drop_closed();
    if (!needs_branching_) {
      bound_lines();
    }
    narrow_ends(/*quick=*/true);
    if (options_.quick) {
      narrow_ends(/*quick=*/true);
    }
    while (!options_.quick && !over() && !std::ranges::all_of(open_, &GainEnd::exhausted)) {
      narrow_ends(/*quick=*/false);
    }
    std::erase_if(open_, [](const GainEnd& end) { return end.of_core; });
    GainsResult result{table_.scaled(), status(), 0, monitor_.seconds(),
                       options_.certificate ? proof::write_bundle(bundle_) : std::string()};
    result.wide.setConstant(table_.least().rows(), table_.least().cols(), false);
    for (const GainEnd& end : open_) {
      result.wide(end.output, end.input) = true;
    }
    result.open = result.wide.count();
    return result;
  }

 private:
  bool over() { return monitor_.stopped() || monitor_.seconds() >= options_.time_limit; }

  Status status() {
    if (open_.empty()) {
      return Status::closed;
    }
    if (over()) {
      return monitor_.stopped() ? Status::interrupted : Status::time_limit;
    }
    return options_.quick ? Status::quick : Status::stalled;
  }

  proof::GainTable& table(bool of_core) { return of_core ? *table_.core() : table_; }

  /// The proved bounds on this end and on the other one, times `sign`.
  std::pair<double, double> bounds(const GainEnd& end) {
    const double least = table(end.of_core).least()(end.output, end.input);
    const double most = table(end.of_core).most()(end.output, end.input);
    return end.sign > 0 ? std::pair(most, least) : std::pair(-least, -most);
  }

  double tolerance(const GainEnd& end) {
    const auto [near, far] = bounds(end);
    return options_.gap * std::max(std::abs(near), std::abs(far));
  }

  /// Whether the end may well be 0 or less, which is not yet proved.
  bool has_open_sign(const GainEnd& end) {
    const auto [near, far] = bounds(end);
    return near > 0 && far < 0 && end.attained <= kAttainedPrecision * (near - far);
  }

  bool is_closed(const GainEnd& end) {
    if (end.of_core) {
      // Only a turn carries a sign that the core's first table shows over to the network's.
      const bool carried = end.attained > -HUGE_VAL || bounds(end).first > 0;
      return carried && !has_open_sign(end);
    }
    const auto [near, far] = bounds(end);
    return std::isfinite(near - far) && near - std::max(far, end.attained) <= tolerance(end);
  }

  /// An end that has had a turn, and whose sign is still open, gets one in the core too.
  void drop_closed() {
    std::vector<GainEnd> of_core;
    for (GainEnd& end : open_) {
      if (!end.of_core && !end.passed_to_core && end.attained > -HUGE_VAL && has_open_sign(end) &&
          !over() && table_.core() != nullptr) {
        end.passed_to_core = true;
        const double turned = table_.sign_of_ends(end.output, end.input);
        if (turned != 0) {
          of_core.push_back({end.output, end.input, turned * end.sign, true});
        }
      }
    }
    open_.insert(open_.begin(), of_core.begin(), of_core.end());
    std::erase_if(open_, [&](const GainEnd& end) { return is_closed(end); });
  }

  /// Gives `count` turns, on all threads and with equal shares of the time.
  void give_turns(Index count, const std::function<void(Index, GainTurn)>& take) {
    const Index threads = ThreadBudget::current();
    const Index workers = std::clamp<Index>(count, 1, threads);
    parallel_turns(
        count, [this] { return over(); },
        [&](Index k, Index /*worker*/) {
          monitor_.report([&] {
            return fmt::format("{} ends of ranges open, {:.1f} s", open_.size(),
                               monitor_.seconds());
          });
          const Index later_turns = (count - 1 - k) / workers;
          take(k, {seconds_left() / static_cast<double>(later_turns + 1),
                   static_cast<int>(threads / workers)});
        });
  }

  [[nodiscard]] double seconds_left() const {
    return std::max(options_.time_limit - monitor_.seconds(), 0.0);
  }

  /// Narrows a table by one constant. None if the time is spent, or the constant overflows.
  std::optional<CertifyResult> prove(bool of_core, CertifyOptions part, double shift,
                                     GainTurn turn) {
    part.question.domain = table(of_core).question().domain;
    part.certificate = options_.certificate;
    part.seed = options_.seed;
    part.memory_limit = part.memory_limit / threads_ * turn.threads;
    part.run = {turn.threads, [this] { return over(); }, {}};
    try {
      const Graph graph = table(of_core).shifted(part.question, shift);
      CertifyResult result = turn.with_witness
                                 ? certify(graph, part)
                                 : upper_end_alone(graph, part, table(of_core).ranges());
      const std::lock_guard lock(mutex_);
      if (of_core ? table_.narrow_core(part.question, shift, result.bracket)
                  : table_.narrow(part.question, shift, result.bracket)) {
        (of_core ? bundle_.indirect : bundle_.parts)
            .push_back({shift, std::move(result.certificate)});
      }
      return result;
    } catch (const Interrupted&) {
      return std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  /// One first bracket for each question.
  void bound_each(const std::vector<Question>& questions) {
    give_turns(open_.empty() ? 0 : std::ssize(questions), [&](Index k, GainTurn turn) {
      CertifyOptions part;
      part.question = questions[k];
      part.gap = kAnyGap;
      part.quick = options_.quick;
      part.time_limit = std::max(turn.seconds / 2, kFirstBracketShare * seconds_left());
      turn.with_witness = !options_.quick || has_few_unstable_units(table_);
      prove(false, part, 0, turn);
    });
  }

  void bound_lines() {
    Question whole;
    whole.inputs = table_.question().inputs;
    std::vector<Question> rows;
    for (const Index k : spread_order(std::ssize(outputs_))) {
      rows.emplace_back(whole).output = outputs_[k];
    }
    std::vector<Question> columns;
    if (outputs_.size() > 1) {
      bound_each({whole});
      whole.output_norm = Norm::linf;
      for (const Index k : spread_order(inputs_.size() > 1 ? std::ssize(inputs_) : 0)) {
        columns.emplace_back(whole).inputs = {inputs_[k]};
      }
    }
    bound_each(rows.size() < columns.size() ? rows : columns);
    bound_each(rows.size() < columns.size() ? columns : rows);
  }

  void narrow_ends(bool quick) {
    std::vector<GainEnd*> ends;
    for (GainEnd& end : open_) {
      // Another quick turn would only repeat the last.
      if (!end.exhausted && (!quick || end.attained == -HUGE_VAL)) {
        ends.push_back(&end);
      }
    }
    give_turns(std::ssize(ends),
               [&](Index k, GainTurn turn) { narrow_end(*ends[k], quick, turn); });
    drop_closed();
  }

  void narrow_end(GainEnd& end, bool quick, GainTurn turn) {
    std::unique_lock lock(mutex_);
    const auto [near, far] = bounds(end);
    end.exhausted = !std::isfinite(near - far);
    if (end.exhausted || is_closed(end)) {
      return;
    }
    turn.with_witness = !quick || has_few_unstable_units(table(end.of_core)) ||
                        near - far <= kFewGaps * tolerance(end);
    if (!turn.with_witness && needs_branching_) {
      return;
    }
    CertifyOptions part;
    part.question.output = end.output;
    part.question.inputs = {end.input};
    // Half, since the tolerance shrinks with the range.
    part.gap = tolerance(end) / (near - far) / 2;
    part.time_limit = turn.seconds;
    part.quick = quick;
    if (end.of_core) {
      part.at_most = -far;
    }
    lock.unlock();
    const std::optional<CertifyResult> result = prove(end.of_core, part, -end.sign * far, turn);
    if (!result) {
      end.exhausted = true;
      return;
    }
    lock.lock();
    end.attained = std::max(end.attained, far + result->bracket.lower());
    // Another try starts afresh, so it needs a narrower range or more time than this one had.
    const bool progress = bounds(end).first < near - tolerance(end);
    const bool cut_short = result->status == Status::time_limit;
    end.exhausted = !quick && !progress && !cut_short;
  }

  const GainsOptions& options_;
  RunMonitor monitor_;
  int threads_ = ThreadBudget::current();
  /// Guards the tables' entries and the bundle during a round.
  std::mutex mutex_;
  proof::GainTable table_;
  /// With one hidden layer, the first table is already exact for units that switch independently.
  bool needs_branching_;
  /// Those that were asked for.
  std::vector<Index> outputs_;
  std::vector<Index> inputs_;
  std::vector<GainEnd> open_;
  proof::Bundle bundle_{proof::Bundle::Kind::gains, {}};
};

}  // namespace

GainsResult gains(const Graph& graph, const GainsOptions& options) {
  require(options.gap >= 0 && std::isfinite(options.gap), "`gap` is {}, but must be 0 or more",
          options.gap);
  require(options.time_limit >= 0, "`time_limit` is {}, but must be 0 or more", options.time_limit);
  const ThreadBudget budget(options.run.threads);
  return GainSearch(graph, options).run();
}

Gains verify_gains(const Graph& graph, std::string_view certificate, const RunControl& run) {
  const ThreadBudget budget(run.threads);
  RunMonitor monitor(run);
  const proof::Bundle bundle = proof::read_bundle(certificate, proof::Bundle::Kind::gains);
  const proof::CertificateReader first(bundle.parts[0].certificate);
  if (first.header().fingerprint != proof::fingerprint(graph)) {
    throw CertificateRejected("the certificate was made for another network");
  }
  proof::GainTable table(graph, first.header().question, [&] { return monitor.stopped(); });
  const auto checked = [&](const proof::GainTable& about, const proof::Bundle::Part& part) {
    const Question question = proof::CertificateReader(part.certificate).header().question;
    return verify(about.shifted(question, part.shift), part.certificate, run);
  };
  for (const auto& part : std::span(bundle.parts).subspan(1)) {
    const VerifyResult proved = checked(table, part);
    table.narrow(proved.question, part.shift, proved.bracket);
  }
  for (const auto& part : bundle.indirect) {
    if (table.core() == nullptr) {
      throw CertificateRejected("the certificate is about a core, and this network has none");
    }
    const VerifyResult proved = checked(*table.core(), part);
    table.narrow_core(proved.question, part.shift, proved.bracket);
  }
  if (monitor.stopped()) {
    throw Interrupted();
  }
  return table.scaled();
}

}  // namespace kinkbound

// Chooses the Lipschitz constants that narrow a GainTable: those of the whole network and of each
// output, which bound many entries at once, and then one for each end of each range.
#include "kinkbound/gains.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "proof/bundle.hpp"
#include "proof/certificate.hpp"
#include "proof/graph/gain_table.hpp"

namespace kinkbound {
namespace {

/// One end of one range. Times `sign`, it is an upper end.
struct GainEnd {
  Index output;
  Index input;
  double sign;
  /// A slope that some pair of points has, times `sign`. It only steers the search.
  double attained = -HUGE_VAL;
  /// Branching has done all that it can.
  bool exhausted = false;
};

class GainSearch {
 public:
  GainSearch(const Graph& graph, const GainsOptions& options)
      : options_(options),
        monitor_(options.run),
        table_(graph, options.question, [this] { return monitor_.stopped(); }) {
    const Question& question = table_.question();
    for (Index i = 0; i < graph.outputs(); ++i) {
      for (Index j = 0; j < graph.inputs() && question.output.value_or(i) == i; ++j) {
        if (question.inputs.empty() || std::ranges::binary_search(question.inputs, j)) {
          open_.insert(open_.end(), {{i, j, 1}, {i, j, -1}});
        }
      }
    }
    // The first part only states the question.
    proof::CertificateHeader header;
    header.fingerprint = proof::fingerprint(graph);
    header.question = question;
    header.format = proof::kGraphFormat;
    std::string& bytes = bundle_.parts.emplace_back().certificate;
    proof::write_header(header, bytes);
    proof::seal(bytes);
  }

  GainsResult run() {
    drop_closed();
    bound_rows();
    narrow_ends(/*quick=*/true);
    while (!options_.quick && !over() && !std::ranges::all_of(open_, &GainEnd::exhausted)) {
      narrow_ends(/*quick=*/false);
    }
    Index ranges = 0;
    for (size_t k = 0; k < open_.size(); ++k) {
      const bool same_range =
          k > 0 && open_[k].output == open_[k - 1].output && open_[k].input == open_[k - 1].input;
      ranges += same_range ? 0 : 1;
    }
    return {table_.scaled(), status(), ranges, monitor_.seconds(),
            options_.certificate ? proof::write_bundle(bundle_) : std::string()};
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

  /// The proved bounds on this end and on the other one, times `sign`.
  [[nodiscard]] std::pair<double, double> bounds(const GainEnd& end) const {
    const double least = table_.least()(end.output, end.input);
    const double most = table_.most()(end.output, end.input);
    return end.sign > 0 ? std::pair(most, least) : std::pair(-least, -most);
  }

  [[nodiscard]] double tolerance(const GainEnd& end) const {
    const auto [near, far] = bounds(end);
    return options_.gap * std::max(std::abs(near), std::abs(far));
  }

  [[nodiscard]] bool is_closed(const GainEnd& end) const {
    const auto [near, far] = bounds(end);
    return std::isfinite(near - far) && near - std::max(far, end.attained) <= tolerance(end);
  }

  void drop_closed() {
    std::erase_if(open_, [&](const GainEnd& end) { return is_closed(end); });
  }

  /// Narrows the table by one constant. None if the time is spent, or the constant overflows.
  std::optional<CertifyResult> prove(CertifyOptions part, double shift) {
    monitor_.report([&] {
      return fmt::format("{} ends of ranges open, {:.1f} s", open_.size(), monitor_.seconds());
    });
    part.question.domain = table_.question().domain;
    part.certificate = options_.certificate;
    part.seed = options_.seed;
    part.run = {options_.run.threads, [this] { return over(); }, {}};
    try {
      CertifyResult result = certify(table_.shifted(part.question, shift), part);
      if (table_.narrow(part.question, shift, result.bracket)) {
        bundle_.parts.push_back({shift, std::move(result.certificate)});
      }
      return result;
    } catch (const Interrupted&) {
      return std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  void bound_rows() {
    CertifyOptions part;
    part.quick = true;
    part.question.inputs = table_.question().inputs;
    if (!open_.empty() && open_.front().output != open_.back().output && !over()) {
      prove(part, 0);
    }
    for (const GainEnd& end : open_) {
      if (part.question.output != end.output && !over()) {
        part.question.output = end.output;
        prove(part, 0);
      }
    }
  }

  void narrow_ends(bool quick) {
    auto left = std::ssize(open_) - std::ranges::count_if(open_, &GainEnd::exhausted);
    for (GainEnd& end : open_) {
      if (end.exhausted || over()) {
        continue;
      }
      const double seconds =
          (options_.time_limit - monitor_.seconds()) / static_cast<double>(left--);
      narrow_end(end, quick, std::max(seconds, 0.0));
    }
    drop_closed();
  }

  void narrow_end(GainEnd& end, bool quick, double seconds) {
    const auto [near, far] = bounds(end);
    end.exhausted = !std::isfinite(near - far);
    if (end.exhausted || is_closed(end)) {
      return;
    }
    CertifyOptions part;
    part.question.output = end.output;
    part.question.inputs = {end.input};
    // Half, since the tolerance shrinks with the range.
    part.gap = tolerance(end) / (near - far) / 2;
    part.time_limit = seconds;
    part.quick = quick;
    const std::optional<CertifyResult> result = prove(part, -end.sign * far);
    if (!result) {
      end.exhausted = true;
      return;
    }
    end.attained = std::max(end.attained, far + result->bracket.lower());
    // Another try starts afresh, so it needs a narrower range or more time than this one had.
    const bool progress = bounds(end).first < near - tolerance(end);
    const bool cut_short = result->status == Status::time_limit;
    end.exhausted = !quick && !progress && !cut_short;
  }

  const GainsOptions& options_;
  RunMonitor monitor_;
  proof::GainTable table_;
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
  for (const auto& [shift, bytes] : std::span(bundle.parts).subspan(1)) {
    const Graph shifted = table.shifted(proof::CertificateReader(bytes).header().question, shift);
    const VerifyResult part = verify(shifted, bytes, run);
    table.narrow(part.question, shift, part.bracket);
  }
  return table.scaled();
}

}  // namespace kinkbound

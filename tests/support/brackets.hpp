// Running `certify` in tests, and judging what it returns.
#pragma once

#include <gtest/gtest.h>

#include "certify/run.hpp"
#include "kinkbound/certify.hpp"
#include "support/networks.hpp"

namespace kinkbound::support {

constexpr double kTightGap = 1e-6;

inline CertifyOptions options_for(const Question& question, double gap = kTightGap) {
  CertifyOptions options;
  options.question = question;
  options.gap = gap;
  options.run.threads = 1;
  return options;
}

/// `certify` with one method alone, made from the graph, the options and `settings`. None if the
/// method declines.
template <typename Kind, typename Model, typename... Settings>
std::optional<CertifyResult> certify_by(const Model& model, const CertifyOptions& options,
                                        const Settings&... settings) {
  CertifyRun run(options);
  CertifyRun::Turn* turn = run.start(std::make_unique<Kind>(model, options, settings...));
  run.narrow(turn);
  return turn != nullptr ? std::optional(run.result()) : std::nullopt;
}

inline std::string bracket_text(const CertifyResult& result) {
  return fmt::format("[{}, {}], status {}, {} nodes", result.bracket.lower(),
                     result.bracket.upper(), static_cast<int>(result.status), result.nodes);
}

inline testing::AssertionResult is_closed(const CertifyResult& result, double gap = kTightGap) {
  const Bracket& bracket = result.bracket;
  const bool closed = result.status == Status::closed && bracket.lower() <= bracket.upper() &&
                      bracket.upper() <= bracket.lower() * (1 + gap);
  return testing::AssertionResult(closed) << bracket_text(result) << ", gap wanted " << gap;
}

/// `slack` is the relative accuracy of `constant`.
inline testing::AssertionResult contains(const CertifyResult& result, double constant,
                                         double slack = 0) {
  const bool inside = result.bracket.lower() <= constant * (1 + slack) &&
                      result.bracket.upper() >= constant * (1 - slack);
  return testing::AssertionResult(inside) << bracket_text(result) << ", constant " << constant;
}

inline testing::AssertionResult closes_on(const CertifyResult& result, double constant,
                                          double slack = 0, double gap = kTightGap) {
  const testing::AssertionResult sound = contains(result, constant, slack);
  return sound ? is_closed(result, gap) : sound;
}

/// Two brackets on one constant must share a point.
inline testing::AssertionResult overlap(const CertifyResult& a, const CertifyResult& b) {
  const bool shared =
      a.bracket.lower() <= b.bracket.upper() && b.bracket.lower() <= a.bracket.upper();
  return testing::AssertionResult(shared) << bracket_text(a) << " and " << bracket_text(b);
}

}  // namespace kinkbound::support

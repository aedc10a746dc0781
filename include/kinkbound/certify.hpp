#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kinkbound/bracket.hpp"
#include "kinkbound/graph.hpp"
#include "kinkbound/question.hpp"
#include "kinkbound/run_control.hpp"

namespace kinkbound {

struct CertifyOptions {
  Question question;
  /// Stop once upper <= (1 + gap) * lower.
  double gap = 1e-3;
  /// Seconds. The first bracket is always finished.
  double time_limit = 10;
  /// Bytes that the search tree may take.
  std::int64_t memory_limit = std::int64_t{2} << 30;
  /// One relaxation and a witness search, bounded by work and not by the clock. No branching.
  bool quick = false;
  /// Stop as soon as it is known whether the constant is at most this, and not at `gap`.
  std::optional<double> at_most;
  /// Keep the proof, and return it as `certificate`.
  bool certificate = false;
  std::uint64_t seed = 0;
  RunControl run;
};

/// Why the search ended. The bracket is valid in every case.
enum class Status {
  closed,        ///< the gap is met
  decided,       ///< `at_most` is settled, one way or the other
  quick,         ///< the work of `quick` is done, and the gap is open
  time_limit,    ///< the time is spent
  memory_limit,  ///< the tree is full
  stalled,       ///< no split is left that could narrow the bracket
  interrupted,   ///< `run.stop` returned true
};

/// What the bracket says of `at_most`.
enum class Verdict { proved, refuted, undecided };

/// How the upper end was bounded.
enum class BoundMethod {
  two_layer,    ///< the relaxation of a two-layer network
  ellipsoids,   ///< the same relaxation at any depth, or second-order bounds on small boxes
  layer_norms,  ///< a cheaper and looser bound, for a network too wide for the relaxation
  cells,        ///< the relaxation on cells that are cut along the kinks, for few inputs
};

/// The bracket as it stood some seconds into a search.
struct BracketAtTime {
  double seconds;
  double lower;
  double upper;
};

struct CertifyResult {
  Bracket bracket;
  Status status;
  /// Distinct kink hyperplanes of the chosen outputs in the domain. None for smooth activations.
  std::optional<Index> kinks;
  /// The usual product of the layers' norms, for comparison. An estimate, not a bound.
  /// Infinite if the search of a very large graph was stopped.
  double norm_product;
  std::int64_t nodes;
  double seconds;
  /// The bytes of a certificate file, if asked for.
  std::string certificate;
  /// None if `at_most` was not given.
  std::optional<Verdict> verdict{};
  BoundMethod method = BoundMethod::two_layer;
  /// From the first bracket to the last.
  std::vector<BracketAtTime> history{};
  /// Whether the time ran out with the upper end all but still, so that more would help little.
  bool upper_end_stopped = false;
  /// Why the upper end is huge, where one node is the cause. Empty otherwise.
  std::string cause{};
};

/// Brackets the Lipschitz constant of `graph` that `options.question` names.
CertifyResult certify(const Graph& graph, const CertifyOptions& options = {});

struct VerifyResult {
  /// The question that the certificate answers.
  Question question;
  Bracket bracket;
};

/// Checks the bytes of a certificate against `graph`, with no solver. Throws CertificateRejected
/// if they do not prove their bracket, and InputError if they are no certificate at all.
VerifyResult verify(const Graph& graph, std::string_view certificate, const RunControl& run = {});

}  // namespace kinkbound

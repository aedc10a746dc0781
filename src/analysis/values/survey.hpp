// Brackets the goals of a value graph on a domain, or around each row of a table.
//
// A domain gets one search with all the threads. Rows get one each, and go in levels: every row
// that is still open is searched afresh with more effort, those with the largest bounds first. So
// memory holds only the rows' brackets.
#pragma once

#include "base/run_monitor.hpp"
#include "certify/values/search.hpp"
#include "kinkbound/values.hpp"

namespace kinkbound::analysis {

enum class ValueKind : std::uint8_t { range, change, difference };

struct ValueQuestion {
  ValueKind kind;
  /// Checked. Its domain counts only if there is no `around`.
  Question question;
  std::optional<NoisyStates> around{};
  std::vector<proof::NodePairing> pairing{};
};

struct SurveyOptions {
  double gap;
  double time_limit;
  bool quick;
  /// A gate: limits on the outputs, on their changes, or on the difference.
  std::optional<Limits> limits;
  bool certificate;
  std::uint64_t seed;
  /// A point of the domain to try first.
  std::optional<Vector> known{};
};

/// Throws InputError for states or noise that do not fit the inputs, or that are not finite.
void validate(const NoisyStates& around, Index inputs);

class Survey {
 public:
  /// `second` is null unless the question is a difference. `monitor` must outlive it.
  Survey(ValueQuestion asked, const Graph& first, const Graph* second, RunMonitor& monitor);

  /// Throws Interrupted unless every region gets its first brackets.
  Status search(const SurveyOptions& options);

  [[nodiscard]] const ValueQuestion& asked() const { return asked_; }
  [[nodiscard]] const Graph& judged() const { return graph_.judged(); }
  /// The outputs of the value graph that the question is about, and their goals.
  [[nodiscard]] const std::vector<Index>& outputs() const { return outputs_; }
  [[nodiscard]] const std::vector<Index>& goals() const { return goals_; }
  /// Regions x goals, both proved. For changes, the goals are measured from the row's own outputs.
  [[nodiscard]] const Matrix& lower() const { return lower_; }
  [[nodiscard]] const Matrix& upper() const { return upper_; }
  /// The region with the goal's greatest `lower`, and the point that attains it.
  [[nodiscard]] Index best_region(Index goal) const { return best_regions_[goal]; }
  [[nodiscard]] Vector best_point(Index goal) const { return best_points_.row(goal).transpose(); }
  [[nodiscard]] std::int64_t nodes() const { return nodes_; }

  // These are in stored.cpp.
  /// The search must have kept its proofs.
  [[nodiscard]] std::string certificate() const;
  /// Throws CertificateRejected and Interrupted, and InputError for bytes that are no certificate.
  static std::unique_ptr<Survey> verified(std::string_view certificate, ValueKind kind,
                                          const Graph& first, const Graph* second,
                                          RunMonitor& monitor);
  /// What a search found, for a process that trusts this one.
  [[nodiscard]] std::string findings(Status status) const;
  /// In place of a search: takes the findings of runs of rows, which follow one another.
  Status adopt(std::span<const std::string> runs);

 private:
  /// What a certificate keeps of one region.
  struct Evidence {
    /// For each goal, or NaN.
    Matrix points;
    std::vector<std::string> proofs;
    /// For each goal, the proof of its bound.
    std::vector<size_t> best;
  };

  [[nodiscard]] Index regions() const { return lower_.rows(); }
  [[nodiscard]] proof::ValueRegion region(Index index) const;
  /// Holds the value that the goal is measured from.
  [[nodiscard]] proof::Interval origin(Index region, Index goal) const;
  /// The bound that settles a goal, given what its region's goals attain.
  [[nodiscard]] double enough(Index goal, const Vector& attained) const;
  [[nodiscard]] ValueTarget target(Index region) const;
  [[nodiscard]] bool is_settled(Index region) const;
  void take_points(Index region, const proof::ValueRegion& place, const Matrix& points);
  void take_bounds(Index region, const ValueSearch& search);
  void take(Index region, const ValueSearch& search);
  Status search_domain();
  Status search_rows();
  void report_row(int level) const;
  Status search_row(Index row, int level);
  [[nodiscard]] bool is_late() const;
  [[nodiscard]] std::string progress_of(const ValueSearch& search) const;
  void write_evidence(Index region, std::string& bytes) const;
  void replay(Index region, proof::CertificateReader reader);

  ValueQuestion asked_;
  RunMonitor& monitor_;
  std::array<std::uint32_t, 2> fingerprints_;
  std::optional<proof::Neighbourhood> neighbourhood_;
  proof::ValueGraph graph_;
  proof::RowEncloser encloser_;
  std::vector<Index> outputs_;
  std::vector<Index> goals_;
  /// For changes, the outputs at the rows.
  proof::Outputs origins_;
  SurveyOptions options_{};
  Matrix lower_;
  Matrix upper_;
  std::vector<Evidence> evidence_;
  std::mutex best_mutex_;
  Vector best_lower_;
  std::vector<Index> best_regions_;
  Matrix best_points_;
  /// The greatest `lower` of all, and whether one is past the gate's limits.
  std::atomic<double> greatest_ = 0;
  std::atomic<bool> refuted_ = false;
  std::atomic<std::int64_t> nodes_ = 0;
  std::atomic<Index> rows_begun_ = 0;
  Index rows_in_level_ = 0;
};

/// None unless the bytes are a whole certificate of values.
std::optional<ValueKind> value_kind(std::string_view certificate);

}  // namespace kinkbound::analysis

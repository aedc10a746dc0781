#pragma once

#include <memory>
#include <string>

#include "kinkbound/certify.hpp"
#include "proof/certificate/certificate.hpp"
#include "proof/tree/tree.hpp"

namespace kinkbound::proof {

/// Holds the best witness and the trees for one question, and is the only maker of brackets. Its
/// kinds, RidgeChecker, GraphChecker and CellChecker, differ in how they bound a region.
class Checker {
 public:
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;
  virtual ~Checker() = default;

  [[nodiscard]] const Question& question() const { return question_; }
  [[nodiscard]] Node* root(size_t tree) { return &roots_[tree]; }

  /// Once `stop` returns true, a proof that takes long gives up.
  void stop_when(std::function<bool()> stop) { stop_ = std::move(stop); }

  /// Once `late` returns true, so does a witness's proof that outlasts all the work before it.
  void hurry_when(std::function<bool()> late) { late_ = std::move(late); }

  /// Takes two points over the free inputs, and keeps them if their proved slope is the best yet.
  void offer_witness(const Witness& free_points);
  /// Takes the witness of a checker of the same question, if it is better.
  void adopt_witness(const Checker& other);
  [[nodiscard]] double lower() const { return lower_; }

  /// The trees' bounds are in a scale of their own, a power of two. These give a tree's bound as a
  /// bound on the constant, and the greatest tree's bound that proves a given one.
  [[nodiscard]] double true_scale(double bound) const;
  [[nodiscard]] double tree_scale(double bound) const;

  /// No cursor may be at work during these three. `upper` may be infinite.
  [[nodiscard]] double upper() const { return true_scale(proving_trees().second); }
  [[nodiscard]] Bracket bracket() const;
  [[nodiscard]] std::string certificate() const;

  /// A certificate's header with no tree, which names the network, the question and the method.
  [[nodiscard]] std::string statement() const;
  [[nodiscard]] const Witness& witness() const { return witness_; }
  /// As `offer_witness`, for two points over all inputs.
  void offer_whole_witness(Witness witness);

  /// Checks the witness and every leaf of a certificate that was made for this question. The
  /// checker's own witness and trees play no part.
  VerifyResult verify(const CertificateReader& reader, const RunControl& run);

 protected:
  /// `checked` must have come from `checked_question`.
  Checker(Question checked, bool keep_claims)
      : question_(std::move(checked)), keep_claims_(keep_claims) {}

  [[nodiscard]] bool stopped() const { return stop_ && stop_(); }
  [[nodiscard]] bool late() const { return late_ && late_(); }
  void plant(size_t trees, int exponent);
  /// Not for use while other cursors are at work.
  template <typename Kind, typename... Args>
  Kind& add_cursor(const Args&... args) {
    return static_cast<Kind&>(
        *cursors_.emplace_back(std::make_unique<Kind>(args..., keep_claims_)));
  }

 private:
  [[nodiscard]] virtual std::unique_ptr<RegionChecker> region_checker(
      double safety_factor) const = 0;
  /// As `witness_slope`.
  [[nodiscard]] virtual double slope_between(const Witness& witness) const = 0;
  /// The trees whose largest bound is the best bound on the constant, given one for each tree.
  [[nodiscard]] virtual std::vector<size_t> best_trees(const std::vector<double>& bounds) const = 0;
  /// Sets what a header says of the network and of these trees.
  virtual void describe(const std::vector<size_t>& trees, CertificateHeader& header) const = 0;
  [[nodiscard]] virtual Preparation preparation() const { return {}; }
  /// Whether a randomised claim of at most this bound has passed.
  [[nodiscard]] virtual bool has_randomised_claim(double /*bound*/) const { return false; }
  /// The trees that follow this header.
  virtual std::vector<size_t> stated_trees(const CertificateHeader& header) = 0;

  /// The best trees, and their bound.
  [[nodiscard]] std::pair<std::vector<size_t>, double> proving_trees() const;

  Question question_;
  bool keep_claims_;
  std::function<bool()> stop_;
  std::function<bool()> late_;
  int exponent_ = 0;
  std::vector<Node> roots_;
  std::vector<std::unique_ptr<Cursor>> cursors_;
  double lower_ = 0;
  Witness witness_;
};

}  // namespace kinkbound::proof

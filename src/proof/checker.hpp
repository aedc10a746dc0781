#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "kinkbound/certify.hpp"
#include "proof/tree.hpp"

namespace kinkbound::proof {

/// Holds the best witness and the trees for one question, and is the only maker of brackets.
class Checker {
 public:
  /// `network` must outlive it. Throws InputError for a bad network or question.
  Checker(const Network& network, const Question& question, bool keep_claims);

  [[nodiscard]] const Question& question() const { return question_; }
  [[nodiscard]] const RidgeForm& form() const { return form_; }
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }
  [[nodiscard]] Node* root(size_t task) { return &roots_[task]; }
  /// Not for use while other cursors are at work.
  Cursor& new_cursor() { return cursors_.emplace_back(form_, keep_claims_); }
  /// Only before the cone tree has a claim.
  void set_cone_level(Vector level) { tasks_.back().level = std::move(level); }

  /// Takes two points over the free inputs, and keeps them if their proved slope is the best yet.
  void offer_witness(const Witness& free_points);
  [[nodiscard]] double lower() const { return lower_; }

  /// A bound in the form's scale as a bound on the constant, and the greatest bound in the form's
  /// scale that proves a given one.
  [[nodiscard]] double true_scale(double bound) const;
  [[nodiscard]] double form_scale(double bound) const;

  /// No cursor may be at work during these two.
  [[nodiscard]] Bracket bracket() const;
  [[nodiscard]] std::string certificate() const;

  static VerifyResult verify(const Network& network, std::string_view certificate,
                             const RunControl& run);

 private:
  [[nodiscard]] std::vector<double> tree_bounds() const;

  const Network& network_;
  Question question_;
  bool keep_claims_;
  RidgeForm form_;
  std::vector<Task> tasks_;
  std::vector<Node> roots_;
  std::deque<Cursor> cursors_;
  double lower_ = 0;
  Witness witness_;
};

}  // namespace kinkbound::proof

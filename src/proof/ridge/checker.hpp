// The checker of two-layer networks, and of certificate format 1.
#pragma once

#include "proof/ridge/claim_checker.hpp"
#include "proof/tree/checker.hpp"

namespace kinkbound::proof {

/// Each task has a tree.
class RidgeRegionChecker : public RegionChecker {
 public:
  RidgeRegionChecker(const RidgeForm& form, const std::vector<Task>& tasks, double safety_factor)
      : tasks_(tasks), region_(form), claims_(region_, safety_factor) {}

  [[nodiscard]] bool allows(const Split& split) const override { return region_.allows(split); }
  void enter(const Split& split, int side) override { region_.enter(split, side); }
  void leave() override { region_.leave(); }
  double proved_bound(size_t tree, const Claim& claim) override {
    return claims_.proved_bound(tasks_[tree], claim);
  }
  [[nodiscard]] std::int64_t path_bytes() const override {
    constexpr std::int64_t kBytesPerChange = 64;
    return region_.depth() == 0 ? 0 : kBytesPerChange * region_.recent_changes(region_.depth());
  }

 private:
  friend class RidgeCursor;

  const std::vector<Task>& tasks_;
  Region region_;
  ClaimChecker claims_;
};

class RidgeCursor : public Cursor {
 public:
  RidgeCursor(const RidgeForm& form, const std::vector<Task>& tasks, bool keep_claims)
      : Cursor(std::make_unique<RidgeRegionChecker>(form, tasks, kSafetyFactorWhenFinding),
               keep_claims),
        ridges_(static_cast<RidgeRegionChecker&>(checker())) {}

  [[nodiscard]] const Region& region() const { return ridges_.region_; }
  [[nodiscard]] const Task& task() const { return ridges_.tasks_[tree()]; }
  [[nodiscard]] Vector cone_direction() { return ridges_.claims_.cone_direction(task()); }

 private:
  RidgeRegionChecker& ridges_;
};

class RidgeChecker : public Checker {
 public:
  /// `network` must outlive it. Throws InputError for a bad network or question.
  RidgeChecker(const Network& network, const Question& question, bool keep_claims);

  [[nodiscard]] const RidgeForm& form() const { return form_; }
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }
  RidgeCursor& new_cursor() { return add_cursor<RidgeCursor>(form_, tasks_); }
  /// Only before the cone tree has a claim.
  void set_cone_level(Vector level) { tasks_.back().level = std::move(level); }

 private:
  [[nodiscard]] std::unique_ptr<RegionChecker> region_checker(double safety_factor) const override;
  [[nodiscard]] double slope_between(const Witness& witness) const override;
  [[nodiscard]] std::vector<size_t> best_trees(const std::vector<double>& bounds) const override;
  void describe(const std::vector<size_t>& trees, CertificateHeader& header) const override;
  std::vector<size_t> stated_trees(const CertificateHeader& header) override;
  /// The cone's tree, or all the others.
  [[nodiscard]] std::vector<size_t> trees(bool cone) const;

  const Network& network_;
  RidgeForm form_;
  std::vector<Task> tasks_;
};

}  // namespace kinkbound::proof

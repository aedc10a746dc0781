// Branch and bound on cells. The region itself advises where to cut.
#pragma once

#include "certify/incumbent.hpp"
#include "certify/method.hpp"
#include "proof/cells/checker.hpp"

namespace kinkbound {

class CellExplorer : public NodeSolver {
 public:
  struct Shared {
    /// The first splits of every path.
    std::vector<proof::Split> orthants;
    /// As many multiplications as take the time of all nodes so far.
    std::atomic<double> work = 0;
  };

  CellExplorer(proof::CellCursor& cursor, const proof::GraphProblem& problem, Shared& shared,
               Incumbent& incumbent, std::function<bool()> stop);

  void expand(const OpenNode& open, const Assignment& assignment, Expansion& expansion) override;
  [[nodiscard]] std::int64_t tree_bytes() const override { return cursor_.bytes(); }

 private:
  void visit(double inherited, std::uint64_t place, int level);
  bool bound_node();
  bool prove(double bound);
  void try_point(bool surely);
  std::optional<proof::CellRegion::Branch> choose_branch();
  void give_up(double inherited);
  [[nodiscard]] double target() const { return std::max(assignment_.settled, incumbent_.target()); }
  [[nodiscard]] double threshold() const { return std::max(assignment_.threshold, target()); }

  proof::CellCursor& cursor_;
  proof::CellRegion& region_;
  const proof::GraphProblem& problem_;
  Shared& shared_;
  Incumbent& incumbent_;
  std::function<bool()> stop_;
  proof::Claim claim_;
  Vector point_;
  Matrix jacobian_;
  std::int64_t nodes_ = 0;
  std::int64_t open_leaves_ = 0;
  double work_ = 0;

  Assignment assignment_;
  Expansion* expansion_ = nullptr;
};

}  // namespace kinkbound

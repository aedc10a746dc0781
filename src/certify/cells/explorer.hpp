// Branch and bound on cells. The region itself advises where to cut.
#pragma once

#include "certify/dive.hpp"
#include "proof/cells/checker.hpp"

namespace kinkbound {

class CellExplorer : public Dive<proof::CellCursor> {
 public:
  struct Shared {
    /// The first splits of every path.
    std::vector<proof::Split> orthants;
    /// As many multiplications as take the time of all nodes so far.
    std::atomic<double> work = 0;
  };

  CellExplorer(proof::CellCursor& cursor, const proof::GraphProblem& problem, Shared& shared,
               Incumbent& incumbent, std::function<bool()> stop);

 private:
  void dive() override;
  void visit(double inherited, int level);
  bool bound_node();
  bool prove(double bound);
  void try_point(bool surely);
  std::optional<proof::CellRegion::Branch> choose_branch();
  void give_up(double inherited);

  proof::CellRegion& region_;
  const proof::GraphProblem& problem_;
  Shared& shared_;
  proof::Claim claim_;
  Vector point_;
  Matrix jacobian_;
  std::int64_t nodes_ = 0;
  std::int64_t open_leaves_ = 0;
  double work_ = 0;
};

}  // namespace kinkbound

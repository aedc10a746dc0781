#include "proof/couplings/checker.hpp"

#include "proof/arithmetic/ball_gap.hpp"

namespace kinkbound::proof {

bool GeneralRegionChecker::allows(const Split& split) const {
  return split.kind != Split::Kind::chart && region_.allows(split);
}

void GeneralRegionChecker::enter(const Split& split, int side) {
  Split bare = split;
  bare.skips_ranges = true;
  region_.enter(bare, side);
  bound_.forget();
}

void GeneralRegionChecker::leave() {
  region_.leave();
  bound_.forget();
}

double GeneralRegionChecker::proved_bound(size_t /*tree*/, const Claim& claim) {
  double bound = kUnproved;
  if (claim.kind == Claim::Kind::empty &&
      box_misses_ball(region_.domain(), region_.input_count(),
                      [&](Index k) { return region_.box()[k]; })) {
    bound = 0;
  } else if (claim.kind == Claim::Kind::taylor) {
    bound = taylor_.prove(region_, claim.bound);
  } else if (claim.kind == Claim::Kind::tangents) {
    bound = bound_.prove(claim);
    least_randomised_->lower_to(bound_.is_randomised() ? bound : kUnproved);
  }
  return bound >= 0 ? bound : kUnproved;
}

GeneralCursor& GeneralChecker::new_cursor() {
  auto& cursor = add_cursor<GeneralCursor>(problem(), least_randomised());
  cursor.seek(0, root(0));
  return cursor;
}

}  // namespace kinkbound::proof

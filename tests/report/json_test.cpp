#include "report/json.hpp"

#include <gtest/gtest.h>

#include <limits>

#include "kinkbound/error.hpp"

namespace kinkbound::report {
namespace {

TEST(JsonText, StartsWithTheSchemaAndKeepsDoubles) {
  EXPECT_EQ(json_text({{"a", 0.1 + 0.2}, {"b", 5e-324}}),
            "{\"schema\":1,\"a\":0.30000000000000004,\"b\":5e-324}\n");
}

TEST(JsonText, RefusesNumbersThatWouldBecomeNull) {
  const Vector infinite = Vector::Constant(2, std::numeric_limits<double>::infinity());
  EXPECT_THROW(json_text({{"witness", {{"x", vector_json(infinite)}}}}), InputError);
  EXPECT_THROW(json_text({{"upper", std::numeric_limits<double>::quiet_NaN()}}), InputError);
}

TEST(JsonText, IsAsciiWhateverTheNames) {
  EXPECT_EQ(json_text({{"file", "\xff\x1b\xc2\x9b"}}),
            "{\"schema\":1,\"file\":\"\\ufffd\\u001b\\u009b\"}\n");
}

}  // namespace
}  // namespace kinkbound::report

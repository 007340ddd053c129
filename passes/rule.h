#pragma once

// The one header that a rule needs.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <limits>
#include <map>
#include <numbers>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "lib/graph/traits.h"
#include "lib/provenance/call_site.h"
#include "lib/provenance/exporter.h"
#include "lib/provenance/fx_name.h"
#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/match.h"
#include "lib/rewrite/retype.h"
#include "lib/rewrite/rule.h"
#include "lib/sizes/sizes.h"
#include "passes/support/calls.h"
#include "passes/support/formulas.h"

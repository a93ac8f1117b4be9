#include "cli/duration.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <map>

#include "base/error.hpp"

namespace burnish::cli {

double parse_duration(const std::string& text, std::string_view option) {
  static const std::map<std::string, double> kUnits = {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = kUnits.find(rest);
  if (error != std::errc() || unit == kUnits.end() || !std::isfinite(number) || number < 0) {
    throw InputError("{} needs a time such as 0, 90s, 5m or 1h, but is '{}'", option, text);
  }
  return number * unit->second;
}

}  // namespace burnish::cli

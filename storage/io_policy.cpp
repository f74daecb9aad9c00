#include "storage/io_policy.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace detour {
namespace {

bool take(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

}  // namespace

IoPolicy::IoPolicy(std::string_view name) {
    if (name == "fair") return;
    std::string_view rest = name;
    priority = take(rest, "priority-");
    order = min_max;
    if (rest == "round-robin") {
        order = round_robin;
    } else if (rest == "min-dilation") {
        order = min_dilation;
    } else if (rest != "max-sys-eff") {
        gamma = take(rest, "min-max-") ? as_number<double>(rest).value_or(-1) : -1;
        require(gamma >= 0 && gamma <= 1,
                "policy: there is no " + excerpt(name) +
                    ". Use fair, round-robin, min-dilation, max-sys-eff or such as min-max-0.5.");
        if (gamma == 1) order = min_dilation;
    }
}

}  // namespace detour

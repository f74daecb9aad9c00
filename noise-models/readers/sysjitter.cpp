// What `sysjitter --raw` writes for one core: a header, and a row for each gap in its loop.

#include <algorithm>
#include <array>

#include "noise-models/readers/text.hpp"

namespace detour::traces {
namespace {

constexpr Wide nanosecond = 1000;

struct Gap {
    Wide start, end;
};

/// A row is the gap's end in ns, the time since the row before, and the gap in cycles and in ns.
/// `--sort` leaves out the second.
std::optional<Gap> gap_in(std::string_view row, std::int64_t megahertz) {
    std::array<std::int64_t, 4> cells{};
    std::size_t count = 0;
    while (!row.empty()) {
        const std::string_view text = row.substr(0, row.find_first_of(padding));
        const auto cell = whole(text);
        if (!cell || count == cells.size()) return std::nullopt;
        cells.at(count++) = *cell;
        row = trimmed(row.substr(text.size()), padding);
    }
    if (count < 3) return std::nullopt;
    const Wide length = cells.at(count - 1);
    // The two lengths disagree in a row that is cut short.
    const Wide error = (Wide{cells.at(count - 2)} * 1000 / megahertz) - length;
    if (error < -1 || error > 1) return std::nullopt;
    return Gap{.start = (cells[0] - length) * nanosecond, .end = cells[0] * nanosecond};
}

}  // namespace

std::vector<Detour> read_sysjitter(Lines lines, const TraceOptions& options) {
    if (options.cpu) lines.fail_file("sysjitter writes a file for each CPU. Leave cpu out.");
    std::int64_t megahertz = 0;
    std::optional<std::int64_t> promised;
    std::optional<std::int64_t> runtime;
    std::vector<Gap> gaps;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (line.starts_with("core_i:")) {
            lines.fail(
                "this is sysjitter's summary, which holds no single detours. Run it with "
                "'--raw NAME', and give one of the files NAME.0, NAME.1 and so on.");
        }
        if (line.starts_with('#')) {
            if (has(line, "cpu_mhz:")) {
                if (megahertz > 0) lines.fail(second_recording);
                megahertz = whole(after(line, "cpu_mhz:")).value_or(0);
            }
            if (has(line, "n_interruptions:")) promised = whole(after(line, "n_interruptions:"));
            if (has(line, "cycles") && has(line, "total_runtime:"))
                runtime = whole(after(line, "total_runtime:"));
        } else if (!line.empty() && megahertz > 0) {
            const auto gap = gap_in(line, megahertz);
            if (!gap) {
                lines.fail_quoting(
                    "is no whole row of sysjitter. Mend the line; if the file breaks off "
                    "here, copy it again.");
            }
            lines.require_room(gaps.size());
            gaps.push_back(*gap);
        }
    }
    if (megahertz == 0 || !promised || (*promised > 0 && !runtime)) {
        lines.fail_file(
            "it lacks sysjitter's header, with cpu_mhz, n_interruptions and total_runtime. Give "
            "the whole file that 'sysjitter --raw' wrote.");
    }
    if (std::ssize(gaps) != *promised) {
        lines.fail_file("its header counts " + std::to_string(*promised) +
                        " interruptions, and it has " + std::to_string(gaps.size()) +
                        " rows. Copy it again, or correct n_interruptions and total_runtime.");
    }
    // A core without interruptions has no runtime in its file, and is as quiet over any span.
    if (gaps.empty()) return Recording(lines).finish(0, second);
    put_in_order(gaps, &Gap::start);
    Recording recording(lines);
    Wide end = Wide{runtime.value_or(0)} * 1000 * nanosecond / megahertz;
    for (const Gap& gap : gaps) {
        recording.add(gap.start, gap.end);
        end = std::max(end, gap.end);
    }
    return std::move(recording).finish(std::min<Wide>(0, gaps.front().start), end);
}

}  // namespace detour::traces

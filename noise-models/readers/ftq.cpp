// The fixed time quantum benchmarks: the original's two files, and ftq and mpiftq of
// github.com/rminnich/ftq.

#include "noise-models/readers/header.hpp"
#include "noise-models/readers/quanta.hpp"

namespace detour::traces {
namespace {

struct Quantum {
    Wide start;
    std::int64_t count;
    std::int64_t line;
};

std::int64_t count_in(const Lines& lines, std::string_view field) {
    const auto count = number(field, 1000);
    if (!count || *count < 0 || *count % 1000 != 0 || has(field, ",") || field.ends_with(".000") ||
        *count > Wide{second} * 1000)
        fail_sample(lines, "a sample of FTQ, with a whole count");
    return saturate(*count / 1000);
}

void add_counts(const Lines& times, const TraceOptions& options, std::vector<Quantum>& quanta) {
    Lines lines(options.counts, options.counts_name);
    std::size_t read = 0;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (is_remark(line, read > 0)) continue;
        const std::int64_t count = count_in(lines, line);
        if (read < quanta.size()) quanta[read].count = count;
        ++read;
    }
    if (read == quanta.size()) return;
    times.fail_file("it has " + std::to_string(quanta.size()) + " times, and " +
                    options.counts_name + " has " + std::to_string(read) +
                    " counts. Copy both files of one run again.");
}

/// The quanta are in order, and start in picoseconds from the first.
std::vector<Detour> losses(const Lines& lines, std::span<const Quantum> quanta) {
    const Wide end = quanta.back().start;
    if (end > longest_period) return Recording(lines).finish(0, end);

    // The last quantum has no known end. Short ones are too coarse to set the pace.
    const std::span ended = quanta.first(quanta.size() - 1);
    const std::int64_t most = std::ranges::max(ended, {}, &Quantum::count).count;
    if (most == 0) lines.fail_file("every count is 0. Measure with longer quanta.");
    Wide best_length = end + 1;
    std::int64_t best_count = 0;
    for (std::size_t i = 0; i < ended.size(); ++i) {
        const Wide length = quanta[i + 1].start - quanta[i].start;
        if (length == 0 && quanta[i].count > 0) {
            lines.fail_at(quanta[i + 1].line, "this sample has the time of line " +
                                                  std::to_string(quanta[i].line) +
                                                  ". Give one run, with all digits of its times.");
        }
        if (2 * quanta[i].count > most && length * best_count < best_length * quanta[i].count) {
            best_length = length;
            best_count = quanta[i].count;
        }
    }
    Recording recording(lines);
    for (std::size_t i = 0; i < ended.size(); ++i) {
        const Wide work = best_length * quanta[i].count / std::max<std::int64_t>(best_count, 1);
        recording.add(quanta[i].start, quanta[i + 1].start - work);
    }
    return std::move(recording).finish(0, end);
}

/// ftq and mpiftq write nearly the same header, but one counts ns and the other ticks.
struct FtqHeader {
    void read(std::string_view line) {
        if (has(line, "ticks per ns")) hertz = number(after(line, ":"), 1'000'000'000).value_or(0);
        if (line.starts_with("# frequency ")) {
            const Wide microhertz = number(after(line, "frequency "), 1'000'000).value_or(0);
            if (microhertz > 0) interval = Wide{second} * 1'000'000 / microhertz;
        }
        if (line.starts_with("# thread ")) thread = whole(after(line, "thread ")).value_or(0);
        if (!cpu && (line.starts_with("# thread ") || line.starts_with("# core ")))
            cpu = whole(after(line, "core "));
        has_delay = has_delay || line.starts_with("# start delay ");
    }

    /// `spacing` is the mean time between samples, in thousandths of the file's unit.
    [[nodiscard]] bool counts_ticks(Wide spacing) const {
        // Only ftq names its core.
        if (cpu || hertz <= 0 || hertz > second) return false;
        if (interval == 0) return has_delay;
        const auto distance = [&](Wide time) { return std::max(time - interval, interval - time); };
        return distance(spacing * (second / 1000) / hertz) < distance(spacing);
    }

    Wide hertz = 0;
    Wide interval = 0;  ///< The length of a quantum that was asked for.
    std::int64_t thread = 0;
    std::optional<std::int64_t> cpu;
    bool has_delay = false;
};

/// Picks the chosen rank's count from rows that have one for each.
class Ranks {
  public:
    explicit Ranks(const TraceOptions& options) : process_(options.process) {}

    /// `rest` is the row from the separator after its time.
    std::string_view count(const Lines& lines, std::string_view rest) {
        const std::string_view counts = trimmed(rest, padding);
        cells_.assign(1, counts);
        // Only the separator after the time counts, since a comma might separate thousands.
        if (!std::ranges::all_of(counts, is_digit)) {
            rest.remove_prefix(rest.find_first_not_of("\"'"));
            split(rest.substr(1), rest.front(), cells_);
        }
        if (size_ == 0) choose(lines);
        if (cells_.size() != size_) fail_sample(lines, "a row with as many counts as the first");
        return cells_[chosen_];
    }

    [[nodiscard]] std::size_t size() const { return size_; }

  private:
    void choose(const Lines& lines) {
        size_ = cells_.size();
        if (size_ == 1) return;
        const auto rank = whole(process_);
        if (!rank || *rank >= std::ssize(cells_)) {
            lines.fail(
                std::string(process_.empty() ? "it holds several ranks" : "it has no such rank") +
                ". Choose one by its number, from process=0 to " + std::to_string(size_ - 1) + ".");
        }
        chosen_ = static_cast<std::size_t>(*rank);
    }

    std::string process_;
    std::vector<std::string_view> cells_;
    std::size_t size_ = 0;
    std::size_t chosen_ = 0;
};

/// mpibarrier and cudabarrier write mpiftq's layout, with the time of a barrier for each count.
/// Counts of work crowd below their largest, and such times above their least.
void require_work(const Lines& lines, std::span<const Quantum> quanta) {
    const std::int64_t most = std::ranges::max(quanta, {}, &Quantum::count).count;
    const auto full = std::ranges::count_if(quanta, [&](auto& q) { return 2 * q.count >= most; });
    if (2 * full < std::ssize(quanta)) {
        lines.fail_file(
            "most counts are under half the largest, like the times of barriers that mpibarrier "
            "writes, which are no detours. If mpiftq wrote the file, give format=\"ftq\".");
    }
}

}  // namespace

std::vector<Detour> read_ftq(Lines lines, const TraceOptions& options) {
    Clock clock(lines, options);
    const bool paired = !options.counts_name.empty();
    FtqHeader header;
    Ranks ranks(options);
    std::vector<Quantum> quanta;
    while (lines.next()) {
        const std::string_view line = lines.plain();
        if (line.empty() || !is_digit(line.front())) {
            if (line.starts_with('#') && (has(line, "ticks per ns") || has(line, "pwelch("))) {
                if (!quanta.empty()) lines.fail(second_recording);
                if (clock.unit.value_or(1000) != 1000 || clock.frequency)
                    lines.fail("this FTQ tells its own unit. Leave unit and frequency out.");
                clock.unit = 1000;
            }
            if (quanta.empty()) header.read(line);
            // mpirun mixes the ranks' messages in among the rows.
            const bool is_message = line.starts_with("rank ") || line.starts_with("ticks per ns") ||
                                    line.starts_with("sample frequency") ||
                                    line.starts_with("total count");
            if (is_message) continue;
        }
        // A first row whose time is damaged is no title.
        const bool in_rows =
            !quanta.empty() || (header.hertz > 0 && whole(line.substr(line.rfind(',') + 1)));
        if (is_remark(line, in_rows)) continue;
        const std::size_t cut = paired ? absent : line.find_first_of(padding);
        if (!paired && cut == absent) {
            fail_sample(lines, "a time and a count (or NAME_times.dat beside NAME_counts.dat)");
        }
        const auto start = clock.read(line.substr(0, cut));
        if (!start) fail_sample(lines, "a sample of FTQ");
        lines.require_room(quanta.size());
        quanta.push_back(
            {.start = *start,
             .count = paired ? 0 : count_in(lines, ranks.count(lines, line.substr(cut))),
             .line = lines.place()});
    }
    if (options.cpu && options.cpu != header.cpu) {
        lines.fail_file("it does not name CPU " + std::to_string(*options.cpu) +
                        ". Leave cpu out, and give that CPU's file, or a rank as process.");
    }
    if (!options.process.empty() && ranks.size() <= 1 && whole(options.process) != header.thread) {
        lines.fail_file("it holds only thread or rank " + std::to_string(header.thread) +
                        ". Leave process out.");
    }
    if (paired) add_counts(lines, options, quanta);
    if (quanta.size() < 2) lines.fail_file("it has fewer than two samples. Record for longer.");
    put_in_order(quanta, &Quantum::start);
    const Wide origin = quanta.front().start;
    const bool is_mpi =
        header.counts_ticks((quanta.back().start - origin) / (std::ssize(quanta) - 1));
    if (is_mpi) {
        clock.unit.reset();
        clock.frequency = saturate(header.hertz);
        if (ranks.size() == 1 && options.format.empty()) require_work(lines, quanta);
    }
    // mpiftq's times are rank 0's, and late where that rank was. Every rank keeps to the grid.
    const bool on_grid = (is_mpi || ranks.size() > 1) && header.interval > 0;
    for (std::size_t i = 0; i < quanta.size(); ++i) {
        quanta[i].start =
            on_grid ? i * header.interval : clock.picoseconds(lines, quanta[i].start - origin);
    }
    return losses(lines, quanta);
}

}  // namespace detour::traces

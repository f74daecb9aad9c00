#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "node/dispatcher.hpp"
#include "node/node_spec.hpp"
#include "node/placement.hpp"

namespace detour {

/// How to model the cores that have one set of noise sources and enclaves. Refuses loads that do
/// not fit.
class CorePlan {
  public:
    enum class Path : std::uint8_t {
        noise_only,
        releases,  ///< The enclaves' releases are detours like the noise.
        shared,    ///< All nodes see one precomputed schedule, shifted.
        stepped,   ///< Each core plays its own scheduler.
    };

    /// The indices of the noise by where it runs, and of the enclaves.
    struct Guests {
        std::vector<std::size_t> noise;
        std::vector<std::size_t> on_sibling;
        std::vector<std::size_t> permanent;  ///< Of those that a rank has, only the slowest counts.
        std::vector<std::size_t> enclaves;

        static Guests on(const NodeSpec& spec, std::int64_t core);
        bool operator==(const Guests&) const = default;
    };

    /// One of the streams that each of these cores has.
    struct Track {
        enum class Kind : std::uint8_t { noise, sibling, enclave, schedule };

        Kind kind;
        std::size_t index;  ///< Of the noise or the enclave.
        const Source* source;
        bool only_shifted;                    ///< Whether the cores differ by no more than a shift.
        std::optional<std::size_t> bookmark;  ///< Which of a core's it takes.
    };

    CorePlan(const NodeSpec& spec, const Placement& placement, Guests guests, bool precompute);

    [[nodiscard]] Path path() const { return path_; }
    [[nodiscard]] const Guests& guests() const { return guests_; }
    [[nodiscard]] const std::vector<std::size_t>& enclaves() const { return guests_.enclaves; }
    [[nodiscard]] const Load& on_sibling() const { return on_sibling_; }

    /// The detours, apart from those of a rank that is always slow and of a sibling without a
    /// track. On the stepped path they are the noise alone.
    [[nodiscard]] const std::vector<Track>& tracks() const { return tracks_; }
    [[nodiscard]] std::size_t bookmarks() const { return bookmarks_; }

    /// Whether the noise on the sibling differs between cores by more than a shift.
    [[nodiscard]] bool has_untracked_sibling() const {
        return !guests_.on_sibling.empty() && !sibling_;
    }

    /// The source of the only track, if that repeats and there is no untracked sibling.
    [[nodiscard]] const Cycle* sole_cycle() const { return sole_cycle_; }

    /// The scheduler's `fills_waits`, if stepped cores may rely on that.
    [[nodiscard]] std::optional<Picoseconds> fills_waits() const;

    /// Whether `Timelines` is the way to ask many of these cores at once.
    [[nodiscard]] bool needs_windows() const {
        return !tracks_.empty() && sole_cycle_ == nullptr && path_ != Path::stepped &&
               !has_untracked_sibling();
    }

    /// A track as a thread's core sees it. `marks` are that core's, or none.
    [[nodiscard]] Stream stream(const Track& track, Rank rank, std::int64_t thread,
                                std::span<Bookmark> marks) const {
        Bookmark* mark = track.bookmark && !marks.empty() ? &marks[*track.bookmark] : nullptr;
        if (track.kind == Track::Kind::schedule) return {track.source, {}, shift(node_of(rank))};
        Stream found = track.kind == Track::Kind::enclave
                           ? placement_->enclave(track.index, node_of(rank))
                           : placement_->noise(track.index, track.source, rank, thread);
        found.bookmark = mark;
        return found;
    }

    /// That stream's shift alone, for a track that is only shifted.
    [[nodiscard]] Picoseconds shift(const Track& track, Rank rank, std::int64_t thread) const {
        if (track.kind == Track::Kind::noise || track.kind == Track::Kind::sibling)
            return placement_->noise_shift(track.index, rank, thread);
        if (track.kind == Track::Kind::schedule) return shift(node_of(rank));
        return placement_->enclave(track.index, node_of(rank)).shift;
    }

    /// Whether more of an enclave's work is released here than the scheduler will ever run.
    [[nodiscard]] bool overloaded(std::size_t enclave) const { return overloaded_.test(enclave); }

    /// A core that was idle this long before time 0 is in its steady state at 0.
    [[nodiscard]] Picoseconds lookback() const { return lookback_; }

    /// The long-run share of the core that the application cannot have.
    [[nodiscard]] double share_taken() const { return share_taken_; }

    /// A node's dispatcher at `time`: in its steady state, or empty if the scheduler listens.
    [[nodiscard]] Dispatcher dispatcher(std::int64_t node, Picoseconds time) const {
        return dispatcher(node, time, 0, Dispatcher::Detail::figures);
    }

    /// The same for a stepped core, with no more detail than a run needs.
    [[nodiscard]] Dispatcher dispatcher_for_run(std::int64_t node, Picoseconds time) const;

  private:
    Load measure_noise();
    void measure_loads();
    Load measure_reserved(std::size_t index, Reservation reservation);
    Load measure_allowed(std::size_t index, const Allowance& allowance);
    [[nodiscard]] std::optional<Allowance> allowance_of(std::size_t index) const;
    [[nodiscard]] Load with_switches(Load load) const;

    void choose_path();
    void lay_tracks();
    [[nodiscard]] bool all_have_sources() const;
    [[nodiscard]] bool is_alike_on_all_nodes() const;
    [[nodiscard]] Picoseconds schedule_period() const;
    [[nodiscard]] SourcePtr repeating_schedule() const;

    /// How far back from a schedule's own time 0 any node looks.
    [[nodiscard]] Picoseconds past() const;

    [[nodiscard]] std::int64_t node_of(Rank rank) const {
        return spec_->layout.ranks == 1 ? rank : rank / spec_->layout.ranks;
    }

    /// With reservations a node has one clock. Otherwise a schedule follows its one enclave.
    [[nodiscard]] Picoseconds shift(std::int64_t node) const {
        return reserved_ ? placement_->origin(node)
                         : placement_->enclave(enclaves().front(), node).shift;
    }

    /// With all times `back` earlier.
    [[nodiscard]] Dispatcher dispatcher(std::int64_t node, Picoseconds time, Picoseconds back,
                                        Dispatcher::Detail detail) const;

    const NodeSpec* spec_;
    const Placement* placement_;
    Guests guests_;
    std::vector<std::string> names_;
    std::bitset<most_enclaves> overloaded_;
    bool precompute_;
    bool reserved_ = false;
    bool carries_over_ = false;  ///< Whether the scheduler gives allowances.
    Picoseconds switch_cost_;
    Load on_sibling_;
    Picoseconds cycle_;
    Path path_ = Path::noise_only;
    SourcePtr schedule_;
    SourcePtr sibling_;
    std::vector<Track> tracks_;
    std::size_t bookmarks_ = 0;
    const Cycle* sole_cycle_ = nullptr;
    Load let_through_;
    double share_taken_ = 0;
    Picoseconds lookback_ = 0;
    Picoseconds queue_lookback_ = 0;  ///< The same for the scheduler's queues.
};

}  // namespace detour

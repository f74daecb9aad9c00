#pragma once

#include <map>
#include <memory>
#include <vector>

#include "node/activity.hpp"
#include "node/node_model.hpp"
#include "node/shortcuts.hpp"

namespace detour {

/// The cores of consecutive ranks' first threads during a run, or of another `thread`. With a
/// precomputed timeline a core's whole state is one number: the moment up to which it is known to
/// be free. Each core's time must only go forward. The simulator's threads may work on different
/// ranks at once.
class Cores {
  public:
    /// Keeps a timeline of the `recorded` ranks. A run that has several `copies` of these cores
    /// divides the memory for shortcuts among them.
    Cores(const NodeModel& model, Rank first, Rank count, const std::vector<Rank>& recorded = {},
          std::int64_t thread = 0, std::int64_t copies = 1);
    Cores(const Cores&) = delete;
    Cores& operator=(const Cores&) = delete;
    ~Cores();

    /// Those of the first thread hold the others'.
    Cores& thread(std::int64_t number) {
        return number == 0 ? *this : *others_[static_cast<std::size_t>(number) - 1];
    }

    /// Puts all of a rank's cores in their steady state at time 0. Needed once before anything
    /// else.
    void start(Rank rank);

    /// When `work` that starts at `start` ends.
    Picoseconds finish(Rank rank, Picoseconds start, Picoseconds work,
                       Activity activity = Activity::compute) {
        if (work <= free_until_[index(rank)] - start) return start + work;
        return finish_slowly(rank, start, work, activity);
    }

    /// `time` if an idle core could start work at once. Otherwise a later moment at which to ask
    /// again, before which it could not. This takes the core no further than `time`.
    Picoseconds earliest_start(Rank rank, Picoseconds time) {
        return time < free_until_[index(rank)] ? time : earliest_start_slowly(rank, time);
    }

    /// `finish` for the ranks `first + lanes[i]`: each of `times` goes from a start to an end.
    void finish_all(Rank first, std::span<const std::uint16_t> lanes, std::span<Picoseconds> times,
                    Picoseconds work, Activity activity);

    /// For loops that make the comparison in `finish` themselves.
    [[nodiscard]] const Picoseconds* free_until(Rank rank) const {
        return &free_until_[index(rank)];
    }

    /// For work that the caller counts: `begin`, `serve` as often as it likes, and `end`, with the
    /// core time that the work has used.
    void begin(Rank rank, Picoseconds time);
    Served serve(Rank rank, Picoseconds from, Picoseconds to);
    void end(Rank rank, Picoseconds start, Picoseconds time, Picoseconds used);

    /// What the enclaves of a rank's node draw from memory, if that is contested.
    Memory::Neighbours& neighbours(Rank rank);

    /// On all of a rank's cores.
    void hear(Rank rank, AppEvent event, Picoseconds time);

    /// The core time lost to detours between 0 and `end`, whether or not the rank wanted it.
    /// This also takes the rank's other cores to `end`.
    Picoseconds stolen(Rank rank, Picoseconds end);

    /// The rank's core, if it is a stepped one.
    [[nodiscard]] SteppedCore* stepped(Rank rank) const {
        return stepped_.empty() ? nullptr : stepped_[index(rank)].get();
    }

    /// Summed over the cores, up to their last `stolen`. Empty unless the scheduler listens, since
    /// otherwise a replay gives them.
    [[nodiscard]] std::vector<EnclaveFigures> enclave_figures() const;

    /// From now on it adds to these, unless they are null.
    void keep(Lags* lags);
    [[nodiscard]] Lags* lags() const { return lags_; }

    [[nodiscard]] bool records() const { return !records_.empty(); }

    /// Visits the recorded ranks from `begin` up to `end`.
    template <class Visit>
    void for_each_recorded(Rank begin, Rank end, const Visit& visit) const {
        for (auto at = records_.lower_bound(begin); at != records_.end() && at->first < end; ++at)
            visit(at->first);
    }

    /// The `work` that a rank has just done, up to `end`, was for this message. One that took no
    /// work gets an empty piece.
    void note(Rank rank, Activity activity, Picoseconds end, Picoseconds work, Parcel parcel);

    /// By rank and time.
    std::vector<Span> take_timeline();

    /// About the memory that so many ranks' cores take, on all their threads.
    static double bytes_for(const NodeModel& model, Rank ranks);

    [[nodiscard]] const NodeModel& model() const { return *model_; }

  private:
    /// A recorded core never passes for free, so that all its work comes by; this has its state.
    struct Record {
        Picoseconds free_until = 0;
        std::vector<Span> spans;
    };

    Picoseconds& state_of(Rank rank);
    void record(const Span& span);
    std::span<Bookmark> marks_of(Rank rank) { return shortcuts_.marks(index(rank)); }

    /// `finish_all` for cores of one plan, none of them recorded or always slow. It keeps no lags.
    void finish_alike(const CorePlan& plan, Rank first, std::span<const std::uint16_t> lanes,
                      std::span<Picoseconds> times, Picoseconds work);
    void finish_on_cycle(const CorePlan& plan, Rank first, std::span<const std::uint16_t> lanes,
                         std::span<Picoseconds> times, Picoseconds work);
    void finish_on_tracks(const CorePlan& plan, Rank first, std::span<const std::uint16_t> lanes,
                          std::span<Picoseconds> times, Picoseconds work);
    void finish_stepped(const CorePlan& plan, Rank first, std::span<const std::uint16_t> lanes,
                        std::span<Picoseconds> times, Picoseconds work);
    Picoseconds finish_slowly(Rank rank, Picoseconds start, Picoseconds work, Activity activity);
    Picoseconds earliest_start_slowly(Rank rank, Picoseconds time);
    Picoseconds finish_with_detours(Rank rank, Picoseconds start, Picoseconds work);

    [[nodiscard]] std::size_t index(Rank rank) const {
        return static_cast<std::size_t>(rank - first_);
    }

    const NodeModel* model_;
    Rank first_;
    std::int64_t thread_;
    std::vector<Picoseconds> free_until_;
    std::vector<std::unique_ptr<SteppedCore>> stepped_;
    Shortcuts shortcuts_;
    std::map<Rank, Record> records_;
    Lags* lags_ = nullptr;
    std::vector<std::unique_ptr<Cores>> others_;
    std::vector<std::unique_ptr<Memory::Neighbours>> neighbours_;
};

}  // namespace detour

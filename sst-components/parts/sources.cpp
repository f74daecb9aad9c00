// The subcomponents for the slots `noise` and `work`.

#include "sst-components/support.hpp"

#include "noise-models/readers/file.hpp"

namespace detour::sst {

#define DETOUR_NOISE_PARAMETERS                                                                    \
    {"skew",                                                                                       \
     "As noise: the deviation of each core's normal offset from the others, with a unit. Without " \
     "it, cores are uncoordinated.",                                                               \
     ""},                                                                                          \
        {"cores", "As noise: the cores of a node that have it, such as [0, 2]. Without it, all.",  \
         ""}

class BuiltInSource : public SourceAPI {
  public:
    using SourceAPI::SourceAPI;
    [[nodiscard]] Skew skew() const override { return optional_time(params(), "skew"); }

  protected:
    [[nodiscard]] Picoseconds time(const std::string& key) const {
        return required_time(params(), key);
    }
};

class PeriodicSource : public BuiltInSource {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(PeriodicSource, "detour", "periodic", DETOUR_ELI_VERSION,
                                  "The same piece of work at the start of every period.",
                                  detour::sst::SourceAPI)
    SST_ELI_DOCUMENT_PARAMS({"period", "Time from one start to the next, with a unit.", nullptr},
                            {"duration", "Work in each period, with a unit.", nullptr},
                            DETOUR_NOISE_PARAMETERS)

    using BuiltInSource::BuiltInSource;
    [[nodiscard]] SourcePtr source() const override {
        return periodic(time("period"), time("duration"));
    }
};

class PoissonSource : public BuiltInSource {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(PoissonSource, "detour", "poisson", DETOUR_ELI_VERSION,
                                  "The same piece of work at independent random moments.",
                                  detour::sst::SourceAPI)
    SST_ELI_DOCUMENT_PARAMS({"mean_period", "Mean time between starts, with a unit.", nullptr},
                            {"duration", "Work in each piece, with a unit.", nullptr},
                            DETOUR_NOISE_PARAMETERS)

    using BuiltInSource::BuiltInSource;
    [[nodiscard]] SourcePtr source() const override {
        return poisson(time("mean_period"), time("duration"));
    }
};

class GaussianSource : public BuiltInSource {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(GaussianSource, "detour", "gaussian", DETOUR_ELI_VERSION,
                                  "Pieces of work with normal durations and normal times between.",
                                  detour::sst::SourceAPI)
    SST_ELI_DOCUMENT_PARAMS({"period", "Mean time between starts, with a unit.", nullptr},
                            {"period_sd", "Its deviation, with a unit.", nullptr},
                            {"duration", "Mean work in a piece, with a unit.", nullptr},
                            {"duration_sd", "Its deviation, with a unit.", nullptr},
                            DETOUR_NOISE_PARAMETERS)

    using BuiltInSource::BuiltInSource;
    [[nodiscard]] SourcePtr source() const override {
        return gaussian(time("period"), time("period_sd"), time("duration"), time("duration_sd"));
    }
};

class BurstsSource : public BuiltInSource {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(BurstsSource, "detour", "bursts", DETOUR_ELI_VERSION,
                                  "A train of pieces of work at the start of every period.",
                                  detour::sst::SourceAPI)
    SST_ELI_DOCUMENT_PARAMS({"period", "Time from one burst to the next, with a unit.", nullptr},
                            {"pieces", "Pieces in a burst.", nullptr},
                            {"duration", "Work in each piece, with a unit.", nullptr},
                            {"gap", "Time from a piece's end to the next, with a unit.", nullptr},
                            DETOUR_NOISE_PARAMETERS)

    using BuiltInSource::BuiltInSource;
    [[nodiscard]] SourcePtr source() const override {
        return bursts(time("period"), integer_in(params(), "pieces", 0), time("duration"),
                      time("gap"));
    }
};

class BusySource : public SourceAPI {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(BusySource, "detour", "busy", DETOUR_ELI_VERSION,
                                  "Always has work. For an enclave whose scheduler limits it.",
                                  detour::sst::SourceAPI)

    using SourceAPI::SourceAPI;
    [[nodiscard]] SourcePtr source() const override { return busy(); }
};

class ThrottlingSource : public BuiltInSource {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(ThrottlingSource, "detour", "throttling", DETOUR_ELI_VERSION,
                                  "As noise: slows the core's clock for a part of every period.",
                                  detour::sst::SourceAPI)
    SST_ELI_DOCUMENT_PARAMS({"period", "Time from one start to the next, with a unit.", nullptr},
                            {"duration", "How long the clock is slow, with a unit.", nullptr},
                            {"speed", "The share of its speed that it then has.", nullptr},
                            DETOUR_NOISE_PARAMETERS)

    using BuiltInSource::BuiltInSource;
    [[nodiscard]] SourcePtr source() const override {
        return throttling(time("period"), time("duration"), share_in(params(), "speed"));
    }
};

class PerNodeSource : public BuiltInSource {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(PerNodeSource, "detour", "per_node", DETOUR_ELI_VERSION,
                                  "As noise: deals its sources out to the nodes in turn.",
                                  detour::sst::SourceAPI)
    SST_ELI_DOCUMENT_PARAMS({"counts", "The nodes that each gets, such as [1, 63]; else one.", ""},
                            DETOUR_NOISE_PARAMETERS)
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS({"sources", "Numbered from 0.", "detour::sst::SourceAPI"})

    PerNodeSource(SST::ComponentId_t id, SST::Params& params) : BuiltInSource(id, params) {
        const std::unique_ptr<SST::SubComponentSlotInfo> slot(getSubComponentSlotInfo("sources"));
        if (slot) slot->createAllSparse<SourceAPI>(parts_, SST::ComponentInfo::SHARE_NONE);
    }

    [[nodiscard]] std::string identity() const override {
        std::string text = BuiltInSource::identity();
        for (const SourceAPI* part : parts_) text += part->identity();
        return text;
    }

    void forget_parameters() override {
        BuiltInSource::forget_parameters();
        for (SourceAPI* part : parts_) part->forget_parameters();
    }

    [[nodiscard]] SourcePtr source() const override {
        std::vector<SourcePtr> sources(parts_.size());
        std::ranges::transform(parts_, sources.begin(), &SourceAPI::source);
        std::vector<std::int64_t> counts;
        params().find_array("counts", counts);
        return per_node(std::move(sources), counts);
    }

  private:
    std::vector<SourceAPI*> parts_;
};

class TraceSource : public BuiltInSource {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(TraceSource, "detour", "trace", DETOUR_ELI_VERSION,
                                  "Measured detours, played over and over.", detour::sst::SourceAPI)
    SST_ELI_DOCUMENT_PARAMS(
        {"path", "A UTF-8 file with rows of start and duration, as Netgauge writes.", nullptr},
        {"run", "Which of the file's runs to play, from 1. Without it, all of them in turn.", ""},
        {"unit", "ps, ns, us, ms or s, for a file whose header names no unit.", ""},
        DETOUR_NOISE_PARAMETERS)

    using BuiltInSource::BuiltInSource;
    [[nodiscard]] SourcePtr source() const override {
        TraceOptions options{required(params(), "path"), std::nullopt,
                             params().find<std::string>("unit", "")};
        if (params().contains("run")) options.run = params().find<int>("run");
        return trace(parse_trace(contents_of(options.name), options));
    }
};

}  // namespace detour::sst

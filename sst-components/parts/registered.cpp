// A subcomponent for each scheduler and each source in the registry.

#include "sst-components/support.hpp"

#include <list>

#include "noise-models/kind.hpp"
#include "schedulers/kind.hpp"

namespace detour::sst {
namespace {

std::vector<SST::ElementInfoParam> documented(const std::vector<Parameter>& parameters) {
    static const std::map<Type, std::string> hints{{Type::time, " It needs a unit."},
                                                   {Type::share, " Write it like 0.03 or 3%."},
                                                   {Type::wholes, " Write it like [0, 2]."}};
    static std::list<std::string> texts;  // SST keeps only pointers.
    std::vector<SST::ElementInfoParam> listed;
    for (const auto& [name, type, meaning, fallback] : parameters) {
        texts.push_back(meaning + (hints.contains(type) ? hints.at(type) : ""));
        listed.push_back({name, texts.back().c_str(), fallback});
    }
    return listed;
}

std::vector<Parameter> parameters_of(const SchedulerKind& kind) { return kind.parameters; }

std::vector<Parameter> parameters_of(const SourceKind& kind) {
    std::vector<Parameter> all = kind.parameters;
    if (!kind.can_be_noise) return all;
    all.push_back({"skew", Type::time,
                   "As noise: the deviation of each core's normal offset from the others. Without "
                   "it, cores are uncoordinated.",
                   Parameter::optional});
    all.push_back({"cores", Type::wholes,
                   "As noise: the cores of a node that have it. Without it, all.",
                   Parameter::optional});
    all.push_back({"pinned", Type::text,
                   "As noise: whether it stays on its core where noise is moved away. Give true, "
                   "false, or the length up to which its pieces stay.",
                   Parameter::optional});
    return all;
}

template <class Kind>
Values values_of(const Kind& kind, const SST::Params& params) {
    Texts texts;
    for (const std::string& key : params.getKeys()) texts[key] = params.find<std::string>(key);
    texts.erase("<set_name>");  // SST adds it to shared parameters.
    return {parameters_of(kind), texts};
}

}  // namespace

class RegisteredSource : public SourceAPI {
  public:
    RegisteredSource(SST::ComponentId_t id, SST::Params& params, bool holds_sources)
        : SourceAPI(id, params) {
        if (!holds_sources) return;
        const std::unique_ptr<SST::SubComponentSlotInfo> slot(getSubComponentSlotInfo("sources"));
        if (slot) slot->createAllSparse<SourceAPI>(parts_, SST::ComponentInfo::SHARE_NONE);
    }

    [[nodiscard]] std::string identity() const override {
        std::string text = SourceAPI::identity();
        for (const SourceAPI* part : parts_) text += part->identity();
        return text;
    }

    void forget_parameters() override {
        SourceAPI::forget_parameters();
        for (SourceAPI* part : parts_) part->forget_parameters();
    }

    [[nodiscard]] Skew skew() const override { return optional_time(params(), "skew"); }

    [[nodiscard]] Pinned pinned() const override {
        const std::string given = lower_case(params().find<std::string>("pinned", ""));
        if (given == "true" || given == "1") return never;
        return given == "false" ? 0 : optional_time(params(), "pinned");
    }

  protected:
    [[nodiscard]] SourcePtr make(const SourceKind& kind) const {
        std::vector<SourcePtr> sources(parts_.size());
        std::ranges::transform(parts_, sources.begin(), &SourceAPI::source);
        return kind.make({values_of(kind, params()), std::move(sources), {}, {}});
    }

  private:
    std::vector<SourceAPI*> parts_;
};

// SST finds a class's documentation through these functions, which its own macros would define.
#define DETOUR_ELEMENT(Class, name, API)                                                          \
    static const auto& kind() {                                                                   \
        static const auto held = kinds::name();                                                   \
        return held;                                                                              \
    }                                                                                             \
    SST_ELI_REGISTER_SUBCOMPONENT(Class, "detour", #name, DETOUR_ELI_VERSION, kind().description, \
                                  API)                                                            \
    static const std::vector<SST::ElementInfoParam>& ELI_getParams() {                            \
        static const auto listed = documented(parameters_of(kind()));                             \
        return listed;                                                                            \
    }

#define DETOUR_SCHEDULER(name)                                            \
    struct Scheduler_##name : SchedulerAPI {                              \
        DETOUR_ELEMENT(Scheduler_##name, name, detour::sst::SchedulerAPI) \
        using SchedulerAPI::SchedulerAPI;                                 \
        [[nodiscard]] SchedulerPtr scheduler() const override {           \
            return kind().make(values_of(kind(), params()));              \
        }                                                                 \
    };

#define DETOUR_SOURCE(name)                                                                      \
    struct Source_##name : RegisteredSource {                                                    \
        DETOUR_ELEMENT(Source_##name, name, detour::sst::SourceAPI)                              \
        static const std::vector<SST::ElementInfoSubComponentSlot>& ELI_getSubComponentSlots() { \
            static const std::vector<SST::ElementInfoSubComponentSlot> slots(                    \
                kind().holds_sources ? 1 : 0,                                                    \
                {"sources", "Numbered from 0.", "detour::sst::SourceAPI"});                      \
            return slots;                                                                        \
        }                                                                                        \
        Source_##name(SST::ComponentId_t id, SST::Params& params)                                \
            : RegisteredSource(id, params, kind().holds_sources) {}                              \
        [[nodiscard]] SourcePtr source() const override { return make(kind()); }                 \
    };

DETOUR_SCHEDULERS(DETOUR_SCHEDULER)
DETOUR_SOURCES(DETOUR_SOURCE)

}  // namespace detour::sst

"""What a result tells: the causes of its slowdown, larger machines, and which scheduler to use."""

from typing import TYPE_CHECKING

from detour._lazy import lazy_names

if TYPE_CHECKING:
    from detour.analysis._advice import Advice as Advice
    from detour.analysis._advice import advise as advise
    from detour.analysis._block_size import BlockSizeTest as BlockSizeTest
    from detour.analysis._block_size import choose_block_size as choose_block_size
    from detour.analysis._checks import FitCheck as FitCheck
    from detour.analysis._checks import check_fit as check_fit
    from detour.analysis._explain import Cause as Cause
    from detour.analysis._explain import Explanation as Explanation
    from detour.analysis._explain import explain as explain
    from detour.analysis._gev import GEV as GEV
    from detour.analysis._gev import fit_gev as fit_gev
    from detour.analysis._measured import Intervals as Intervals
    from detour.analysis._measured import read_intervals as read_intervals
    from detour.analysis._perfetto import write_perfetto as write_perfetto
    from detour.analysis._plots import plot_bandwidth as plot_bandwidth
    from detour.analysis._plots import plot_boxes as plot_boxes
    from detour.analysis._plots import plot_detours as plot_detours
    from detour.analysis._plots import plot_heat_map as plot_heat_map
    from detour.analysis._plots import plot_noise_profile as plot_noise_profile
    from detour.analysis._plots import plot_policies as plot_policies
    from detour.analysis._plots import plot_qq as plot_qq
    from detour.analysis._plots import plot_return_levels as plot_return_levels
    from detour.analysis._plots import plot_scaling as plot_scaling
    from detour.analysis._plots import plot_timeline as plot_timeline
    from detour.analysis._plots import plot_utilization as plot_utilization
    from detour.analysis._predict import predict as predict
    from detour.analysis._prediction import Prediction as Prediction
    from detour.analysis._profile import NoiseProfile as NoiseProfile
    from detour.analysis._profile import noise_profile as noise_profile
    from detour.analysis._report import write_report as write_report
    from detour.analysis._samples import block_maxima as block_maxima
    from detour.analysis._samples import smooth as smooth
    from detour.analysis._trace_sample import TraceSample as TraceSample
else:
    __all__, __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "_advice": ("Advice", "advise"),
            "_block_size": ("BlockSizeTest", "choose_block_size"),
            "_checks": ("FitCheck", "check_fit"),
            "_explain": ("Cause", "Explanation", "explain"),
            "_gev": ("GEV", "fit_gev"),
            "_measured": ("Intervals", "read_intervals"),
            "_perfetto": ("write_perfetto",),
            "_plots": (
                "plot_bandwidth",
                "plot_boxes",
                "plot_detours",
                "plot_heat_map",
                "plot_noise_profile",
                "plot_policies",
                "plot_qq",
                "plot_return_levels",
                "plot_scaling",
                "plot_timeline",
                "plot_utilization",
            ),
            "_predict": ("predict",),
            "_prediction": ("Prediction",),
            "_profile": ("NoiseProfile", "noise_profile"),
            "_report": ("write_report",),
            "_samples": ("block_maxima", "smooth"),
            "_trace_sample": ("TraceSample",),
        },
    )

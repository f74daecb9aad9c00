"""What a result tells: the causes of its slowdown, larger machines, and which scheduler to use."""

from typing import TYPE_CHECKING

from detour._base.lazy import lazy_names

if TYPE_CHECKING:
    from detour.analysis._advice import Advice as Advice
    from detour.analysis._advice import advise as advise
    from detour.analysis._causes.explain import Cause as Cause
    from detour.analysis._causes.explain import Explanation as Explanation
    from detour.analysis._causes.explain import explain as explain
    from detour.analysis._causes.perfetto import write_perfetto as write_perfetto
    from detour.analysis._evt.block_size import BlockSizeTest as BlockSizeTest
    from detour.analysis._evt.block_size import choose_block_size as choose_block_size
    from detour.analysis._evt.checks import FitCheck as FitCheck
    from detour.analysis._evt.checks import check_fit as check_fit
    from detour.analysis._evt.gev import GEV as GEV
    from detour.analysis._evt.gev import fit_gev as fit_gev
    from detour.analysis._evt.measured import Intervals as Intervals
    from detour.analysis._evt.measured import read_intervals as read_intervals
    from detour.analysis._evt.samples import block_maxima as block_maxima
    from detour.analysis._evt.samples import smooth as smooth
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
    from detour.analysis._predict.predict import predict as predict
    from detour.analysis._predict.prediction import Prediction as Prediction
    from detour.analysis._predict.profile import NoiseProfile as NoiseProfile
    from detour.analysis._predict.profile import noise_profile as noise_profile
    from detour.analysis._predict.trace_sample import TraceSample as TraceSample
    from detour.analysis._report import write_report as write_report
else:
    __all__, __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "analysis._advice": ("Advice", "advise"),
            "analysis._evt.block_size": ("BlockSizeTest", "choose_block_size"),
            "analysis._evt.checks": ("FitCheck", "check_fit"),
            "analysis._causes.explain": ("Cause", "Explanation", "explain"),
            "analysis._evt.gev": ("GEV", "fit_gev"),
            "analysis._evt.measured": ("Intervals", "read_intervals"),
            "analysis._causes.perfetto": ("write_perfetto",),
            "analysis._plots": (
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
            "analysis._predict.predict": ("predict",),
            "analysis._predict.prediction": ("Prediction",),
            "analysis._predict.profile": ("NoiseProfile", "noise_profile"),
            "analysis._report": ("write_report",),
            "analysis._evt.samples": ("block_maxima", "smooth"),
            "analysis._predict.trace_sample": ("TraceSample",),
        },
    )
